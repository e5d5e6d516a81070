"""No word of a file is lost in silence."""

import re
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell_memory.ingest import pdf
from keepwell_memory.ingest.passages import passages
from keepwell_memory.text.markup import markdown

MARKDOWN = [
    *("# {}", "## {}", "### {} ###", "#", "{}\n---", "{}\n===", "---", "--- ", "- {}", "> # {}"),
    *("```{}", "```", "~~~", "    {}", "| {} | {} |\n|---|---|", "| {} | {} | {} |", "", "{}."),
    *("<!-- {} -->", "[{}]: {}", "{} " * 150, "# " + "{} " * 60, "> ```\n> {}", "| {} |\n" * 90),
]
HTML = [
    *("<h1>{}</h1>", "<h3>{}", "<p>{}", "<ul><li>{}<li>{}</ul>", "<pre>{}\n# {}</pre>", "<table>"),
    *("<tr><td rowspan=2>{}<td>{}", "<tr><td colspan=2>{}", "</table>", "<caption>{}</caption>"),
    *("<dl><dt>{}<dd>{}</dl>", "<a href=x>{}</a> ", "<br>{} ", "<details><summary>{}</summary>{} "),
]


def filled(lines):
    text = "\n".join(lines)
    return text.format(*(f"w{n}w" for n in range(text.count("{}"))))


def words(text):
    return set(re.findall(r"\bw\d+w\b", text))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(MARKDOWN), max_size=12), st.booleans())
def test_each_word_of_a_text_is_in_a_passage(lines, underlining):
    text = filled(lines)
    assert words(" ".join(passages(text, underlining=underlining))) == words(text)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(HTML), max_size=10))
def test_each_word_of_a_page_is_in_a_passage(lines):
    html = filled(lines)
    assert words(" ".join(passages(markdown(html)))) == words(html)


def stored(user):
    ids = [id for document in user.documents() for id in document.passages]
    return [user.get(ids)[id].text for id in ids]


def ingested(user, file, text):
    file.write_text(text)
    user.ingest(file)
    return stored(user)


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("a.md", "# Jobs\n## Pay Ed\n## Paint\nBlue.", ["Jobs > Pay Ed", "Jobs > Paint\nBlue."]),
        ("a.txt", "Call Ed\n---\nBuy milk", ["Call Ed\n---\nBuy milk"]),
        ("a.md", "---\nowner: Ed\n--- \n# A\nB.", ["---\nowner: Ed\n---", "A\nB."]),
    ],
)
def test_what_looks_like_a_heading_is_kept(ana, tmp_path, name, text, wanted):
    assert ingested(ana, tmp_path / name, text) == wanted


def test_each_part_of_a_long_table_has_its_header(ana, tmp_path):
    rows = [f"| Room {n}. North side | {80 + n} euros |" for n in range(60)]
    head = "| Room | Price |\n|---|---|\n"
    parts = ingested(ana, tmp_path / "a.md", head + "\n".join(rows))
    assert len(parts) > 1
    assert all(part.startswith(head) for part in parts)
    assert [row for part in parts for row in part.splitlines()[2:]] == rows


def test_each_part_of_long_code_is_fenced(ana, tmp_path):
    code = [f"    step({n})  # Not a heading." for n in range(80)]
    parts = ingested(ana, tmp_path / "a.md", "# Run\n```py\n" + "\n".join(code) + "\n```")
    assert all(part.startswith("Run\n```py\n") and part.endswith("\n```") for part in parts)
    assert [line for part in parts for line in part.splitlines()[2:-1]] == code


def test_a_cell_that_spans_rows_is_in_each():
    html = "<table><tr><th>Day<th>Who<tr><td rowspan=2>Mon<td>Ed<tr><td>Zoe</table>"
    assert markdown(html).splitlines()[2:] == ["| Mon | Ed |", "| Mon | Zoe |"]


def test_an_inline_picture_is_counted_and_left_out(ana, tmp_path):
    (tmp_path / "a.md").write_text(f"The roof: ![leak](data:image/png;base64,{'QUJD' * 30_000})")
    assert ana.ingest(tmp_path / "a.md").notes == [f"{tmp_path}/a.md: left out pictures: 1."]
    assert stored(ana) == ["The roof: ![leak](data:)"]


def test_notes_and_manifests_share_a_folder_but_secrets_stay_out(ana, tmp_path):
    files = {
        "roof.md": "Pay the roofer.",
        ".trash/old.md": "A deleted note.",
        ".history/roof.md": "An earlier version.",
        "lab/token.txt": "hunter2hunter2\n",
    }
    later = {
        "lab/phrase.txt": "correct horse battery",
        "lab/compose.yaml": "services: {web: {image: x}}\nsecrets: {db: {file: ./phrase.txt}}",
    }
    for each in (files, later):
        for name, text in each.items():
            (tmp_path / "notes" / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / "notes" / name).write_text(text)
        report = ana.ingest(tmp_path / "notes")
    assert (report.entities, report.passages_retired) == (["web"], 0)
    assert stored(ana) == ["Pay the roofer."]
    assert "may hold a secret" in report.skipped[str(tmp_path / "notes/lab/phrase.txt")]


def test_word_keeps_its_header_comments_and_numbers(ana, tmp_path):
    word = docx.Document()
    word.sections[0].header.paragraphs[0].text = "Draft of May"
    numbered = (
        '<numPr xmlns="{}"><ilvl w:val="0" xmlns:w="{}"/><numId w:val="5" xmlns:w="{}"/></numPr>'
    )
    for text in ("Drain", "Then wait.", "Restart"):
        paragraph = word.add_paragraph(text)
        if text != "Then wait.":
            xml = numbered.format(*[word.element.nsmap["w"]] * 3)
            paragraph._p.get_or_add_pPr().append(parse_xml(xml))
    word.add_comment(paragraph.runs, text="Ask Ed first", author="Zoe")
    word.save(tmp_path / "a.docx")
    ana.ingest(tmp_path / "a.docx")
    text = " ".join(" ".join(stored(ana)).split())
    assert text.startswith("Draft of May 1) Drain Then wait. 2) Restart Comment by Zoe")
    assert text.endswith("Ask Ed first")


def word_text(user, word, folder):
    word.save(folder / "a.docx")
    user.ingest(folder / "a.docx")
    return " ".join(" ".join(stored(user)).split())


@pytest.mark.parametrize(
    ("lacking", "lead"),
    [
        (["date"], "Comment by Zoe on “Drain”"),
        (["author"], "Comment on “Drain”"),
        (["commentRangeStart", "commentRangeEnd"], "Comment by Zoe"),
        (["commentRangeStart"], "Comment by Zoe"),
        (["commentRangeEnd"], "Comment by Zoe"),
    ],
)
def test_a_comment_that_lacks_a_part_is_read_with_the_others(ana, tmp_path, lacking, lead):
    word = docx.Document()
    first = word.add_paragraph("First: ")
    odd = word.add_comment(first.add_run("Drain"), text="Is 1 < 2?", author="Zoe")
    word.add_comment(word.add_paragraph("Restart").runs, text="Ask me", author="Ed")
    for name in lacking:
        odd._comment_elm.attrib.pop(qn(f"w:{name}"), None)
        for mark in first._p.findall(qn(f"w:{name}")):
            first._p.remove(mark)
    wanted = f"First: Drain Restart {lead}: Is 1 < 2? Comment by Ed on “Restart”: Ask me"
    assert word_text(ana, word, tmp_path) == wanted


def test_moved_text_and_a_text_box_are_read_once(ana, tmp_path):
    def run(text):
        return f"<w:r><w:t>{text}</w:t></w:r>"

    def item(content, mark=""):
        number = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="5"/></w:numPr>'
        return f"<w:p><w:pPr>{number}<w:rPr>{mark}</w:rPr></w:pPr>{content}</w:p>"

    box = f"<w:txbxContent><w:p>{run('Mind the step')}</w:p></w:txbxContent>"
    body = (
        item(f"<w:moveFrom>{run('Restart')}</w:moveFrom>", "<w:moveFrom/>")
        + item(f"{run('Drain')}<w:del><w:r><w:delText>never</w:delText></w:r></w:del>")
        + item(f"<w:moveTo>{run('Restart')}</w:moveTo>")
        + f"<w:p><w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice>"
        + f"<mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>"
    )
    word = docx.Document()
    spaces = f'{nsdecls("w")} xmlns:mc="{word.element.nsmap["mc"]}"'
    word.element.body[:0] = list(parse_xml(f"<w:body {spaces}>{body}</w:body>"))
    assert word_text(ana, word, tmp_path) == "1) Drain 2) Restart Mind the step"


def test_a_pdf_reads_as_it_looks(ana, tmp_path):
    left = "The ferry leaves at nine and never waits for anyone who is late to the harbour."
    right = "The museum is closed on Mondays and on every public holiday in the winter."
    arabic = "تغادر العبارة في الساعة التاسعة صباحا"
    dot = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw=="
    (tmp_path / "a.html").write_text(
        f"<meta charset=utf-8><div style='columns:2;width:400px'><p>{left}<p>{right}</div>"
        f"<p>It costs 40<sup>2</sup> euros.<p dir=rtl>{arabic}"
        f"<p style='break-before:page'><img src={dot} width=300>"
    )
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("It needs Chromium.")
    options = "--headless --no-sandbox --no-pdf-header-footer --print-to-pdf=a.pdf a.html"
    subprocess.run([browser, *options.split()], cwd=tmp_path, check=True, capture_output=True)
    [note] = ana.ingest(tmp_path / "a.pdf").notes
    assert note.endswith("pages with no text, such as scans: 1.")
    text = " ".join(" ".join(stored(ana)).split())
    assert text == f"{left} {right} It costs 40^2^ euros. {arabic}"


def pdf_of(*objects):
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF"


BOX = "/Type/Annot/Subtype/Widget/Rect[0 0 9 9]"
PAGE = "/Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]"
FILLED = f"<<{PAGE}/Annots[<<{BOX}/FT/Tx/T(Allergy)/V(Sesame)>>]>>"
FORM = pdf_of("<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>", FILLED)


def test_a_filled_form_is_read(ana, tmp_path):
    assert ingested(ana, tmp_path / "a.pdf", FORM) == ["Allergy: Sesame"]


def test_a_field_with_several_boxes_is_read_once(ana, tmp_path):
    def button(name, state):
        return f"<<{BOX}/Parent 4 0 R/AS/{state}/AP<</N<</{name} 12 0 R/Off 12 0 R>>>>>>"

    form = pdf_of(
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R 7 0 R 10 0 R 11 0 R]>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<<{PAGE}/Annots[5 0 R 6 0 R 8 0 R 9 0 R 10 0 R 11 0 R]>>",
        "<</FT/Btn/Ff 49152/T(Meal)/V/Vegan/Kids[5 0 R 6 0 R]>>",
        button("Fish", "Off"),
        button("Vegan", "Vegan"),
        "<</FT/Tx/T(Name)/V(Ana)/Kids[8 0 R 9 0 R]>>",
        f"<<{BOX}/Parent 7 0 R>>",
        f"<<{BOX}/Parent 7 0 R>>",
        f"<<{BOX}/FT/Ch/Ff 2097152/T(Days)/Opt[[(1)(Mon)][(2)(Tue)][(3)(Wed)]]/V[(1)(3)]>>",
        f"<<{BOX}/FT/Btn/T(Smoker)/V/Off/AS/Off>>",
        "<</Length 0>>\nstream\n\nendstream",
    )
    assert ingested(ana, tmp_path / "a.pdf", form) == ["Meal: Vegan\nName: Ana\nDays: Mon, Wed"]


def test_a_page_that_cannot_be_read_is_counted(ana, tmp_path):
    pages = "<</Type/Pages/Kids[3 0 R 9 0 R]/Count 2>>"
    (tmp_path / "a.pdf").write_text(pdf_of("<</Type/Catalog/Pages 2 0 R>>", pages, FILLED))
    [note] = ana.ingest(tmp_path / "a.pdf").notes
    assert note.endswith("pages that can't be read: 1.")
    assert stored(ana) == ["Allergy: Sesame"]


def test_threads_take_turns_in_pdfium(tmp_path, monkeypatch):
    def slow(page, notes, left_out):
        inside.append(page)
        time.sleep(0.005)
        text = f"{len(inside)} at once: {notes}"
        inside.pop()
        return text

    inside = []
    monkeypatch.setattr(pdf, "_page", slow)
    (tmp_path / "a.pdf").write_text(FORM)
    with ThreadPoolExecutor(8) as pool:
        read = set(pool.map(lambda _: pdf.read(tmp_path / "a.pdf", Counter()), range(32)))
    assert read == {"1 at once: ['Allergy: Sesame']"}
