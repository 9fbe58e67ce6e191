from .errors import InputError as InputError
from .outcome import code_outcome as code_outcome
from .tables import read_table as read_table
