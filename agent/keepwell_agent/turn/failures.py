"""What the model and the log are told of a tool that failed."""

import logging
import traceback

from langchain_core.tools import ToolException

from keepwell_agent.errors import RefusedError
from keepwell_memory import InvalidInputError, NotFoundError

log = logging.getLogger(__name__)

_MEANT_FOR_THE_MODEL = (ToolException, InvalidInputError, NotFoundError)


def explain(error: Exception) -> str:
    """For the model. The log gets no message of the error's, since that may quote the user."""
    if isinstance(error, RefusedError):
        raise error
    if not isinstance(error, _MEANT_FOR_THE_MODEL):
        frames = "".join(traceback.format_tb(error.__traceback__))
        name = type(error).__name__
        log.warning("A tool failed.\nTraceback (most recent call last):\n%s%s", frames, name)
    return f"Error: {str(error) or type(error).__name__}"
