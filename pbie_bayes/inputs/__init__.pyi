from .errors import InputError as InputError
from .outcome import code_outcome as code_outcome
