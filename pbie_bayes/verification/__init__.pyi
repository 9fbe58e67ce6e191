from .check import verify as verify
from .grid import verify_over as verify_over
from .pairs import load_pair as load_pair
