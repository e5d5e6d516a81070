"""Long results: what an excerpt shows, and what its id opens."""

import base64
import random
import re

import pytest

from keepwell_agent.testing import call

from .work import SMALL, Worker, both, buried, code, ids, log, page


def stub_ids(worker, path):
    [line] = [line for line in worker.prompt.split("\n") if f'"{path}"' in line and ids(line)]
    return ids(line)


@both
@pytest.mark.parametrize("call_id", [None, "call_0"])
def test_each_notice_opens_its_own_result_for_good(memory, kind, call_id):
    worker = Worker(memory, kind, limits=SMALL)
    steps = [worker.reads(f"r{n}", f"Report {n}.\n{log(n, 6_000)}", id=call_id) for n in range(3)]
    worker.do("Compare the reports.", *steps, *worker.chores(12, id=call_id))
    notices = [ids(prompt[-1].text)[0] for prompt in worker.model.prompts[1:4]]
    for n, id in enumerate(notices):
        assert f"Report {n}." in worker.opens(id)
        assert f"Report {n}." in worker.opens(id, thread=f"later{n}")


@pytest.mark.parametrize(("kind", "sync"), [("graph", True), ("middleware", False)])
def test_each_stub_opens_its_own_text_when_call_ids_repeat(memory, kind, sync):
    worker = Worker(memory, kind, limits=SMALL, sync=sync)
    steps = [worker.reads(f"r{n}", f"Report {n}.\n{log(n)}", id="call_0") for n in range(14)]
    write = call("write", path="out.py", content=f"# Draft 1.\n{code(1)}")
    write.tool_calls[0]["id"] = "call_0"
    worker.do("Compare the reports.", write, *steps[:3])
    worker.do("And the rest.", *steps[3:])
    stubs, written = [stub_ids(worker, f"r{n}")[-1] for n in range(5)], stub_ids(worker, "out.py")
    for n, id in enumerate(stubs):
        assert f"Report {n}." in worker.opens(id)
    assert "Draft 1." in worker.opens(written[0])


@both
def test_polling_with_one_call_id_keeps_each_answer(memory, ana, kind):
    worker = Worker(memory, kind)
    states = ["job queued", "job running", "job running", "job finished"]
    steps = [lambda _, state=state: worker.reads("status", state, id="call_0") for state in states]
    worker.do("Wait for the job.", *steps)
    assert [m.text for m in ana.transcript("t1") if m.text in states] == states


@both
def test_an_id_opens_nothing_for_another_user(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    worker.do("Read it.", worker.reads("r", f"Payroll.\n{log(1, 6_000)}"))
    worker.do("Open it.", call("read_memory", id=ids(worker.last_result)[0]), user="bo", thread="b")
    assert "Payroll" not in worker.prompt


@both
def test_find_reaches_a_line_of_65000_characters_in_one_call(memory, kind):
    worker = Worker(memory, kind)
    text = buried("WARN disk quota exceeded on volume vol-88213", log(1, 65_000), at=0.7)
    text = buried("WARN Zahlung für Bestellung 5512 wurde zurückgewiesen", text, at=0.8)
    text = buried("WARN 在庫の同期に失敗しました code=7731", text, at=0.9)
    worker.do("Look at the log.", worker.reads("all.log", text))
    id = ids(worker.last_result)[0]
    for words, expected in [
        ("quota exceeded", "vol-88213"),
        ("Volume Quota", "vol-88213"),
        ("88213", "disk quota"),
        ("zurückgewiesen", "5512"),
        ("同期", "7731"),
    ]:
        assert expected in worker.opens(id, find=words)
    assert "shop.worker" not in worker.opens(id, find="kangaroo")


@both
def test_find_says_how_to_get_the_places_that_it_leaves_out(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    text = "\n".join(f"{log(n, 1_500)}\nERROR deadlock on shard-{n}." for n in range(8))
    worker.do("Look at the log.", worker.reads("all.log", text))
    id, offset, seen = ids(worker.last_result)[0], 0, set()
    for _ in range(8):
        found = worker.opens(id, find="deadlock", offset=offset)
        seen |= set(re.findall(r"shard-(\d+)\.", found))
        if not (more := re.findall(r"\b(?:offset|at)\W+(\d+)", found.split('"')[-1])):
            break
        offset = int(more[0])
    assert len(seen) == 8


@both
@pytest.mark.parametrize(
    ("task", "line", "text"),
    [
        ("When does the lighthouse reopen?", "The lighthouse reopens on 9 May.", page(1, 20_000)),
        ("Why did the deploy fail?", "ERROR deploy failed: cert expired", log(1, 20_000)),
        ("Wann öffnet der Leuchtturm?", "Der Leuchtturm öffnet am 9. Mai.", page(1, 20_000, "de")),
        ("灯台はいつ再開しますか。", "灯台は5月9日に再開する。", page(1, 6_000, "ja")),
    ],
    ids=["prose", "log", "German", "Japanese"],
)
def test_an_excerpt_has_what_bears_on_the_task_and_true_offsets(memory, kind, task, line, text):
    worker = Worker(memory, kind, limits=SMALL)
    text = buried(line, text)
    worker.do(task, worker.reads("source", text))
    assert line in worker.last_result
    assert len(worker.last_result) < len(text) / 2
    parts = re.findall(r"offset (\d+)\W*\n(.{1,30})", worker.last_result)
    assert parts
    assert all(text[int(offset) :].lstrip().startswith(start) for offset, start in parts)


@both
def test_an_excerpt_after_continue_still_follows_the_task(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    line = "The lighthouse reopens in May."
    worker.do("Find out when the lighthouse reopens.", *worker.chores(1))
    worker.do("continue", worker.reads("source", buried(line, page(1, 20_000))))
    assert line in worker.last_result


BLOCKS = {
    "search_result": lambda text: {
        "type": "search_result",
        "source": "https://news.example/1",
        "title": "News",
        "content": [{"type": "text", "text": text}],
    },
    "document": lambda text: {
        "type": "document",
        "source": {"type": "text", "media_type": "text/plain", "data": text},
    },
    "json": lambda text: {"type": "json", "json": {"lines": text.split("\n")}},
}


@both
@pytest.mark.parametrize("block", BLOCKS)
def test_a_huge_block_is_treated_as_text_is(memory, ana, kind, block):
    worker = Worker(memory, kind)
    line = "The lighthouse reopens on 9 May."
    result = [BLOCKS[block](buried(line, page(1, 200_000)))]
    worker.do("When does the lighthouse reopen?", worker.reads("news", result))
    assert line in worker.prompt
    assert len(worker.prompt) < 60_000
    assert line in worker.opens(ids(worker.last_result)[0], find="lighthouse")
    assert len(worker.prompt) < 70_000


@both
def test_inline_images_do_not_crowd_out_a_pages_sentence(memory, kind):
    worker = Worker(memory, kind)
    image = base64.b64encode(random.Random(1).randbytes(40_000)).decode()
    tag = f'<img src="data:image/png;base64,{image}">'
    worker.do("Read the page.", worker.reads("p", f"{tag}<p>We close at noon on Fridays.</p>{tag}"))
    assert "We close at noon on Fridays." in worker.last_result
    assert len(worker.last_result) < 2_000


@both
def test_many_long_results_in_one_round_fit_and_can_be_opened(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    step, *rest = (worker.reads(f"r{n}", f"Report {n}.\n{log(n, 5_000)}") for n in range(12))
    step.tool_calls += [other.tool_calls[0] for other in rest]
    worker.do("Compare the reports.", step)
    assert len(worker.prompt) < 5 * SMALL["tokens"]
    results = [m.text for m in worker.model.prompts[-1] if m.type == "tool"]
    for n in (0, 11):
        assert f"Report {n}." in worker.opens(ids(results[n])[0])
