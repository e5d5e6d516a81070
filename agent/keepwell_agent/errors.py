"""The error of a run that must not go ahead."""

from keepwell_memory import InvalidInputError


class RefusedError(InvalidInputError):
    """The run has no user or no message, or its thread is another user's."""
