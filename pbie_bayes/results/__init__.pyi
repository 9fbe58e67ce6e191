from .files import atomic_write as atomic_write
from .files import write_csv as write_csv
from .store import load as load
from .store import save as save
from .tree import new_result as new_result
from .tree import settings_of as settings_of
