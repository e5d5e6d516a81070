"""Runbooks and other prose, kept as passages. Upkeep reads their edges later, with a model."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError, SetupError
from keepwell_memory.ingest.passages import INLINE_FILE, passages
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.manifests.documents import read_bytes, read_text
from keepwell_memory.records import MODEL, Ending, Passage, Relation, new_id, validation
from keepwell_memory.writes import claims

MAX_TEXT = 10_000_000
_PLAIN = (".md", ".markdown", ".mdx", ".rst", ".txt")
_HTML = (".html", ".htm")
_NEED_THE_EXTRA = {".pdf": "pypdfium2", ".docx": "docx2python"}


def is_prose(path: Path) -> bool:
    return path.suffix.lower() in (*_PLAIN, *_HTML, *_NEED_THE_EXTRA) and path.is_file()


def read(
    file: Path, origin: str, given: Collection[Path], at: datetime, left_out: Counter[str]
) -> list[Passage]:
    """A file's passages, under its origin. `given` are the paths the caller named."""
    text, inline = INLINE_FILE.subn("data:", _text(file, left_out))
    left_out["pictures"] += inline
    whole = Passage(
        origin=origin,
        name=file.name,
        source=place(file, given),
        text=validation.text(text.strip() or "-", str(file), MAX_TEXT),
        at=at,
    )
    return split(whole, underlining=file.suffix.lower() not in (".txt", ".pdf"))


def place(file: Path, given: Collection[Path]) -> str | None:
    """A file's path in the folder that was given, if that says more than its name.

    Many files may be called README.md.
    """
    folder = next((parent for parent in file.parents if parent in given), file.parent)
    return None if folder == file.parent else file.relative_to(folder).as_posix()


def split(whole: Passage, *, underlining: bool = True) -> list[Passage]:
    """A whole document as passages. It is masked first, since a key may run over several."""
    parts = passages(mask(whole.text), underlining=underlining)
    return [replace(whole, id=new_id(), text=text) for text in parts]


def _text(file: Path, left_out: Counter[str]) -> str:
    suffix = file.suffix.lower()
    if suffix in _NEED_THE_EXTRA:
        if not find_spec(_NEED_THE_EXTRA[suffix]):
            raise SetupError(f"{file}: install Keepwell with its `documents` extra to read this.")
        from keepwell_memory.ingest import pdf, word

        return pdf.read(file, left_out) if suffix == ".pdf" else word.read(file, left_out)
    if suffix in _HTML:
        from keepwell_memory.text import markup

        return markup.markdown(read_bytes(file))
    try:
        return read_text(file, "strict")
    except UnicodeError:
        raise InvalidInputError(f"{file} isn't UTF-8. Save it as that.") from None


def slots(origins: Iterable[str]) -> list[str]:
    return [Passage.slot_of(origin=origin) for origin in origins]


def reconcile(
    transaction: UserTransaction, slots: Iterable[str], current: Sequence[Passage], at: datetime
) -> tuple[int, int, list[Relation]]:
    """Makes the passages that are stored in `slots` match the `current` ones.

    Returns how many passages were added, how many were retired, and the edges that were ended
    because they rested on retired passages alone.
    """
    stored = sorted(transaction.find(Passage, slots), key=lambda passage: passage.serial)
    before = _by_content(passage for passage in stored if not passage.until)
    now = _by_content(current)
    added = now.keys() - before.keys()
    ended = {p.id: replace(p, until=max(at, p.at)) for key, p in before.items() if key not in now}
    # A passage that stays keeps its id and its date, and takes its new place among the others.
    placed = []
    for key, passage in now.items():
        known = before.get(key, passage)
        placed.append(replace(passage, id=known.id, at=known.at))
    if placed != list(before.values()):
        transaction.put([*placed, *ended.values()])
    unfounded = []
    read_by_a_model = transaction.scan(Relation, lambda body: f'"{MODEL}"' in body) if ended else ()
    for edge in read_by_a_model:
        if edge.holds(at) and not ended.keys().isdisjoint(edge.sources):
            cited = transaction.get(edge.sources).values()
            if all(isinstance(source, Passage) and source.until for source in cited):
                unfounded.append(claims.ended(transaction, edge, Ending(at=at, origins=(MODEL,))))
    claims.change(transaction, unfounded)
    return len(added), len(ended), unfounded


def _by_content(passages: Iterable[Passage]) -> dict[Hashable, Passage]:
    """Passages under what they say. A document may repeat one, so the repeats are numbered."""
    seen = Counter[Hashable]()
    found: dict[Hashable, Passage] = {}
    for passage in passages:
        content = passage.slot, passage.name, passage.text
        seen[content] += 1
        found[content, seen[content]] = passage
    return found
