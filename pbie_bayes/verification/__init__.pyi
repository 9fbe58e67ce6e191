from .verdicts import judge as judge
