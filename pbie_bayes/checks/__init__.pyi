from .calibration import held_out_calibration as held_out_calibration
from .comparison import crosscheck as crosscheck
from .evaluation import evaluate_forecaster as evaluate_forecaster
from .propositions import check_propositions as check_propositions
from .future import leave_future_out as leave_future_out
from .simulation import simulation_calibration as simulation_calibration
