"""The text of a PDF, in reading order."""

import ctypes
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pypdfium2 as pdfium
import regex
from pypdfium2 import raw

from keepwell_memory.errors import InvalidInputError

_MAY_BE_MISPLACED = regex.compile(
    r"(?P<digits>(?<=\S)\d+|\d{2,})|[\p{Arabic}\p{Hebrew}--\d]{2,}", regex.V1
)


def read(file: Path, left_out: Counter[str]) -> str:
    try:
        with pdfium.PdfDocument(file) as document:
            pages = [_page(page, left_out) for page in document]
    except pdfium.PdfiumError as error:
        raise InvalidInputError(f"{file} can't be read: {error}") from None
    if not any(pages):
        raise InvalidInputError(f"{file} has no text. If it is a scan, run OCR on it first.")
    return "\n\n".join(pages)


def _page(page: pdfium.PdfPage, left_out: Counter[str]) -> str:
    characters = page.get_textpage()
    text = _MAY_BE_MISPLACED.sub(lambda run: _as_seen(run, characters), _text(characters))
    text = "\n".join([text, *_annotations(page)]).strip()
    pictures = sum(1 for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    if text:
        left_out["pictures"] += pictures
    else:
        left_out["pages with no text, such as scans"] += 1
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n").replace("\x02", "").replace("\ufffe", "")  # Hyphenation.


def _text(characters: pdfium.PdfTextPage) -> str:
    """A page's text, with a character for each of PDFium's, so that an index finds its box."""
    codes = (raw.FPDFText_GetUnicode(characters.raw, n) for n in range(characters.count_chars()))
    return "".join(chr(code or 0x20) for code in codes)


def _as_seen(run: regex.Match[str], characters: pdfium.PdfTextPage) -> str:
    """A run of digits or of right-to-left letters, as a reader sees it on the page.

    PDFium joins a footnote's mark to the number before it, and turns some Arabic words round.
    """
    if not run["digits"]:
        first, last = (characters.get_charbox(n)[0] for n in (run.start(), run.end() - 1))
        return run[0][::-1] if first < last else run[0]
    for n in range(max(run.start(), 1), run.end()):
        _, bottom, _, top = characters.get_charbox(n - 1, loose=True)
        _, mark_bottom, _, mark_top = characters.get_charbox(n, loose=True)
        is_smaller = top - bottom > 1.1 * (mark_top - mark_bottom)
        is_raised = mark_bottom > bottom + 0.2 * (top - bottom)
        if is_smaller and is_raised:
            return f"{run.string[run.start() : n]}^{run.string[n : run.end()]}^"
    return run[0]


def _annotations(page: pdfium.PdfPage) -> Iterator[str]:
    """A form's filled fields under their names, and comments under their authors'."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        name, value, comment = (_entry(annotation, key) for key in (b"T", b"V", b"Contents"))
        raw.FPDFPage_CloseAnnot(annotation)
        if value or comment:
            yield f"{name or 'Note'}: {value or comment}"


def _entry(annotation: object, key: bytes) -> str:
    size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
    buffer = ctypes.create_string_buffer(size)
    raw.FPDFAnnot_GetStringValue(annotation, key, ctypes.cast(buffer, raw.FPDF_WIDESTRING), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
