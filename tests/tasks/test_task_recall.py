"""What has left the prompt comes back when a step needs it, and not otherwise."""

import pytest

from keepwell_agent.testing import call
from support import said

from .work import SMALL, Worker, both, buried, code, log, page


@pytest.mark.parametrize(("kind", "sync"), [("graph", True), ("middleware", False)])
def test_a_detail_deep_in_result_3_is_there_at_step_90(memory, kind, sync):
    worker = Worker(memory, kind, sync=sync, limits={"tokens": 12_000, "result": 2_000})
    detail = "# ledger_archive must be copied in batches of 250, or the replica stalls."
    early = worker.reads("ops/runbook.py", buried(detail, code(900, 30_000)))
    late = worker.reads("schema/next", "2,000,000 rows", "Next I'll copy ledger_archive.")
    steps = *worker.chores(2), early, *worker.chores(86, seed=2, size=400), late
    worker.do("Move the shop to the new database.", *steps)
    assert "batches of 250" in worker.last_result


CONTRADICTIONS = {
    "plain": (
        "en",
        "The Halden viaduct was opened in 1974 and carries two tracks.",
        "Opened in 1981, the Halden viaduct has only ever carried a single track.",
        "1974",
    ),
    "no names": (
        "en",
        "The desalination plant supplies 40 percent of the town's drinking water.",
        "Only a tenth of the town's drinking water comes from the desalination plant.",
        "40 percent",
    ),
    "German": (
        "de",
        "Die Talsperre Eschbach fasst 12 Millionen Kubikmeter Wasser.",
        "Das Fassungsvermögen der Talsperre Eschbach beträgt nur 7 Millionen Kubikmeter.",
        "12 Millionen",
    ),
    "Japanese": (
        "ja",
        "青葉トンネルは1974年に開通し、全長は3200メートルである。",
        "青葉トンネルの開通は1981年で、全長は2800メートルとされる。",
        "1974年",
    ),
}


@both
@pytest.mark.parametrize("case", CONTRADICTIONS)
def test_a_late_page_brings_back_what_it_contradicts(memory, kind, case):
    language, early, late, detail = CONTRADICTIONS[case]
    worker = Worker(memory, kind, limits=SMALL)
    size = 600 if language == "ja" else 2_400
    pages = [page(n, size, language) for n in range(15)]
    pages[2] = buried(early, page(2, 3 * size, language))
    pages[14] = buried(late, pages[14])
    steps = [worker.reads(f"https://news.example/{n}", text) for n, text in enumerate(pages)]
    worker.do("Write a briefing on the region's infrastructure.", *steps)
    assert late in worker.last_result
    assert detail in worker.prompt


@both
@pytest.mark.parametrize("where", ["result", "words"])
def test_a_contradiction_in_one_sentence_brings_the_detail_back(memory, kind, where):
    _, early, late, detail = CONTRADICTIONS["plain"]
    worker = Worker(memory, kind, limits=SMALL)
    pages = [page(n, 2_400) for n in range(14)]
    pages[2] = buried(early, page(2, 7_200))
    steps = [worker.reads(f"https://news.example/{n}", text) for n, text in enumerate(pages)]
    last = worker.reads("z", late) if where == "result" else worker.reads("z", "No more.", late)
    worker.do("Write a briefing on the region's infrastructure.", *steps, last)
    assert detail in worker.prompt


@both
@pytest.mark.parametrize(
    "words", ["Now I need the value of our retry ceiling.", "I need RETRY_CEILING_MS here."]
)
def test_a_constant_in_a_file_that_the_agent_wrote_comes_back(memory, kind, words):
    worker = Worker(memory, kind, limits=SMALL)
    source = buried("RETRY_CEILING_MS = 48_750", code(500, 5_000))
    late = worker.reads("src/client.py", "def send(request):\n    raise NotImplementedError", words)
    steps = call("write", path="src/settings.py", content=source), *worker.chores(14), late
    worker.do("Build the shop's client.", *steps)
    assert "48_750" in worker.last_result


@both
def test_an_error_brings_back_the_place_that_explains_it(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    detail = "Error QX-4471 means that the licence server's clock is off: run chronyc makestep."
    early = worker.reads("docs/vendor.txt", buried(detail, page(1, 3_000)))
    late = worker.reads("logs/deploy.log", log(77, 900) + "\nFATAL start aborted: QX-4471")
    worker.do("Deploy the shop.", early, *worker.chores(14), late)
    assert "chronyc makestep" in worker.last_result


@both
@pytest.mark.parametrize("material", ["files", "pages"])
def test_most_ordinary_rounds_get_no_notes(memory, ana, kind, material):
    ana.record([said("My sister's wedding is in Porto in June."), said("I ordered a new sofa.")])
    worker = Worker(memory, kind, limits=SMALL)
    if material == "files":
        steps = worker.chores(30, words="Let me look at the next file.")
    else:
        steps = [worker.reads(f"p{n}", page(n), "On to the next page.") for n in range(30)]
    worker.do("Look through these for anything odd.", *steps)
    results = [prompt[-1].text for prompt in worker.model.prompts[1:]]
    assert len([text for text in results if text not in worker.files.values()]) <= 6


@both
def test_what_is_in_the_prompt_is_not_added_again(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    detail = "The ledger_archive table must be copied in batches of 250."
    early = worker.reads("docs/ops.md", buried(detail, page(1)))
    again = [worker.reads(f"q{n}", f"{n} rows", "Checking ledger_archive.") for n in range(4)]
    worker.do("Move the shop.", early, *worker.chores(14), *again)
    counts = [sum(m.text.count(detail) for m in prompt) for prompt in worker.model.prompts]
    assert counts[-5:] == [0, 1, 1, 1, 1]


@both
@pytest.mark.parametrize(
    "before", ["I'll leave ledger_archive for last.", "Next I'll copy ledger_archive."]
)
def test_a_detail_comes_back_though_the_agent_named_its_subject_before(memory, kind, before):
    worker = Worker(memory, kind, limits=SMALL)
    detail = "The ledger_archive table must be copied in batches of 250."
    early = worker.reads("docs/ops.md", buried(detail, page(1)))
    aside = worker.reads("tables", "14 tables", before)
    late = worker.reads("schema/next", "2,000,000 rows", "Next I'll copy ledger_archive.")
    worker.do("Move the shop.", early, aside, *worker.chores(14), late)
    assert "batches of 250" in worker.prompt


@both
def test_a_setting_that_was_rewritten_comes_back_with_its_new_value(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    old, new = (buried(f"POOL_TIMEOUT_S = {n}", code(500)) for n in (3017, 9044))
    steps = worker.reads("settings.py", old), call("write", path="settings.py", content=new)
    late = worker.reads("README", "To be written.", "I'll document POOL_TIMEOUT_S.")
    worker.do("Tune the pool.", *steps, *worker.chores(14), late)
    assert "POOL_TIMEOUT_S = 9044" in worker.last_result


@both
def test_a_round_recalls_nothing_of_another_user_or_project(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    detail = "The ledger_archive table must be copied in batches of 250."
    a, b = ({"metadata": {"project": name}, "where": {"project": name}} for name in "ab")
    worker.do("Read this.", worker.reads("ops", detail), user="bo", thread="bo", **b)
    worker.do("Read this.", worker.reads("ops", detail), thread="a", **a)
    worker.do("Go.", *worker.chores(14), worker.reads("q", "ok", "Copying ledger_archive."), **b)
    assert "batches of 250" not in worker.prompt


@both
def test_an_exact_name_finds_the_only_result_that_has_it(memory, ana, kind):
    worker = Worker(memory, kind)
    worker.do(
        "Why is the proxy from the environment ignored by the httpx client?",
        *worker.chores(12, words="The client may allow proxies from its env."),
        worker.reads("a", buried("    allow_env_proxies = trust_env", code(70, 6_000))),
        worker.reads("b", buried('  File "httpx/_client.py", line 690', log(71, 6_000))),
        *worker.chores(11, seed=12, words="Looking at how the httpx client is made."),
    )
    for name in ("allow_env_proxies", "httpx/_client.py"):
        assert name in ana.recall(name)[0].text
