from .twins.bins import crosscheck_bins as crosscheck_bins
from .calibration import held_out_calibration as held_out_calibration
from .comparison import crosscheck as crosscheck
from .evaluation import evaluate_forecaster as evaluate_forecaster
from .future import leave_future_out as leave_future_out
from .intervals import evaluate_intervals as evaluate_intervals
from .propositions.search import check_propositions as check_propositions
from .simulation import simulation_calibration as simulation_calibration
