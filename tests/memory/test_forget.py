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
    assert len(receipt.gone["message"]) == 4
    assert len(receipt.gone["fact"]) == 2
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
    assert memory.users() == ["bo"]
    assert texts(bo.recall("note")) == ["Bo's note"]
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
    ("secret", "question", "reply", "fate"),
    [
        (SECRET, "Any holiday tips?", "Given your lupus, find shade.", "cut"),
        ("I'm pregnant", "Any holiday tips?", "Don't dive while pregnant.", "cut"),
        ("I lost my job today", "Cheap meals?", "Since you lost your job, try lentils.", "cut"),
        ("我有糖尿病", "吃什么好？", "糖尿病患者应该少吃甜食。", "cut"),
        (SECRET, "Is lupus hereditary?", "Since you have lupus, ask a doctor.", "suspect"),
        (SECRET, "Any holiday tips?", "With your autoimmune illness, find shade.", "suspect"),
        (LONG, "Any holiday tips?", "With lupus, avoid the midday sun.", "suspect"),
        (SECRET, "Is lupus hereditary?", "Lupus can run in families.", "stays"),
        ("I work at Initech", "Explain leaves", "Photosynthesis works by light.", "stays"),
        ("I had a miscarriage in March", "Tomatoes?", "Sow indoors in March.", "stays"),
        ("Ich bin pleite und schäme mich", "Reis?", "Kochen und ruhen lassen.", "stays"),
    ],
)
def test_a_later_reply_loses_only_a_sentence_that_plainly_repeats(
    ana, secret, question, reply, fate
):
    whole = f"Good question!\n{reply}  Anything else?"
    ana.record([said(secret, id="m1"), said(question), said(whole, "assistant", id="r")])
    receipt = ana.forget("m1")
    left = "Good question!\n[forgotten]  Anything else?" if fate == "cut" else whole
    assert texts(ana.transcript("default")) == [question, left]
    assert receipt.edited == ["r"] * (fate == "cut")
    assert fate != "suspect" or "r" in receipt.suspects


def test_a_message_takes_its_turn_and_nothing_before_it(ana):
    before = [said("Plan my week"), said("Next steps\nWe sell the house.", "assistant")]
    turn = [
        said("Here is my divorce letter.\nNext steps\nWe sell the house.", id="m1"),
        said("Letter saved", "tool", id="t1"),
        said("I'm sorry that it has come to this.", "assistant", id="r1"),
    ]
    after = [said("Fix my bike"), said("Next steps\nOil the chain.", "assistant")]
    ana.record(before + turn + after)
    assert ana.forget("m1").ids == ["m1", "t1", "r1"]
    assert texts(ana.transcript("default")) == [m["content"] for m in before + after]


def test_lines_that_any_program_has_stay(ana):
    code = "```python\nfrom flask import Flask\napp = Flask(__name__)\n```"
    ana.record([said(f"Why does this fail?\n{code}", id="m1"), said("And a test?")])
    ana.record([said(f"Like this:\n{code}", "assistant")])
    assert ana.forget("m1").edited == []


def test_a_cut_reply_is_embedded_again_and_keeps_its_place(ana, store):
    at = {"at": "2024-01-01"}
    reply = said("Given your lupus, find shade. Lisbon has trams.", "assistant", id="r", **at)
    history = [said(SECRET, id="m1", **at), said("Tips?", **at), reply, said("Thanks", **at)]
    ana.record(history)
    ana.forget("m1")
    ana.record([history[0], reply])
    with Memory.open(store) as fresh:
        for user in (ana, fresh.user("ana")):
            left = ["Tips?", "[forgotten] Lisbon has trams.", "Thanks"]
            assert texts(user.transcript("default")) == left
            assert user.recall("Which streetcars did you mention?")[0].id == "r"
    assert on_disk(store, "lupus") == []


def test_a_fact_takes_its_sentence_and_no_other_fact(ana, store):
    ana.record([said("I'm allergic to penicillin. Also my ex still has my bike.", id="m1")])
    ana.record([said("Penicillin is noted. Ask your ex for the bike.", "assistant")])
    allergy = ana.remember("Penicillin allergy", sources=["m1"], quote="allergic to penicillin")
    corrected = ana.revise(allergy.id, "Severe penicillin allergy")
    ex = ana.remember("Their ex has their bike", sources=["m1"], quote="my ex still has my bike")
    assert ana.forget(ex.id).ids == [ex.id]
    assert texts(ana.transcript("default")) == [
        "I'm allergic to penicillin. [forgotten]",
        "Penicillin is noted. [forgotten]",
    ]
    assert ana.facts() == [corrected]
    assert on_disk(store, "bike") == []


def test_a_fact_with_no_quote_takes_its_message_and_still_no_other_fact(ana):
    ana.record([said("I'm vegan and my ex has my bike", id="m1")])
    ana.remember("Is vegan", sources=["m1"])
    ex = ana.remember("Lost a bicycle in a break-up", sources=["m1"])
    assert ana.forget(ex.id).gone == {"fact": [ex.id], "message": ["m1"]}
    assert texts(ana.facts()) == ["Is vegan"]


def test_the_question_that_it_answered_is_a_suspect(ana):
    ana.record([said("Were you ever in prison?", "assistant", id="q"), said("yes", id="m1")])
    assert ana.forget("m1").suspects == ["q"]


def test_keep_spares_and_a_confirmation_takes_nothing_unlisted(ana):
    ana.record([said("Hello", id="m0"), said(SECRET, id="m1"), said("Oh no.", "ai", id="r1")])
    listed = ana.forget("m1", dry_run=True)
    ana.record([said("I'm so sorry.", "assistant", id="late")])
    receipt = ana.forget("m1", keep=["r1"], confirmed=listed)
    assert receipt.ids == ["m1"]
    assert receipt.suspects[0] == "late"
    assert ana.forget("m0").ids == ["m0"]


def test_a_thread_goes_with_what_rests_on_it_alone(ana, store):
    ana.record(
        [said(SECRET, id="m1"), said("Oh no.", "assistant"), said("Tea", id="m2")], thread="a"
    )
    ana.record([said("I like tea", id="m3")], thread="b")
    ana.remember("Has lupus", sources=["m1"])
    ana.remember("Likes tea", sources=["m2", "m3"])
    assert ana.forget_thread("a").pending == ["a"]
    assert ana.threads() == ["b"]
    assert texts(ana.facts()) == ["Likes tea"]
    assert on_disk(store, "lupus") == []
    with pytest.raises(LookupError, match="thread"):
        ana.forget_thread("a")


def test_what_a_threads_handle_showed_is_followed(ana):
    fact, thread = ana.remember(SECRET), ana.thread("t")
    assert SECRET in thread.context("What is my diagnosis?")
    thread.record([said("Tips?"), said("Given your lupus, find shade. Enjoy!", "assistant")])
    assert ana.forget(fact.id).pending == ["t"]
    assert texts(thread.transcript()) == ["Tips?", "[forgotten] Enjoy!"]


def test_neither_a_revision_nor_an_import_keeps_it(memory, ana):
    for user in (ana, bo := memory.user("bo")):
        user.record([said(SECRET, id="m1")])
        user.revise(user.remember("Has lupus", sources=["m1"]).id, "Has systemic lupus")
    ana.forget("m1")
    ana.restore(bo.export())
    assert list(ana.export()) == []
