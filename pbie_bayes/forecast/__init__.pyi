from .backtesting import backtest as backtest
from .base import LeakWarning as LeakWarning
from .default import PBIEClassifier as PBIEClassifier
from .published import PublishedPBIEClassifier as PublishedPBIEClassifier
from .time_decay import TimeDecayLogisticRegression as TimeDecayLogisticRegression
