"""The files of an export, in its folders and zips."""

import re
import zipfile
from contextlib import ExitStack
from pathlib import Path

from keepwell_memory.errors import InvalidInputError

File = Path | zipfile.Path

_DEEPEST = 6
_DATA = re.compile(
    r"(conversations|memories|result|chat-export)(-\d+)?( \(\d+\))?\.json|memory\.jsonl?"
    r"|(_chat|.*whatsapp.*)\.txt",
    re.IGNORECASE,
)
_HOLDS_DATA = re.compile(r"conversations|memories", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_LINKS = re.compile(r"manifest-[\da-f]{8}-.*\.json")


def files(path: Path, stack: ExitStack) -> list[File]:
    """The files to import from a file, a folder or a zip. `stack` keeps the zips open."""
    if _LINKS.fullmatch(path.name):
        raise InvalidInputError(
            f"{path} has only the links to Claude's export. Download its zips into one folder, "
            "and import that."
        )
    if not _is_container(path):
        return [path]
    found = _search(path, stack, _DEEPEST)
    if not found:
        raise InvalidInputError(
            f"{path} has no conversations.json in it, nor another export that Keepwell knows. "
            "From Google Takeout or Telegram, export as JSON, and not as HTML."
        )
    return found


def size(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def _is_container(file: File) -> bool:
    return file.is_dir() or file.name.lower().endswith(".zip")


def _search(container: File, stack: ExitStack, depth: int) -> list[File]:
    if not container.is_dir():
        raw = stack.enter_context(container.open("rb"))
        container = zipfile.Path(stack.enter_context(zipfile.ZipFile(raw)))
    visible = (each for each in container.iterdir() if not each.name.startswith("."))
    entries: list[File] = sorted(visible, key=lambda each: each.name)
    if {"users.json", "channels.json"} <= {each.name for each in entries}:  # Slack's.
        days = (day for each in entries if each.is_dir() for day in each.iterdir())
        return sorted((day for day in days if _DAY.fullmatch(day.name)), key=str)
    is_all_data = container.name == "memories" or "gemini" in container.name.lower()
    wanted = re.compile(r".*\.json") if is_all_data else _DATA
    found = [each for each in entries if wanted.fullmatch(each.name)]
    inner = list(filter(_is_container, entries)) if depth else []
    named = [each for each in inner if _HOLDS_DATA.search(each.name)]
    # Beside the conversations, any other zip is something that the user once uploaded.
    to_enter = named if found or named else inner
    for each in to_enter:
        found += _search(each, stack, depth - 1)
    return found
