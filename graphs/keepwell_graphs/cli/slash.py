"""The commands within `keepwell chat`. They need no tools, so they work with any model."""

from collections.abc import Iterator, Sequence

from keepwell_graphs.cli import display, jobs, terminal
from keepwell_memory import Checklist, Clip, InvalidInputError, KeepwellError, UserMemory
from keepwell_memory.records import ALWAYS

HELP = "/facts lists what is known, /remember TEXT and /forget TEXT change it, and /why explains."
COMMANDS = ("/facts", "/remember", "/forget", "/why")


def is_command(line: str) -> bool:
    """Any other line that begins with a slash, such as a path, is a message."""
    return line.split()[0].lower() in COMMANDS


def run(line: str, user: UserMemory, recalled: Sequence[Clip], answers: Iterator[str]) -> bool:
    """Says whether it went well."""
    command, text = [*line.split(maxsplit=1), ""][:2]
    try:
        match command.lower():
            case "/facts":
                display.facts(user.facts(findings=True))
            case "/remember":
                display.facts([fact] if (fact := user.remember(text, importance=ALWAYS)) else [])
            case "/forget":
                checklist = Checklist.of(user, [_meant(user, text)])
                display.receipt(jobs.confirm_forgetting(user, checklist, answers))
            case "/why":
                notes = [f"{note} [{id}]" for id, note in user.render(recalled).items()]
                terminal.out("\n".join(notes) or "Nothing was recalled for the last reply.")
    except KeepwellError as error:
        terminal.fail(error)
        return False
    return True


def _meant(user: UserMemory, text: str) -> str:
    """The item with this id, or else the best match for these words. The user confirms it."""
    if not text:
        raise InvalidInputError("Say what to forget, in words or by its id.")
    if len(text.split()) == 1 and user.get([text[:512]]):
        return text
    hits = [hit for hit in user.recall(text, limit=5) if not hit.scope]
    if not hits:
        raise InvalidInputError("Nothing is remembered yet.")
    return hits[0].id
