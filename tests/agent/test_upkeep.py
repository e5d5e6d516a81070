from datetime import UTC, datetime, timedelta

import pytest

from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_upkeep
from support import believing, edge, extracted, names, said, texts, upkeep

pytestmark = pytest.mark.conformance

PORTO = said("I live in Porto", at="2024-01-05", thread="a")
GHENT = said("I've moved to Ghent!", at="2024-06-05", thread="b")
HOMES = extracted(
    {"quote": "I live in Porto", "text": "Lives in Porto", "key": "home"},
    {"quote": "I've moved to Ghent", "text": "The user lives in Ghent", "key": "home"},
)


def ago(days):
    return datetime.now(UTC) - timedelta(days)


@pytest.mark.parametrize("history", [(PORTO, GHENT), (GHENT, PORTO)])
def test_a_fact_is_superseded_by_when_it_was_said(memory, ana, history):
    for message in history:
        ana.record([message])
        assert len(upkeep(memory, then=HOMES)["prompts"]) == 1
    assert texts(ana.facts()) == ["The user lives in Ghent"]
    assert texts(ana.facts(as_of="2024-03-01")) == ["Lives in Porto"]
    lines = ana.context("Where do I live?").splitlines()
    assert all("no longer true" in line for line in lines if "Porto" in line)
    hits = ana.recall("Where do I live?")
    assert "Ghent" in hits[0].text
    assert [h.text for h in hits if h.outdated] == ["I live in Porto"]
    assert upkeep(memory)["prompts"] == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_fact_with_no_key_is_replaced_too(memory, ana, order):
    history = [("I drive a Fiat", "2024-01-01"), ("I drive a Volvo now", "2024-06-01")]
    for text, at in history[::order]:
        ana.record([said(text, at=at)])
        prompts = upkeep(memory, extracted({"quote": text, "replaces": 1}))["prompts"]
    assert history[::order][0][0] in prompts[0][-1].text.partition("Messages:")[0]
    assert texts(ana.facts()) + texts(ana.facts(as_of="2024-02-01")) == [
        t for t, _ in history[::-1]
    ]


def test_two_likings_both_hold_if_the_judge_sees_no_change(memory, ana):
    judge = believing("I like tea", "I like coffee", changes=False)
    for drink in ("tea", "coffee"):
        ana.record([said(f"I like {drink}")])
        upkeep(
            memory,
            extracted({"quote": f"I like {drink}", "key": "job", "replaces": 1}),
            judge=judge,
        )
    assert texts(ana.facts()) == ["I like tea", "I like coffee"]


def test_a_preference_said_ten_ways_is_one_fact(memory, ana):
    ways = [
        f"I {how} hiking" for how in ("love", "like", "enjoy", "really love", "adore", "do enjoy")
    ]
    ways += ["Hiking is my favourite thing", "I'm a big fan of hiking", "I'm keen on hiking"]
    ana.record(map(said, ways))
    upkeep(memory, extracted(*({"quote": way, "text": "User loves hiking"} for way in ways)))
    ana.record([said(last := "Hiking in the hills makes me happy")])
    upkeep(memory, extracted({"quote": last, "restates": 1}))
    assert [len(fact.sources) for fact in ana.facts()] == [10]


def test_another_number_is_no_restatement(memory, ana):
    ana.remember("I have 2 cats", at="2024-01-01")
    ana.record([said("I have 3 cats.")])
    upkeep(memory, extracted({"quote": "I have 3 cats", "restates": 1}))
    assert texts(ana.facts()) == ["I have 2 cats", "I have 3 cats"]


def test_a_tools_result_is_a_finding_and_an_echo_is_nothing(memory, ana):
    fact = ana.remember("The cat is called Miso")
    echoes = [said("The cat is called Miso.", "assistant", recalled=[fact.id])] * 10
    ana.record([*echoes, said("The ferry leaves at nine.", "tool")])
    upkeep(memory, extracted("The ferry leaves at nine", "The cat is called Miso"))
    assert ana.facts() == [fact]
    assert [f.finding for f in ana.facts(findings=True)] == [False, True]


def test_the_people_of_a_group_chat_keep_their_own_facts(memory, ana):
    ana.record([PORTO | {"name": "Jo"}, GHENT | {"name": "Max"}])
    upkeep(memory, HOMES)
    assert texts(ana.facts()) == ["Jo: Lives in Porto", "Max: The user lives in Ghent"]


def test_a_failed_batch_is_tried_again_and_blocks_no_other(memory, ana):
    def choking(prompt):
        said_so = prompt[-1].text.partition("Messages:")[2]
        return ValueError("poison") if "poison" in said_so else extracted(*facts)

    facts = [f"I own {n} goats" for n in range(30)]
    ana.record(map(said, [*facts, "poison"]))
    report = upkeep(memory, then=choking)
    assert report["read"] == 0
    assert len(report["problems"]) == 1
    assert "poison" not in report["problems"][0]
    for _ in range(3):
        upkeep(memory, then=choking)
    assert sorted(texts(ana.facts())) == sorted(facts)
    assert upkeep(memory)["read"] == 1


def test_a_second_worker_leaves_a_batch_to_the_first(memory, ana):
    def meanwhile(prompt):
        assert upkeep(memory)["prompts"] == []
        return HOMES

    ana.record([PORTO])
    assert upkeep(memory, meanwhile)["facts"] == 1


def test_what_is_forgotten_while_the_model_reads_it_does_not_come_back(memory, ana):
    ids = ana.record([PORTO, GHENT])
    upkeep(memory, lambda prompt: ana.forget(ids[1]) and HOMES, then=HOMES)
    assert texts(ana.facts()) == ["Lives in Porto"]


def test_the_daily_cap_says_so_and_drops_nothing(memory, ana):
    ana.record([said(f"note {n}") for n in range(300)])
    report = upkeep(memory, calls_a_day=1)
    assert 0 < report["read"] < 300
    assert "KEEPWELL_UPKEEP_CALLS" in report["problems"][0]
    worker = build_upkeep(memory, model=ScriptedModel(), calls_a_day=1)
    assert worker.invoke({"patient": True})["problems"] == []
    assert upkeep(memory, calls_a_day=9)["read"] == 300 - report["read"]


def test_a_plan_expires(memory, ana):
    ana.record([said("I'm in Rome until 9 May", at="2024-05-01")])
    upkeep(memory, extracted({"quote": "I'm in Rome until 9 May", "expires": "2024-05-10"}))
    assert len(ana.facts(as_of="2024-05-09")) == 1
    assert ana.facts() == []


def test_prose_is_recalled_and_its_edges_are_a_models(memory, ana, tmp_path):
    (tmp_path / "compose.yaml").write_text(
        "services: {web: {image: a, links: [db]}, db: {image: b}}"
    )
    ana.ingest(tmp_path / "compose.yaml")
    (docs := tmp_path / "docs").mkdir()
    intro = "# Billing\n## Restarts\n```\n# not a heading\n```\nDrain the queue first.\n## Links\n"
    (docs / "runbook.md").write_text(intro + "The mailer calls web. web no longer depends on db.")
    assert ana.ingest(docs).passages_added == 2
    found = [
        edge("The mailer calls web", "mailer", "calls", "web", subject_type="job"),
        edge("The mailer calls web", "web", "calls", "mailer"),
        edge("The mailer calls web", "mailer", "calls", "ledger"),
        edge("web no longer depends on db", "web", "DEPENDS_ON", "db", ended=True),
    ]
    judge = believing("mailer CALLS web", "This is no longer true: web DEPENDS_ON db")
    upkeep(memory, extracted(relations=found), judge=judge)
    assert {(r.subject, r.confidence) for r in ana.relations()} == {("web", 1), ("mailer", 0.6)}
    assert ana.recall("how to restart billing")[0].text.startswith("Billing > Restarts\n")
    assert ana.threads() == []
    assert ana.ingest(docs).passages_added == 0

    (docs / "runbook.md").write_text(intro)
    assert [r.subject for r in ana.ingest(docs).retired] == ["mailer"]
    assert names(ana.impact("db")) == {"web"}
    assert not any("mailer" in hit.text for hit in ana.recall("mailer"))


@pytest.mark.parametrize(
    ("old", "new", "claim"),
    [
        ("Lives in Porto", "I live in Ghent", {"restates": 1}),
        ("Lives in Porto", "I like jazz", {"replaces": 1}),
        ("Lives in Ghent", "I used to live in Porto", {"key": "home"}),
        ("I take vitamin D", "I take vitamin A", {}),
        ("I take it before dinner", "I take it after dinner", {}),
        ("I eat fish", "I don't eat fish", {"restates": 1}),
        ("I write C++", "I write C#", {"restates": 1}),
    ],
)
def test_only_the_judge_lets_a_fact_confirm_or_end_another(memory, ana, old, new, claim):
    known = ana.remember(old, key="home")
    ana.record([said(new)])
    upkeep(memory, extracted({"quote": new, **claim}), judge=believing(new, changes=False))
    assert ana.facts()[0] == known
    assert texts(ana.facts()) == [old, new]
