from .bagged import BaggedBinningRegressor as BaggedBinningRegressor
from .base import UnboundedWarning as UnboundedWarning
from .reliability import optimal_reliability as optimal_reliability
from .single import BinningRegressor as BinningRegressor
