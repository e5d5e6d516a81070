"""The terminal. Replies and data go to standard output, and all else to standard error."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from langchain_core import exceptions
from rich.console import Console
from rich.progress import Progress, TaskID, TextColumn

from keepwell_memory import InvalidInputError

notices = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_CAUSES: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "refused the key (401). Check OPENAI_API_KEY or the like",
    exceptions.ModelRateLimitError: "is over its rate limit or quota (429). Try again later",
    exceptions.ModelNotFoundError: "has no such model (404). Check KEEPWELL_MODEL",
    exceptions.ModelTimeoutError: "timed out. KEEPWELL_TIMEOUT sets the wait",
    exceptions.ModelConnectionError: "can't be reached. Check OPENAI_BASE_URL and the connection",
}


def plain(text: str) -> str:
    """The text without the control characters by which it could command the terminal."""
    return _CONTROLS.sub("", text)


def out(text: str, end: str = "\n") -> None:
    print(plain(text), end=end, flush=True)


def note(text: str) -> None:
    notices.print(plain(text), style="dim")


def ask(text: str) -> None:
    notices.print(plain(text))


def confirm(question: str) -> None:
    """Ends the command unless the answer is yes."""
    ask(f"{question} (yes or no)")
    if sys.stdin.readline().strip().rstrip(".!").lower() not in ("y", "yes"):
        raise InvalidInputError("Nothing was changed. Answer yes, or pass --yes.")


@contextmanager
def progress(*labels: str) -> Iterator[list[Callable[[int, int], None]]]:
    """For each label, a function that moves its bar to so many of so many."""
    plainly = TextColumn("{task.description}", markup=False)
    with Progress(plainly, *Progress.get_default_columns()[1:], console=notices) as bars:

        def move(task: TaskID, done: int, total: int) -> None:
            bars.update(task, completed=done, total=total, visible=True)

        tasks = [bars.add_task(plain(label), visible=label == labels[0]) for label in labels]
        yield [partial(move, task) for task in tasks]


def fail(error: Exception) -> None:
    """Prints an error in one line, with advice if its cause is a known one."""
    causes = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
    text = str(error).partition("\n")[0][:600] or type(error).__name__
    if cause := next(causes, None):
        text = f"The model's endpoint {cause}."
    elif type(error).__module__.startswith(("openai", "langchain_openai")):
        text = f"The model's endpoint failed. {text}"
    elif text.startswith("No generations found"):
        text = "The model's endpoint sent no chat reply. Does OPENAI_BASE_URL end in /v1?"
    notices.print(f"Error: {plain(text)}", style="red")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def set_up() -> None:
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    logging.basicConfig(handlers=[_Notes()])
    logging.getLogger("keepwell_agent.local.weights").setLevel(logging.INFO)
