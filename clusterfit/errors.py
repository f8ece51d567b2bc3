"""The exception that is reported to users without a traceback."""


class InputError(ValueError):
    """Invalid input. The message names the file or option, the cause and the fix."""
