"""HTML as Markdown."""

import re

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_WIDEST = 100
"""How many rows or columns one cell may span."""
_SET_APART = re.compile(
    r"^(title|summary|details|button|label|legend|option|nav|header|footer|aside|main|h\d)$"
)
"""Elements whose words markdownify would join to those around them."""


def markdown(html: str | bytes) -> str:
    """HTML as Markdown, without escapes or emphasis, which would hide a credential from masking."""
    page = BeautifulSoup(html, "lxml")
    for table in page.find_all("table"):
        _repeat_spanning_cells(page, table)
    for element in page.find_all(_SET_APART):
        element.insert_before("\n")
        element.insert_after("\n")
    text = MarkdownConverter(
        heading_style="atx",
        escape_underscores=False,
        escape_asterisks=False,
        strip=["b", "strong", "i", "em", "u"],  # What is struck out must still read so.
        sup_symbol="^",
        table_infer_header=True,
    ).convert_soup(page)
    return str(text).replace("\N{NO-BREAK SPACE}", " ").strip()


def _repeat_spanning_cells(page: BeautifulSoup, table: Tag) -> None:
    """Copies a cell into each row that it spans.

    Markdown has no `rowspan`, and the cells after one would move into the wrong columns.
    """
    above: dict[int, tuple[int, str]] = {}  # By column: for how many more rows, and what text.
    for row in (row for row in table.find_all("tr") if row.find_parent("table") is table):
        cells = row.find_all(["td", "th"], recursive=False)
        column = 0
        while cells or column in above:
            if column in above:
                rows, text = above.pop(column)
                cell = page.new_tag("td", string=text)
            else:
                cell = cells.pop(0)
                rows = _span(cell, "rowspan")
            row.append(cell)
            for _ in range(_span(cell, "colspan")):
                if rows > 1:
                    above[column] = rows - 1, cell.get_text(" ")
                column += 1


def _span(cell: Tag, name: str) -> int:
    given = re.match(r"\s*([1-9]\d{0,5})", str(cell.get(name, "")))
    return min(int(given[1]), _WIDEST) if given else 1
