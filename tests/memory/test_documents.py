import docx
import pytest

from keepwell_agent.testing import call
from keepwell_memory import InvalidInputError, Memory, NotFoundError
from support import Agent, Counting, on_disk, said, texts, upkeep

FILLER = " ".join(f"Paragraph {n} goes over the usual background once more." for n in range(200))


def test_a_document_is_replaced_and_retired(ana):
    ana.add_document(
        "# Leave\nYou get 25 days.", id="hr", title="Handbook", source="https://x.test"
    )
    ana.add_document(
        "# Leave\nYou get 28 days.", id="hr", title="Handbook", source="https://x.test"
    )
    assert texts(ana.recall("days of leave")) == ["Leave\nYou get 28 days."]
    assert "https://x.test" in ana.context("How many days of leave do I get?")
    ana.update("hr", metadata={"year": 2027})
    assert [(each.id, each.metadata) for each in ana.documents()] == [("hr", {"year": 2027})]
    ana.remove_document("hr")
    assert ana.recall("leave") == []
    with pytest.raises(NotFoundError):
        ana.remove_document("hr")


def test_a_changed_document_reads_in_its_new_order(ana):
    ana.add_document("# A\nOne.\n# C\nThree.", id="d")
    ana.add_document("# A\nOne.\n# B\nTwo.\n# C\nThree.", id="d")
    assert ana.read("d").split() == ["A", "One.", "B", "Two.", "C", "Three."]


def test_a_repeated_section_is_read_each_time(ana):
    def add(*names):
        return ana.add_document("".join(f"# {name}\nStop.\n" for name in names), id="d")

    ids = add("A", "B", "A")
    assert ana.read("d").split() == ["A", "Stop.", "B", "Stop.", "A", "Stop."]
    assert add("A", "B", "A") == ids
    assert add("A", "B") == ids[:2]


def test_files_with_one_name_and_one_text_are_both_kept(ana, tmp_path):
    for folder in ("billing", "search"):
        (tmp_path / "docs" / folder).mkdir(parents=True)
        (tmp_path / "docs" / folder / "README.md").write_text("Drain it first.")
    ana.ingest(tmp_path / "docs")
    assert [ana.read(document.id) for document in ana.documents()] == ["Drain it first."] * 2


def test_a_forgotten_passage_leaves_no_repeat_unnoticed(ana):
    first, _, repeat = ana.add_document("# A\nThe code is 4471.\n# B\nHi.\n" * 2, id="d")[:3]
    receipt = ana.forget(first)
    assert repeat in receipt.suspects or not ana.get([repeat])


@pytest.mark.parametrize(
    "text",
    [
        "Billing\n=======\n\nRestarts\n--------\nDrain it.\n",
        "# Billing\r## Restarts\rDrain it.\r",
        "\ufeff# Billing #\r\n\r\n## Restarts\r\nDrain it.",
    ],
)
def test_markdown_as_people_save_it(ana, tmp_path, text):
    (tmp_path / "run.md").write_bytes(text.encode())
    ana.ingest(tmp_path / "run.md")
    assert texts(ana.recall("drain")) == ["Billing > Restarts\nDrain it."]


def write_word(file, text, styled="", style="bold"):
    word = docx.Document()
    setattr(word.add_paragraph(text).add_run(styled), style, True)
    word.save(file)


def test_html_pdf_and_word_are_read(ana, tmp_path):
    (tmp_path / "a.html").write_text("<h1>Ferry</h1><script>x()</script><p>It leaves at nine.")
    write_word(tmp_path / "b.docx", "The gate code is 4471.")
    page = "BT /F1 12 Tf 20 100 Td (Parking costs six euros.) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(page)}>>\nstream\n{page}\nendstream",
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    (tmp_path / "c.pdf").write_text(f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF")
    ana.ingest([tmp_path / name for name in ("a.html", "b.docx", "c.pdf")])
    wanted = {"Ferry\nIt leaves at nine.", "The gate code is 4471.", "Parking costs six euros."}
    assert set(texts(ana.recall("anything"))) == wanted


def test_an_excerpt_has_the_whole_sentence_and_the_tool_the_rest(memory, ana):
    answer = "The ferry to Hydra leaves from gate E8 at a quarter past nine."
    [id] = ana.record(
        [said(f"{FILLER} {answer} {FILLER}", "tool", source="fetch(url=ferries.test)")]
    )
    shown = ana.context("Which gate does the Hydra ferry leave from?")
    assert all(part in shown for part in (answer, "ferries.test", id))
    reading = call("read_memory", id=id, offset=len(FILLER))
    result = Agent(memory, reading).say("Open it")["messages"][-2].text
    assert answer in result
    assert "Go on from offset" in result


def test_files_with_one_name_are_documents_of_their_own(ana, tmp_path):
    for folder, text in {"billing": "Drain it first.", "search": "Rebuild the index."}.items():
        (tmp_path / "docs" / folder).mkdir(parents=True)
        (tmp_path / "docs" / folder / "README.md").write_text(text)
    ana.ingest(tmp_path / "docs")
    read = {document.source: ana.read(document.id) for document in ana.documents()}
    assert read == {
        "billing/README.md": "Drain it first.",
        "search/README.md": "Rebuild the index.",
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("menu.txt", "Café au lait".encode("cp1252"), "isn't UTF-8"),
        ("scan.pdf", b"%PDF-1.4\n\x00\xff", "scan.pdf"),
        ("~$plan.docx", b"\x05Zoe\x00\x00\x00\xff\xfe", "plan.docx"),
    ],
)
def test_one_odd_file_stops_no_other(ana, tmp_path, name, content, cause):
    (folder := tmp_path / "docs").mkdir()
    (folder / "run.md").write_text("Drain it first.")
    (folder / name).write_bytes(content)
    report = ana.ingest(folder)
    assert report.read == [str(folder / "run.md")]
    assert cause in report.skipped[str(folder / name)]
    assert texts(ana.recall("anything")) == ["Drain it first."]
    with pytest.raises(InvalidInputError, match=cause):
        ana.ingest(folder / name)


def test_a_file_that_was_damaged_keeps_its_passages(ana, tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "menu.txt").write_text("Café au lait", encoding="utf-8")
    ana.ingest(folder)
    (folder / "menu.txt").write_text("Café au lait", encoding="cp1252")
    with pytest.raises(InvalidInputError, match="would retire"):
        ana.ingest(folder)
    assert texts(ana.recall("coffee")) == ["Café au lait"]


def test_a_damaged_file_keeps_passages_that_have_no_source(ana, tmp_path):
    (folder := tmp_path / "docs" / "bar").mkdir(parents=True)
    (folder / "menu.txt").write_text("Café au lait", encoding="utf-8")
    ana.ingest(folder / "menu.txt", origin="docs")
    (folder / "menu.txt").write_text("Café au lait", encoding="cp1252")
    with pytest.raises(InvalidInputError, match="would retire"):
        ana.ingest(folder.parent, origin="docs")


SECRET = "9f86d081884c7d65Qm4xT7bZ2kLw8VnR5cYd"


def write_html(folder, body):
    (folder / "a.html").write_text(f"<p>To deploy, use {body} on the runner.</p>")
    return folder / "a.html"


def assert_masked(store, file, secret):
    with Memory.open(store, embedder=(embedder := Counting())) as memory:
        memory.user("ana").ingest(file)
        [passage] = texts(memory.user("ana").recall("deploy"))
        prompts = upkeep(memory)["prompts"]
    assert "[credential removed]" in passage
    assert "To deploy" in str(prompts)
    assert secret not in str([passage, prompts, embedder.embedded])
    assert on_disk(store, secret) == []


@pytest.mark.parametrize(
    ("body", "secret"),
    [
        (f"ghp_{SECRET}", SECRET),
        (f"sk_live_{SECRET}", SECRET),
        (f"API_KEY=k_{SECRET}", SECRET),
        ("DB_PASSWORD=Tr0ub*4dor_x7", "4dor"),
        (f"API_KEY=<b>{SECRET}</b>", SECRET),
        (f"<em>API_KEY</em>={SECRET}", SECRET),
        (f"<u>ghp_</u><i>{SECRET}</i>", SECRET),
        (f"API_KEY=<s>{SECRET}</s>", SECRET),
        (f"<code>API_KEY</code>: <code>{SECRET}</code>", SECRET),
        (f"API_KEY&nbsp;=&nbsp;{SECRET}", SECRET),
        (f'<a href="https://ci.test/token={SECRET}/run">this</a>', SECRET),
    ],
)
def test_no_markup_in_html_hides_a_credential(store, tmp_path, body, secret):
    assert_masked(store, write_html(tmp_path, body), secret)


@pytest.mark.parametrize("style", ["bold", "italic", "underline"])
@pytest.mark.parametrize("start", ["ghp_", "API_KEY="])
def test_no_markup_in_word_hides_a_credential(store, tmp_path, start, style):
    write_word(tmp_path / "a.docx", f"To deploy: {start}", SECRET, style)
    assert_masked(store, tmp_path / "a.docx", SECRET)


@pytest.mark.parametrize("start", [r"ghp\_", r"sk\_live\_", r"API\_KEY=k\_"])
def test_no_escape_in_markdown_hides_a_credential(store, tmp_path, start):
    (tmp_path / "a.md").write_text(f"To deploy my\\_app, use {start}{SECRET} there.")
    assert_masked(store, tmp_path / "a.md", SECRET)


def test_names_and_links_in_html_stay_as_written(ana, tmp_path):
    ana.ingest(
        write_html(tmp_path, 'max_jobs=2*3, <s>not</s> <a href="https://x.test/a%20b">%3D</a>')
    )
    wanted = "To deploy, use max_jobs=2*3, ~~not~~ [%3D](https://x.test/a%20b) on the runner."
    assert texts(ana.recall("deploy")) == [wanted]
