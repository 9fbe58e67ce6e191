from .backtesting import backtest as backtest
from .base import LeakWarning as LeakWarning
from .default.classifier import PBIEClassifier as PBIEClassifier
from .published.classifier import PublishedPBIEClassifier as PublishedPBIEClassifier
from .time_decay import TimeDecayLogisticRegression as TimeDecayLogisticRegression
