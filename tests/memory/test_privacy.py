import json

import pytest

from keepwell_memory import Memory, StoreError
from support import names, on_disk, said, texts

pytestmark = pytest.mark.conformance

WORDS = ("shellfish", "diet_rule", "healthcare", "urgent", "Vesna", "clinic-thread", "eve@")


def fill(user):
    user.record([said("No shellfish", id="m1", thread="clinic-thread", name="Vesna")])
    about = {"key": "diet_rule", "category": "healthcare", "tags": ["urgent"], "sources": ["m1"]}
    user.remember("Avoids shellfish", **about, at="2024-01-01T10:00+02:00")
    user.revise(user.facts()[0].id, "Allergic to shellfish \ud800")
    user.retract(user.relate("Vesna", "CALLS", "clinic", at="2024-01-01").id)
    user.relate("app", "CALLS", "surgery")
    user.merge("surgery", "clinic")


def snapshot(store):
    with Memory.open(store, key="correct horse") as memory:
        return list(memory.export())


def test_a_key_encrypts_all_content(store):
    with Memory.open(store, key="correct horse") as memory:
        fill(memory.user("eve@example.org"))
        assert not any(on_disk(store, word) for word in WORDS)
    before = snapshot(store)
    for key, cause in (None, "is encrypted"), ("wrong", "key is wrong"):
        with pytest.raises(StoreError, match=cause):
            Memory.open(store, key=key)
    assert snapshot(store) == before
    with Memory.open(store, key="correct horse") as memory:
        assert "No shellfish" in texts(memory.user("eve@example.org").recall("seafood"))


def test_a_key_can_be_added_and_changed(memory, store):
    fill(eve := memory.user("eve@example.org"))
    exported = list(eve.export())
    with pytest.raises(StoreError, match="rekey"):
        Memory.open(store, key="one")
    Memory.rekey(store, "one")
    assert not any(on_disk(store, word) for word in WORDS)
    with pytest.raises(StoreError, match="key has changed"):
        eve.record([said("in the clear")])
    Memory.rekey(store, "two", old_key="one")
    with pytest.raises(StoreError, match="wrong"):
        Memory.open(store, key="one")
    with Memory.open(store, key="two") as opened:
        assert list(opened.user(eve.id).export()) == exported
        assert opened.user(eve.id).recall("seafood")


def test_an_export_restores_to_the_same_bytes(memory, ana):
    fill(ana)
    lines = [json.dumps(row) for row in ana.export()]
    bo = memory.user("bo")
    assert bo.restore(map(json.loads, lines)) == len(lines)
    assert bo.restore(map(json.loads, lines)) == 0
    assert [json.dumps(row) for row in bo.export()] == lines
    assert names(bo.impact("surgery")) == {"app"}


def test_an_export_joins_what_a_user_has(memory, ana):
    fill(ana)
    bo = memory.user("bo")
    bo.remember("Eats anything", key="diet_rule", at="2023-01-01")
    bo.relate("APP", "CALLS", "Surgery")
    bo.restore(ana.export())
    assert bo.restore(ana.export()) == 0
    assert [f.text[:8] for f in bo.facts()] == ["Allergic"]
    assert len(bo.relations()) == 1


@pytest.mark.parametrize(
    "damage", [{"at": "2024-01-01T00:00"}, {"text": 5}, {"format": 5}, {"kind": "x"}]
)
def test_a_bad_row_is_named_and_nothing_is_restored(memory, ana, damage):
    ana.record([said("one"), said("two")])
    first, second = ana.export()
    with pytest.raises(ValueError, match="Row 2"):
        memory.user("bo").restore([first, second | damage])
    assert memory.users() == ["ana"]
