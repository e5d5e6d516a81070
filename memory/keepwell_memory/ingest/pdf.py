"""The text of a PDF, in reading order."""

import ctypes
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
import regex
from pypdfium2 import raw

from keepwell_memory.errors import InvalidInputError

_MAY_BE_MISPLACED = regex.compile(
    r"(?P<digits>(?<=\S)\d+|\d{2,})|[\p{Arabic}\p{Hebrew}--\d]{2,}", regex.V1
)
_LOCK = threading.Lock()
"""PDFium isn't thread-safe, even across documents."""
_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


def read(file: Path, left_out: Counter[str]) -> str:
    try:
        with _LOCK, pdfium.PdfDocument(file) as document:
            pages = list(_pages(document, left_out))
    except pdfium.PdfiumError as error:
        raise InvalidInputError(f"{file} can't be read: {error}") from None
    if not any(pages):
        raise InvalidInputError(f"{file} has no text. If it is a scan, run OCR on it first.")
    return "\n\n".join(pages)


def _pages(document: pdfium.PdfDocument, left_out: Counter[str]) -> Iterator[str]:
    # Unlike pypdfium2's `init_forms`, this finds the fields of a file that doesn't list them.
    options = raw.FPDF_FORMFILLINFO(version=2)
    form = raw.FPDFDOC_InitFormFillEnvironment(document, options)
    answered: set[str] = set()
    try:
        for number in range(len(document)):
            try:
                with closing(document[number]) as page:
                    raw.FORM_OnAfterLoadPage(page, form)
                    notes = list(_annotations(page, form, answered))
                    raw.FORM_OnBeforeClosePage(page, form)
                    yield _page(page, notes, left_out)
            except pdfium.PdfiumError:
                left_out["pages that can't be read"] += 1
    finally:
        raw.FPDFDOC_ExitFormFillEnvironment(form)


def _page(page: pdfium.PdfPage, notes: list[str], left_out: Counter[str]) -> str:
    characters = page.get_textpage()
    text = _MAY_BE_MISPLACED.sub(lambda run: _as_seen(run, characters), _text(characters))
    text = "\n".join([text, *notes]).strip()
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


def _annotations(page: pdfium.PdfPage, form: object, answered: set[str]) -> Iterator[str]:
    """A form's filled fields under their names, and comments under their authors'.

    A field may have several boxes, so it is given only if it isn't yet among the `answered`.
    """
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET:
            name = _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
            if name not in answered and (answer := _answer(form, annotation)):
                answered.add(name)
                yield f"{name}: {answer}"
        elif kind != raw.FPDF_ANNOT_POPUP:  # A pop-up only shows another annotation's comment.
            author = _string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
            if comment := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"):
                yield f"{author or 'Note'}: {comment}"
        raw.FPDFPage_CloseAnnot(annotation)


def _answer(form: object, box: object) -> str:
    """What was typed, ticked or chosen in the field that a box belongs to."""
    chosen = [
        _string(raw.FPDFAnnot_GetOptionLabel, form, box, option)
        for option in range(raw.FPDFAnnot_GetOptionCount(form, box))
        if raw.FPDFAnnot_IsOptionSelected(form, box, option)
    ]
    value = ", ".join(chosen) or _string(raw.FPDFAnnot_GetFormFieldValue, form, box)
    if value == "Off" and raw.FPDFAnnot_GetFormFieldType(form, box) in _BUTTONS:
        return ""
    return value


def _string(function: Callable[..., int], *arguments: Any) -> str:
    """The text that one of PDFium's functions writes into a buffer."""
    size = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    function(*arguments, ctypes.cast(buffer, raw.FPDF_WIDESTRING), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
