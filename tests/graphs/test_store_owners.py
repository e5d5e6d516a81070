"""Whose a store's values are, and how they are restored, paged and shown."""

import pytest

from keepwell_agent.testing import call
from keepwell_graphs import KeepwellStore
from keepwell_memory import Memory
from support import Agent, Counting, on_disk, said

NOTES = ("notes", "ana")
KEY = "9f86d081884c7d659a2feaa0c55ad015"


@pytest.mark.parametrize("shape", ["{}/memories", "{}/memories/pets", "app/v1/{}", "{}"])
@pytest.mark.parametrize("known", [True, False], ids=["known", "new"])
def test_values_are_exported_and_erased_wherever_the_id_stands(memory, ana, store, shape, known):
    values = KeepwellStore(memory)
    hers, his = (tuple(shape.format(user).split("/")) for user in ("ana", "bo"))
    if known:
        ana.record([said("Hello")])
    values.put(hers, "pet", {"text": "Has a quokka"})
    values.put(his, "pet", {"text": "Has a wombat"})
    exported = str(list(ana.export()))
    assert "quokka" in exported
    assert "wombat" not in exported
    ana.erase()
    assert values.get(hers, "pet") is None
    assert on_disk(store, "quokka") == []
    assert values.get(his, "pet").value == {"text": "Has a wombat"}


def test_a_user_called_memories_gets_nobodys_values(memory, ana):
    ana.record([said("Hello")])
    KeepwellStore(memory).put(("ana", "memories"), "pet", {"text": "Has a quokka"})
    (agent := Agent(memory)).say("Who has a quokka?", user="memories")
    assert "Has a quokka" not in agent.prompt


@pytest.mark.parametrize("whole", [False, True], ids=["user", "store"])
@pytest.mark.parametrize("newer", ["export", "store"])
def test_restoring_over_a_key_leaves_one_value(memory, tmp_path, whole, newer):
    with Memory.open(tmp_path / "other") as other:
        for each in (memory, other) if newer == "export" else (other, memory):
            KeepwellStore(each).put(NOTES, "pet", {"text": "A cat" if each is other else "A dog"})
        source, target = (each if whole else each.user("ana") for each in (other, memory))
        target.restore(source.export())
    values = KeepwellStore(memory)
    assert [item.value for item in values.search(NOTES)] == [values.get(NOTES, "pet").value]
    assert len(memory.user("ana").recall("cat dog")) == 1
    values.put(NOTES, "pet", {"text": "A newt"})
    assert [item.value for item in values.search(NOTES)] == [{"text": "A newt"}]


@pytest.mark.parametrize(
    ("prefix", "query", "size"),
    [(NOTES, "a note about the garden", 10), (NOTES, "jardín", 7), (("notes",), "kitchen", 10)],
)
def test_the_pages_of_a_search_have_each_item_once(memory, prefix, query, size):
    values = KeepwellStore(memory)
    things = "garden kitchen bicycle invoice holiday dentist piano roof kitten server".split()
    deeds = "Plan Photograph Discuss Clean Check Insure Cancel Sketch Review Measure".split()
    for n in range(100):
        values.put(NOTES, str(n), {"text": f"{deeds[n // 10]} the {things[n % 10]}, note {n}"})
    pages = [values.search(prefix, query=query, limit=size, offset=n) for n in range(0, 100, size)]
    keys = [item.key for page in pages for item in page]
    assert len(set(keys)) == len(keys) == 100


def prompts_about(memory, subject):
    """All that a model is sent when it recalls a subject, searches for it and opens each hit."""
    reads = [call("read_memory", id=hit.id) for hit in memory.user("ana").recall(subject)]
    agent = Agent(memory, call("search_memory", query=subject), *reads)
    agent.say(f"What do you have on the {subject}?")
    assert "Nimbus" in agent.prompt
    return str(agent.model.prompts)


@pytest.mark.parametrize(
    "secret",
    [{"api_key": KEY}, {"auth": {"token": KEY}}, {"accounts": [{"password": KEY}]}],
    ids=["api_key", "nested", "listed"],
)
def test_a_values_credential_is_kept_and_reaches_no_prompt_or_embedder(store, secret):
    value = {"text": "The weather service is Nimbus", **secret}
    with Memory.open(store, embedder=(embedder := Counting())) as memory:
        KeepwellStore(memory).put(NOTES, "weather", value)
        assert KEY not in prompts_about(memory, "weather service")
        assert KEY not in str(embedder.embedded)
        assert KeepwellStore(memory).get(NOTES, "weather").value == value


@pytest.mark.parametrize("way", ["message", "fact", "document", "update"])
def test_a_credential_in_metadata_is_masked(store, way):
    text, metadata = "The weather service is Nimbus", {"api_key": KEY, "plan": "pro"}
    with Memory.open(store, embedder=(embedder := Counting())) as memory:
        ana = memory.user("ana")
        {
            "message": lambda: ana.record([said(text, metadata=metadata)]),
            "fact": lambda: ana.remember(text, metadata=metadata),
            "document": lambda: ana.add_document(text, id="d", metadata=metadata),
            "update": lambda: ana.update(ana.remember(text).id, metadata=metadata),
        }[way]()
        [hit] = ana.recall("weather service")
        assert KEY not in prompts_about(memory, "weather service") + str(embedder.embedded)
        assert hit.metadata == {"api_key": "[credential removed]", "plan": "pro"}
        assert on_disk(store, KEY) == []


def test_a_value_from_before_its_user_was_known_becomes_theirs(memory, ana):
    KeepwellStore(memory).put(("ana", "memories"), "pet", {"text": "Has a spaniel"})
    ana.record([said("Hello")])
    assert ana.recall("dog")[0].text == "Has a spaniel"


def test_exporting_everyone_hides_no_value_from_erasing(memory):
    values = KeepwellStore(memory)
    values.put(("bob", "memories"), "a", {"text": "Bob's"})
    values.put(("memories", "carl"), "a", {"text": "Carl's"})
    for name in memory.users():
        list(memory.user(name).export())
    memory.user("carl").erase()
    assert [item.value["text"] for item in values.search(())] == ["Bob's"]
