from .bagged.regressor import BaggedBinningRegressor as BaggedBinningRegressor
from .base import UnboundedWarning as UnboundedWarning
from .partition.regressor import BinningRegressor as BinningRegressor
from .partition.reliability import optimal_reliability as optimal_reliability
