"""The text of a Word file, with its headers, notes and comments."""

import zipfile
from collections import Counter
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from docx2python import docx2python
from docx2python.depth_collector import Par
from lxml import etree  # type: ignore[import-untyped]

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.text import markup

_START, _END = "{*}commentRangeStart", "{*}commentRangeEnd"


def read(file: Path, left_out: Counter[str]) -> str:
    try:
        with docx2python(file, html=True) as content:
            parts = [part.root_element for part in content.docx_reader.content_files()]
            for part in parts:
                _drop_copies(part)
            about = _take_ranges(parts)
            blocks = [_html(table) for table in content.document_pars]
            blocks += [_comment(comment, about) for comment in content.docx_reader.comments]
            left_out["pictures"] += len(content.images)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InvalidInputError(f"{file} can't be read as a Word file: {error}") from None
    return markup.markdown("".join(blocks))


def _drop_copies(part: Any) -> None:
    """Removes the text that Word keeps twice: where it was moved from, and for older programs."""
    gone = [paragraph for paragraph in part.iter("{*}p") if _is_gone(paragraph)]
    etree.strip_elements(part, "{*}moveFrom", "{*}del")
    for choices in list(part.iter("{*}AlternateContent")):
        if any(map(_words, choices.findall("{*}Choice"))):
            etree.strip_elements(choices, "{*}Fallback")
    for paragraph in gone:  # An empty one would take a number in its list.
        if not _words(paragraph) and paragraph.getnext() is not None:
            paragraph.getparent().remove(paragraph)


def _is_gone(paragraph: Any) -> bool:
    """Whether a tracked change has moved or deleted the end of a paragraph."""
    marks = paragraph.iterfind("{*}pPr/{*}rPr/*")
    return any(etree.QName(mark).localname in ("moveFrom", "del") for mark in marks)


def _take_ranges(parts: Iterable[Any]) -> dict[str, str]:
    """The words that each comment is about, by its id.

    The ranges' marks are removed, since docx2python fails on one that has no start.
    """
    about: dict[str, str] = {}
    for part in parts:
        begun: dict[str, str] = {}
        for element in part.iter(_START, _END, "{*}p", "{*}t"):
            match etree.QName(element).localname:
                case "commentRangeStart":
                    begun[_attribute(element, "id")] = ""
                case "commentRangeEnd":
                    id = _attribute(element, "id")
                    about[id] = begun.pop(id, "").strip()
                case name:
                    more = " " if name == "p" else element.text or ""
                    begun = {id: words + more for id, words in begun.items()}
        etree.strip_elements(part, _START, _END)
    return about


def _comment(comment: Any, about: dict[str, str]) -> str:
    """A comment as HTML. Its author and its range are both optional."""
    lead = "Comment"
    if author := _attribute(comment, "author"):
        lead += f" by {author}"
    if words := about.get(_attribute(comment, "id")):
        lead += f" on “{words}”"
    text = " ".join(map(_words, comment.iter("{*}p")))
    return f"<p>{escape(f'{lead}: {text}')}</p>"


def _words(element: Any) -> str:
    pieces = element.iter("{*}t", "{*}br", "{*}tab")
    return "".join(piece.text or " " for piece in pieces).strip()


def _attribute(element: Any, name: str) -> str:
    return str(element.get(f"{{{etree.QName(element).namespace}}}{name}", ""))


def _html(table: list[list[list[Par]]]) -> str:
    """One of docx2python's tables as HTML. It gives running text, too, as a table of one cell."""
    paragraphs = [paragraph for row in table for cell in row for paragraph in cell]
    if not any("tbl" in paragraph.lineage for paragraph in paragraphs):
        return _paragraphs(paragraphs)
    rows = ("".join(f"<td>{_paragraphs(cell)}</td>" for cell in row) for row in table)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _paragraphs(paragraphs: list[Par]) -> str:
    return "".join(f"<div>{''.join(paragraph.run_strings)}</div>" for paragraph in paragraphs)
