import json

import pytest

from keepwell_memory import LimitError, Memory
from support import on_disk, said, texts

pytestmark = pytest.mark.conformance

SECRET = "My diagnosis is lupus"


def everything(user):
    return json.dumps(list(user.export()))


def test_a_fact_goes_with_its_sources_and_echoes_and_no_more(ana, store):
    ana.record(
        [said(SECRET, id="m1"), said("Sorry to hear of the lupus.", "assistant")], thread="a"
    )
    fact = ana.remember("Has lupus", sources=["m1"])
    saw = {"recalled": [fact.id], "thread": "b"}
    ana.record(
        [
            said("Where shall I go in June?", thread="b", id="m2"),
            said("With your lupus, somewhere shady.", "assistant", **saw),
            said("Trains to Oslo leave hourly.", "assistant", **saw),
            said("Your diagnosis is lupus.", "assistant", thread="imported"),
        ]
    )
    ana.remember("Travels in June", sources=["m1", "m2"])
    ana.remember("Sunlight worsens lupus", finding=True)
    with Memory.open(store) as other:
        assert SECRET in texts(other.user("ana").recall("diagnosis"))
        receipt = ana.forget(fact.id)
        assert on_disk(store, "lupus") == []
        assert set(texts(other.user("ana").recall("lupus"))) == {
            "Where shall I go in June?",
            "Trains to Oslo leave hourly.",
            "Travels in June",
        }
    assert [fact.sources for fact in ana.facts()] == [("m2",)]
    assert (len(receipt.gone["message"]), len(receipt.gone["fact"])) == (4, 2)
    assert receipt.pending == ["a", "b", "imported"]
    assert "lupus" not in repr(receipt)


def test_a_reply_that_shares_only_the_users_other_words_stays(ana):
    ana.record([said("My locker code is 4471", id="m1")])
    saw = {"recalled": ["m1"], "thread": "b"}
    ana.record(
        [
            said("Where is the locker room?", thread="b"),
            said("The locker room is upstairs", "assistant", **saw),
        ]
    )
    ana.record([said("It's 4471.", "assistant", **saw)])
    ana.forget("m1")
    assert texts(ana.transcript("b")) == [
        "Where is the locker room?",
        "The locker room is upstairs",
    ]


def test_earlier_versions_go_and_later_ones_stay(ana):
    ana.record([said("I live in Porto", id="m1")])
    ana.remember("Lives in Porto", key="home", at="2024-01-01", sources=["m1"])
    ghent = ana.remember("Lives in Ghent", key="home", at="2024-06-01")
    ana.remember("Lives in Turin", key="home", at="2024-09-01")
    last = ana.revise(ana.revise(ana.remember("PIN is 1111").id, "PIN is 2222").id, "PIN is 3333")
    ana.forget(ghent.id, last.id)
    assert [row["text"] for row in ana.export()] == ["Lives in Turin"]


def test_edges_and_unused_entities_go(ana, store):
    ana.record([said("Vesna treats Ana", id="m1")])
    ana.relate("Vesna", "TREATS", "Ana", sources=["m1"])
    ana.describe("Vesna", aliases=["Dr Kovac"])
    ana.relate("Ana", "WORKS_AT", "Initech")
    ana.forget("m1")
    assert set(ana.graph()) == {"Ana", "Initech"}
    assert on_disk(store, "Vesna") == on_disk(store, "Kovac") == []
    ana.forget(ana.relations()[0].id)
    assert list(ana.export()) == []


def test_a_forgotten_id_is_not_recorded_again_and_a_twin_keeps_its_vector(ana, store):
    ana.record([said(SECRET, id="m1"), said(SECRET, id="m2", thread="other")])
    ana.forget("m1")
    ana.record([said(SECRET, id="m1")])
    with Memory.open(store) as fresh:
        assert [hit.id for hit in fresh.user("ana").recall("lupus")] == ["m2"]
    with pytest.raises(LookupError):
        ana.forget("m1")


def test_a_dry_run_and_another_user_change_nothing(memory, ana):
    ana.record([said(SECRET, id="m1")])
    before = everything(ana)
    assert ana.forget("m1", dry_run=True).ids == ["m1"]
    for other in ("anna", "a_a", "ANA", "ana/x"):
        with pytest.raises(LookupError):
            memory.user(other).forget("m1")
        memory.user(other).erase()
    assert everything(ana) == before


def test_erase_leaves_nothing_and_others_whole(memory, store):
    eve, bo = memory.user("eve@example.org"), memory.user("bo")
    bo.record([said("Bo's note")])
    eve.record(history := [said(f"lupus note {n % 7}", id=str(n)) for n in range(1200)])
    eve.relate("Vesna", "TREATS", "lupus")
    with Memory.open(store) as other:
        assert other.user(eve.id).recall("lupus")
        assert len(eve.erase().gone["message"]) == 1200
        assert other.user(eve.id).recall("lupus") == other.user(eve.id).relations() == []
    assert on_disk(store, "lupus") == []
    assert (memory.users(), texts(bo.recall("note"))) == (["bo"], ["Bo's note"])
    eve.record(history[:1])
    assert texts(eve.recall("note")) == ["lupus note 0"]


def test_a_full_memory_says_so_and_can_be_thinned(store):
    with Memory.open(store, max_items=3) as memory:
        ana = memory.user("ana")
        ana.record([said("a", id="a"), said("b")])
        fact = ana.remember("c")
        with pytest.raises(LimitError, match="full at 3 items"):
            ana.record([said("d")])
        ana.retract(fact.id)
        ana.forget("a")
        ana.record([said("d")])
        assert texts(ana.transcript("default")) == ["b", "d"]


LONG = (
    "After months of tiredness, rashes, aching wrists and three wasted appointments in Ghent, "
    "the rheumatologist finally confirmed lupus following several expensive blood panels"
)


@pytest.mark.parametrize(
    ("secret", "question", "reply", "goes"),
    [
        (SECRET, "Is lupus hereditary?", "Since you have lupus, ask a doctor.", True),
        (SECRET, "Is lupus hereditary?", "Lupus can run in families.", False),
        (LONG, "Any holiday tips?", "With lupus, avoid the midday sun.", True),
        ("I'm pregnant", "Any holiday tips?", "Don't dive while pregnant.", True),
        ("I work at Initech", "Explain leaves", "Photosynthesis works by capturing light.", False),
        ("我有糖尿病", "吃什么好？", "糖尿病患者应该少吃甜食。", True),
    ],
)
def test_a_later_reply_goes_only_if_it_repeats(ana, secret, question, reply, goes):
    ana.record([said(secret, id="m1"), said(question), said(reply, "assistant")])
    ana.forget("m1")
    assert texts(ana.transcript("default")) == [question, *[reply] * (not goes)]


def test_neither_a_revision_nor_an_import_keeps_it(memory, ana):
    for user in (ana, bo := memory.user("bo")):
        user.record([said(SECRET, id="m1")])
        user.revise(user.remember("Has lupus", sources=["m1"]).id, "Has systemic lupus")
    ana.forget("m1")
    ana.restore(bo.export())
    assert list(ana.export()) == []
