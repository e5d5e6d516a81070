"""The errors that Keepwell raises on purpose. Each message names its cause."""


class KeepwellError(Exception):
    """The base of all Keepwell's errors."""


class InvalidInputError(KeepwellError, ValueError):
    """An argument is missing, malformed or past a limit."""


class LimitError(InvalidInputError):
    """A user has reached a cap. Nothing was dropped."""


class WhichPersonError(InvalidInputError):
    """A file has the words of several people, and it isn't said which is the user."""

    def __init__(self, message: str, people: list[str]) -> None:
        super().__init__(message)
        self.people = people
        """The people's names or ids, starting with the one who says most."""


class NotFoundError(KeepwellError, LookupError):
    """This user has no such item or entity."""


class StoreError(KeepwellError):
    """The store can't be opened, read or written."""


class SetupError(KeepwellError):
    """A model can't be had as things are configured."""


_ADVICE = {
    400: "The endpoint refused the request. Check that the model takes tools, and its context size",
    401: "Check the provider's API key",
    403: "Check that the API key may use this model",
    404: "Check the model's name and the endpoint's address",
    413: "The request is too large. Set KEEPWELL_CONTEXT_TOKENS",
    429: "The rate limit or the quota is used up",
}


def http_status(error: BaseException) -> int | None:
    """The status with which an endpoint refused, under the names that its clients give it."""
    for holder in (error, getattr(error, "response", None), error.__cause__):
        for name in ("status_code", "code"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def safe_cause(error: Exception) -> str:
    """An error's cause, in words that are safe to log.

    Another library's message may quote a user's text, so that is left out.
    """
    if isinstance(error, KeepwellError):
        return str(error)
    if status := http_status(error):
        advice = _ADVICE.get(status, "See the endpoint's own log or status page")
        return f"{type(error).__name__}, HTTP {status}. {advice}."
    return type(error).__name__
