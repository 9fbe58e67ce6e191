"""The one error for input that the user can put right."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; commands print it and exit 2."""
