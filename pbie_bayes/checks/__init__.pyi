from .calibration import held_out_calibration as held_out_calibration
from .comparison import crosscheck as crosscheck
from .evaluation import evaluate_forecaster as evaluate_forecaster
from .propositions import check_propositions as check_propositions
