"""The text of a Word file, with its headers, notes and comments."""

import zipfile
from collections import Counter
from html import escape
from pathlib import Path

from docx2python import docx2python
from docx2python.depth_collector import Par

from keepwell_memory.errors import InvalidInputError
from keepwell_memory.text import markup


def read(file: Path, left_out: Counter[str]) -> str:
    try:
        with docx2python(file, html=True) as content:
            blocks = [_html(table) for table in content.document_pars]
            for about, author, _, comment in content.comments:
                blocks.append(f"<p>Comment by {escape(author)} on “{about}”: {comment}</p>")
            left_out["pictures"] += len(content.images)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InvalidInputError(f"{file} can't be read as a Word file: {error}") from None
    return markup.markdown("".join(blocks))


def _html(table: list[list[list[Par]]]) -> str:
    """One of docx2python's tables as HTML. It gives running text, too, as a table of one cell."""
    paragraphs = [paragraph for row in table for cell in row for paragraph in cell]
    if not any("tbl" in paragraph.lineage for paragraph in paragraphs):
        return _paragraphs(paragraphs)
    rows = ("".join(f"<td>{_paragraphs(cell)}</td>" for cell in row) for row in table)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _paragraphs(paragraphs: list[Par]) -> str:
    return "".join(f"<div>{''.join(paragraph.run_strings)}</div>" for paragraph in paragraphs)
