"""A conversation's digest is searched, listed and forgotten like the rest."""

import json

import pytest

from keepwell_agent.testing import call
from support import Agent, extracted, on_disk, said, upkeep

pytestmark = pytest.mark.conformance

TOAST = "Drafted a toast for her mother Bernie. The ending is still to write."


def digested(*digests):
    titles = [{"conversation": n, "title": "Talk", "digest": d} for n, d in enumerate(digests, 1)]
    return extracted(titles=titles)


@pytest.fixture
def ids(memory, ana):
    talks = {
        "march": ("2026-03-02", "got an abscess"),
        "toast": ("2026-09-08", "help with mum's speech"),
    }
    ids = ana.record(said(text, at=at, thread=name) for name, (at, text) in talks.items())
    upkeep(memory, digested("A dental infection, and drinks without alcohol.", TOAST))
    return ids


def test_it_is_listed_and_searched(ana, ids):
    assert [each.digest[:7] for each in ana.conversations()] == ["Drafted", "A denta"]
    assert (hit := ana.recall("Bernie's toast")[0]).role == "digest"
    assert hit.thread == "toast"
    assert ana.threads() == ["march", "toast"]
    for question, words in [
        ("where did we leave off?", "Bernie"),
        ("summarise my March", "dental"),
    ]:
        assert words in ana.context(question, as_of="2026-09-11")


def test_the_model_lists_conversations_and_opens_one(memory, ids):
    listing = call("list_conversations", since="2026-09-08", until="2026-09-08")
    agent = Agent(memory, listing, call("read_memory", id="toast"))
    agent.say("can we go on from Tuesday?")
    listed, opened = (m.text for m in agent.model.prompts[-1] if m.type == "tool")
    assert listed == f'- Tuesday 2026-09-08 00:00, "Talk": "{TOAST}" [id "toast"]'
    assert "mum's speech" in opened


def test_it_grows_with_its_conversation(memory, ana, ids):
    ana.record([said("end on the dahlias", thread="toast")])
    [prompt] = upkeep(memory, digested("The toast is finished."))["prompts"]
    assert TOAST in prompt[-1].text
    assert "mum's speech" not in prompt[-1].text
    assert ana.conversations()[0].digest == "The toast is finished."
    assert "Bernie" not in str(list(ana.export()))


def test_it_goes_with_a_source_and_is_written_anew_from_the_rest(memory, store, ana, ids):
    ana.record([said("and a mocktail idea?", thread="march")])
    upkeep(memory)
    earlier, agent = json.loads(json.dumps(list(ana.export()))), Agent(memory)
    agent.say("any dental infection?", thread="other", remember=False)
    assert "without alcohol" in agent.prompt
    assert "other" in ana.forget(ids[0]).pending
    ana.restore(earlier)
    assert on_disk(store, "without alcohol") == []
    [prompt] = upkeep(memory, digested("Asked for a mocktail."))["prompts"]
    assert "abscess" not in str(prompt)
    assert ana.conversations()[0].digest == "Asked for a mocktail."
    ana.forget_thread("march")
    assert "mocktail" not in str(list(ana.export()))
    assert upkeep(memory)["prompts"] == []


def test_one_that_drew_on_another_conversation_goes_too(memory, ana, ids):
    ana.record([said("what can I chew?", thread="food")])
    upkeep(memory, digested("Soft food, because of her abscess."))
    ana.forget(ids[0])
    assert "abscess" not in str(list(ana.export()))
    assert TOAST in [each.digest for each in ana.conversations()]


def test_an_edit_withdraws_it(memory, ana, ids):
    ana.record([said("help with dad's speech", id=ids[1], thread="toast")])
    assert "Bernie" not in ana.context("Bernie's toast")
    upkeep(memory, then=digested("A speech for her father."))
    assert ana.conversations()[0].digest == "A speech for her father."


def test_a_filter_shows_it_only_with_all_of_its_conversation(memory, ana):
    levels = {"open": ["public", "public"], "mixed": ["public", "private"]}
    ana.record(
        said(f"{name} {n}", thread=name, metadata={"level": level})
        for name in levels
        for n, level in enumerate(levels[name])
    )
    upkeep(memory, digested("A harmless plan.", "A secret plan."))
    for where in ({"level": "public"}, {"level": {"$ne": "private"}}):
        shown = ana.context("what was the plan?", where=where)
        assert "harmless" in shown
        assert "secret" not in shown


def test_the_users_name_in_every_fact_makes_no_suspect_and_takes_no_digest(memory, ana):
    ana.remember("The user's name is Siobhan", key="name")
    hobbies = [ana.remember(f"Siobhan owns {n} kites", topic="Kites").id for n in range(30)]
    ana.record([said("any tips on sourdough?", thread="bread")])
    upkeep(memory, digested("Siobhan asked how to bake sourdough."))
    receipt = ana.forget(ana.remember("Siobhan takes sertraline").id)
    assert not any("words" in receipt.reasons.get(id, "") for id in hobbies)
    assert "sourdough" in ana.conversations()[0].digest
