"""The files of an export, in its folders and zips."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from io import TextIOWrapper
from pathlib import Path, PurePath
from typing import IO

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.imports import whatsapp

File = Path | zipfile.Path

SLACK_USERS = ("org_users.json", "users.json")
SLACK_CHANNELS = ("channels.json", "groups.json", "mpims.json", "dms.json")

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
    found = _search(path, stack, _DEEPEST, _is_named_as_data)
    # A chat's file is named in the phone's language, so it is known by its text.
    found = found or _search(path, stack, 1, _is_whatsapp_chat)
    if not found:
        raise InvalidInputError(
            f"{path} has no conversations.json in it, nor another export that Keepwell knows. "
            "From Google Takeout or Telegram, export as JSON, and not as HTML."
        )
    return found


def size(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def as_text(raw: IO[bytes]) -> IO[str]:
    """An open file's text, in UTF-8, UTF-16 or UTF-32."""
    encoding = json.detect_encoding(raw.read(4))
    raw.seek(0)
    return TextIOWrapper(raw, encoding)


def _is_container(file: File) -> bool:
    return file.is_dir() or file.name.lower().endswith(".zip")


def _search(
    container: File, stack: ExitStack, depth: int, is_wanted: Callable[[File], bool]
) -> list[File]:
    if not container.is_dir():
        raw = stack.enter_context(container.open("rb"))
        container = zipfile.Path(stack.enter_context(zipfile.ZipFile(raw)))
    visible = (each for each in container.iterdir() if not each.name.startswith("."))
    entries: list[File] = sorted(visible, key=lambda each: each.name)
    names = {each.name for each in entries}
    if names.intersection(SLACK_USERS) and names.intersection(SLACK_CHANNELS):
        return sorted(_slack_days(container), key=str)
    if "gemini" in container.name.lower() and (activity := _gemini_activity(entries)):
        return activity
    found = list(filter(is_wanted, entries))
    inner = list(filter(_is_container, entries)) if depth else []
    named = [each for each in inner if _HOLDS_DATA.search(each.name)]
    # Beside the conversations, any other zip is something that the user once uploaded.
    to_enter = named if found or named else inner
    for each in to_enter:
        found += _search(each, stack, depth - 1, is_wanted)
    return found


def _is_named_as_data(file: File) -> bool:
    is_claudes_memory = PurePath(str(file)).match("memories/*.json")
    return is_claudes_memory or bool(_DATA.fullmatch(file.name))


def _is_whatsapp_chat(file: File) -> bool:
    if not (file.name.lower().endswith(".txt") and file.is_file()):
        return False
    with file.open("rb") as raw, suppress(UnicodeError):
        return whatsapp.is_chat(as_text(raw))
    return False


def _slack_days(folder: File) -> Iterator[File]:
    """The files of a Slack export's days. An organisation's has workspaces under teams/."""
    for each in folder.iterdir():
        if each.is_dir():
            yield from _slack_days(each)
        elif _DAY.fullmatch(each.name):
            yield each


def _gemini_activity(entries: list[File]) -> list[File]:
    """The activity in Gemini's folder, which also has all that the user uploaded.

    Outside English, its file has another name, and is known by the fields that it begins with.
    """
    files = [each for each in entries if each.name.endswith(".json") and each.is_file()]
    named = [each for each in files if each.name.replace(" ", "") == "MyActivity.json"]
    return named or list(filter(_begins_as_activity, files))


def _begins_as_activity(file: File) -> bool:
    with file.open("rb") as raw:
        head = raw.read(2**20)
    return all(field in head for field in (b'"header"', b'"title"', b'"time"'))
