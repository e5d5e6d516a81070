"""Every field of every record type that can hold words is screened, searched and forgotten."""

from dataclasses import dataclass, is_dataclass, replace
from datetime import UTC, datetime
from typing import get_args, get_origin, get_type_hints

import pytest

from keepwell_memory import Checklist, Memory
from keepwell_memory.records import (
    Digest,
    Ending,
    Entity,
    Fact,
    Item,
    KeyedValue,
    Message,
    Passage,
    Relation,
    Shown,
    Title,
    words,
)
from keepwell_memory.records.words import Holds
from support import stored_bytes

MARKER = "zanzibarite"
AT = datetime(2025, 3, 1, tzinfo=UTC)
STATED = {"since": AT, "stated": (AT,), "standalone": True}
SAMPLES = [
    Message(text="The bus was late.", at=AT, thread="other", role="user"),
    Passage(text="Water the ferns.", at=AT, document="notes"),
    KeyedValue(text="Dark mode", at=AT, namespace=("ana", "settings"), key="theme"),
    Digest(text="They spoke of buses.", at=AT, thread="other"),
    Title(text="Buses", thread="other"),
    Fact(text="Likes ferns", value="ferns", **STATED),
    Relation(subject="web", relation="CALLS", object="db", origins={"app": 1.0}, **STATED),
    Entity(name="web"),
    Shown(thread="other", ids=()),
]
THE_APPS_OWN = (Holds.METADATA, Holds.AS_IS)


def marked(record, name):
    """The record with the marker in one field, in whatever shape that field has."""
    hint = get_type_hints(type(record))[name]
    if name == "topic":
        return replace(record, topic=MARKER, topic_from="model")
    if name == "endings":
        value = (Ending(at=AT, quotes={"m": MARKER}),)
    elif name == "statements":
        value = (replace(record, quotes={"m": MARKER}), record)
    elif name == "namespace":
        value = ("ana", MARKER)
    elif get_origin(hint) is tuple:
        value = (MARKER,)
    elif getattr(record, name) == {}:
        value = {"note": MARKER}
    else:
        value = MARKER
    return replace(record, **{name: value})


def fields(*, besides=()):
    return [
        pytest.param(marked(record, name), id=f"{type(record).__name__}.{name}")
        for record in SAMPLES
        for name, holds in words.declared(record).items()
        if holds not in besides
    ]


def put(user, record):
    """As a new feature would, that has given no thought to the screen."""
    ends = {getattr(record, end, None) for end in ("subject", "object", "same_as")} - {None}
    with user._store.write() as transaction:
        transaction.put([record, *(Entity(name=name) for name in ends)])


def is_stored(folder):
    return any(MARKER.encode() in data for data in stored_bytes(folder).values())


def test_every_record_type_has_a_sample():
    assert {type(record) for record in SAMPLES} == set(filter(is_dataclass, get_args(Item)))


def test_a_field_that_is_not_declared_is_an_error():
    @dataclass(frozen=True, kw_only=True)
    class Noted(Title):
        note: str | None = None

    with pytest.raises(TypeError, match=r"Noted\.note"):
        words.declared(Noted(text="Buses", thread="other"))


@pytest.mark.parametrize("record", fields(besides=THE_APPS_OWN))
def test_a_field_is_screened(tmp_path, record):
    with Memory.open(tmp_path, screen=lambda text: None if MARKER in text else text) as memory:
        try:
            put(memory.user("ana"), record)
        except ValueError as error:
            if "doesn't store such a text" not in str(error):
                raise
    assert not is_stored(tmp_path)


@pytest.mark.parametrize("record", fields())
def test_a_field_is_searched_and_forgotten(tmp_path, record):
    with Memory.open(tmp_path) as memory:
        user = memory.user("ana")
        user.record([{"role": "user", "content": "Any news?", "thread": "other"}])
        user.record([{"id": "secret", "role": "user", "content": f"My code word is {MARKER}."}])
        put(user, record)
        result = Checklist.of(user, ["secret"])
        listed = {step.id for step in result.steps}
        if not isinstance(record, Digest):  # It goes unlisted, as upkeep writes it anew.
            assert listed - {"secret"}
        while isinstance(result, Checklist):
            result = result.with_ticks(step.id for step in result.steps).confirm(user)
        assert MARKER not in str(list(user.export()))
    assert not is_stored(tmp_path)


def test_an_apps_key_lets_no_other_field_past_the_screen(tmp_path):
    with Memory.open(tmp_path, screen=lambda text: None if MARKER in text else text) as memory:
        user = memory.user("ana")
        assert user.remember(MARKER, key=MARKER) is None
        fact = user.remember("Likes ferns", key=MARKER, category=MARKER)
        assert (fact.key, fact.category) == (MARKER, None)
