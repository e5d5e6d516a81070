"""The errors that Keepwell raises on purpose. Each message names its cause."""


class KeepwellError(Exception):
    """The base of them all."""


class InvalidInputError(KeepwellError, ValueError):
    """An argument is missing, malformed or past a limit."""


class LimitError(InvalidInputError):
    """A user has reached a cap. Nothing was dropped."""


class NotFoundError(KeepwellError, LookupError):
    """This user has no such item or entity."""


class StoreError(KeepwellError):
    """The store can't be opened, read or written."""


class SetupError(KeepwellError):
    """A model can't be had as things are configured."""


def safe_cause(error: Exception) -> str:
    """For a log. Another library's message may quote a user's text, so that gives just its name."""
    return str(error) if isinstance(error, KeepwellError) else type(error).__name__
