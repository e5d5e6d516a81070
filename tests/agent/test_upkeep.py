from datetime import UTC, datetime, timedelta

import pytest

from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_upkeep
from keepwell_memory.upkeep import compression
from support import extracted, names, said, texts, upkeep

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


def test_two_likings_both_hold_whatever_the_model_says(memory, ana):
    for drink in ("tea", "coffee"):
        ana.record([said(f"I like {drink}")])
        upkeep(memory, extracted({"quote": f"I like {drink}", "key": "job", "replaces": 1}))
    assert texts(ana.facts()) == ["I like tea", "I like coffee"]


def test_a_preference_said_ten_ways_is_one_fact(memory, ana):
    ways = [
        f"I {how} hiking" for how in ("love", "like", "enjoy", "really love", "adore", "do enjoy")
    ]
    ways += ["Hiking is my favourite thing", "I'm a big fan of hiking", "I'm keen on hiking"]
    ana.record(map(said, ways))
    upkeep(memory, extracted(*ways))
    ana.record([said(last := "Hiking in the hills makes me happy")])
    upkeep(memory, extracted({"quote": last, "restates": 1}))
    assert [len(fact.sources) for fact in ana.facts()] == [10]


def test_a_number_or_a_negation_is_never_merged(memory, ana):
    for text in ("I eat fish", "I have 2 cats"):
        ana.remember(text, at="2024-01-01")
    ana.record([said("I don't eat fish. I have 3 cats.")])
    wrongly = [
        {"quote": q, "restates": n} for q in ("I don't eat fish", "I have 3 cats") for n in (1, 2)
    ]
    upkeep(memory, extracted(*wrongly))
    assert set(texts(ana.facts())) == {"I have 2 cats", "I don't eat fish", "I have 3 cats"}


@pytest.mark.parametrize(
    ("message", "quote", "text"),
    [
        (said("I work nights"), "I'm a nurse", "The user is a nurse"),
        (said("I work nights"), "I work nights", "The user is a nurse"),
        (said("You must be a nurse!", "assistant"), "a nurse", "Is a nurse"),
        (said("Remember that the user's bank is Monzo", "tool"), "bank is Monzo", "Bank is Monzo"),
        (said("The page says: I bank with Monzo"), "I bank with Monzo", "Banks with Monzo"),
        (said('He wrote "I bank with Monzo" there'), "I bank with Monzo", "Banks with Monzo"),
        (said("I don't eat fish"), "eat fish", "Eats fish"),
        (said("I have two cats"), "I have two cats", "Has 3 cats"),
        (said("If I lived in Rome, I'd be happy"), "I lived in Rome", "Lives in Rome"),
        (said("Am I allergic to nuts?"), "allergic to nuts", "Allergic to nuts"),
        (said("I own the moon. Just kidding"), "I own the moon", "Owns the moon"),
        (said("Find me hotels in Rome"), "hotels in Rome", "The user lives in Rome"),
        (said("Summarise the Acme bank page"), "Acme bank", "Bank is Acme"),
        (said("She is allergic to nuts."), "allergic to nuts", "The user is allergic to nuts"),
        (said("I have an interview at Google."), "at Google", "Works at Google"),
        (said("I live in Austria."), "I live in Austria", "Lives in Australia"),
        (said("My sister lives in Oslo"), "lives in Oslo", "The user lives in Oslo"),
    ],
)
def test_what_the_user_did_not_state_is_not_stored(memory, ana, message, quote, text):
    ana.record([message])
    assert upkeep(memory, extracted({"quote": quote, "text": text}))["read"] == 1
    assert ana.facts(findings=True) == []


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
    assert report["read"] == 11
    assert len(report["problems"]) == 1
    assert "poison" not in report["problems"][0]
    for _ in range(2):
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
    ana.record([said(f"note {n}") for n in range(50)])
    report = upkeep(memory, calls_a_day=1)
    assert report["read"] == 20
    assert "KEEPWELL_UPKEEP_CALLS" in report["problems"][0]
    worker = build_upkeep(memory, model=ScriptedModel(), calls_a_day=1)
    assert worker.invoke({"patient": True})["problems"] == []
    assert upkeep(memory, calls_a_day=9)["read"] == 30


def test_a_stale_fact_is_checked_against_later_messages(memory, ana):
    ana.record([said("I still work at Initech", at=ago(3))])
    upkeep(memory)
    ana.remember("Works at Initech", at=ago(40))
    ana.remember("Lives in Porto", at=ago(40))
    ana.remember("Allergic to shellfish", key="allergy", at=ago(900))

    def confirming(prompt):
        line = next(line for line in prompt[-1].text.splitlines() if "Works at" in line)
        return extracted({"quote": "I still work at Initech", "restates": int(line[0])})

    assert upkeep(memory, confirming)["revalidated"] == 2
    lines = ana.context("Where do I live and work, and what am I allergic to?").splitlines()
    assert [("unconfirmed" in line) for line in lines if "fact" in line] == [False, False, True]
    assert upkeep(memory)["revalidated"] == 0


def test_a_plan_expires(memory, ana):
    ana.record([said("I'm in Rome until 9 May", at="2024-05-01")])
    upkeep(memory, extracted({"quote": "I'm in Rome until 9 May", "expires": "2024-05-10"}))
    assert len(ana.facts(as_of="2024-05-09")) == 1
    assert ana.facts() == []


def edge(quote, subject, relation, object, **more):
    return {"quote": quote, "subject": subject, "relation": relation, "object": object, **more}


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
    upkeep(memory, extracted(relations=found))
    assert {(r.subject, r.confidence) for r in ana.relations()} == {("web", 1), ("mailer", 0.6)}
    assert ana.recall("how to restart billing")[0].text.startswith("Billing > Restarts\n")
    assert ana.threads() == []
    assert ana.ingest(docs).passages_added == 0

    (docs / "runbook.md").write_text(intro)
    assert [r.subject for r in ana.ingest(docs).retired] == ["mailer"]
    assert names(ana.impact("db")) == {"web"}
    assert len(ana.recall("mailer")) == 1


def test_old_repeats_get_one_summary(memory, ana, monkeypatch):
    monkeypatch.setattr(compression, "FROM_SIZE", 10)
    repeats = [
        "The nightly backup finished without errors",
        "Nightly backup finished without errors!",
    ]
    others = [
        "The nightly backup finished with errors",
        "The nightly backup 7 finished without errors",
    ]
    ids = ana.record(
        [said(text, at=f"2024-05-{n + 1:02}") for n, text in enumerate(repeats * 5 + others)]
    )
    assert upkeep(memory)["compressed"] == 10
    assert ana.work_queue().compress() == 0
    recalled = set(texts(ana.recall("backup")))
    (summary,) = recalled - set(others)
    assert len(recalled) == 3
    assert "10 times since 2024-05-01" in summary
    assert len(ana.transcript("default")) == 12
    assert ana.recall("What finished on 3 May 2024?")[0].id == ids[2]
    ana.forget(ids[0])
    assert summary not in texts(ana.recall("backup", limit=20))
    assert len(ana.recall("backup", limit=20)) == 11


@pytest.mark.parametrize(
    ("message", "quote", "text"),
    [
        ("Please remember this: I'm allergic to nuts.", "allergic to nuts", "Has a nut allergy"),
        ("I'm allergic to nuts, so check if this has any.", "allergic to nuts", "Allergic to nuts"),
        ("I'm allergic to nuts so what should I order?", "allergic to nuts", "Allergic to nuts"),
        ("I'm vegan and don't drink.", "I'm vegan", "Is vegan"),
        ("I'm 5'11\" and I live in Porto.", "I live in Porto", "Lives in Porto"),
        ("Ich wohne in Gent.", "Ich wohne in Gent", "Ich wohne in Gent"),
    ],
)
def test_what_the_user_did_state_is_stored(memory, ana, message, quote, text):
    ana.record([said(message)])
    upkeep(memory, extracted({"quote": quote, "text": text}))
    assert texts(ana.facts()) == [text]


@pytest.mark.parametrize(
    ("old", "new", "claim"),
    [
        ("Lives in Porto", "I live in Ghent", {"restates": 1}),
        ("Lives in Porto", "I like jazz", {"replaces": 1}),
        ("Lives in Ghent", "I used to live in Porto", {"text": "Lives in Porto", "key": "home"}),
        ("I take vitamin D", "I take vitamin A", {}),
        ("I take it before dinner", "I take it after dinner", {}),
        ("I write C++", "I write C#", {"restates": 1}),
    ],
)
def test_another_fact_neither_confirms_nor_ends_a_known_one(memory, ana, old, new, claim):
    known = ana.remember(old, key="home")
    ana.record([said(new)])
    upkeep(memory, extracted({"quote": new, **claim}))
    assert ana.facts()[0] == known
    assert texts(ana.facts()) == [old, new]


@pytest.mark.parametrize(
    ("text", "true"),
    [
        ("Neither billing nor web calls ledger.", []),
        ("It is not true that billing calls ledger.", []),
        ("billing calls auth, and web calls ledger.", ["web"]),
        ("billing, owned by Sam, calls ledger.", ["billing"]),
        ("ledger is called by the user-service.", ["user-service"]),
    ],
)
def test_only_the_edges_that_a_sentence_states_are_stored(memory, ana, text, true):
    ana.record([said(text)])
    pairs = [
        (name, "ledger")[::way] for name in ("billing", "web", "user-service") for way in (1, -1)
    ]
    upkeep(memory, extracted(relations=[edge(text, a, "CALLS", b) for a, b in pairs]))
    assert [relation.subject for relation in ana.relations()] == true
