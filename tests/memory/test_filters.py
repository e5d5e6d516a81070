import pytest

from keepwell_memory import InvalidInputError, Memory
from support import Agent, extracted, on_disk, said, texts, upkeep

pytestmark = pytest.mark.conformance


@pytest.fixture
def tickets(ana):
    fields = [{"n": n, "team": {"name": "ab"[n % 2]}, "due": f"2026-01-0{n + 1}"} for n in range(5)]
    ana.record(
        said(f"Ticket {n}", id=str(n), thread=f"t{n}", at=f"2025-03-0{n + 1}", metadata=each)
        for n, each in enumerate(fields)
    )
    ana.record([said("No fields", "assistant", id="x", at="2025-04-01")])
    return ana


@pytest.mark.parametrize(
    ("only", "ids"),
    [
        ({"where": {"n": 2}}, "2"),
        ({"where": {"n": {"$gte": 1, "$lt": 3}}}, "12"),
        ({"where": {"n": {"$ne": 1}, "team": {"name": "b"}}}, "3"),
        ({"where": {"n": {"$in": [0, 4, None]}}}, "04x"),
        ({"where": {"due": {"$gt": "2026-01-03"}}}, "34"),
        ({"where": {"due": {"$gte": "2026"}}}, "01234"),
        ({"where": {"due": {"$gte": "2025", "$lt": "2026"}}}, ""),
        ({"where": {"due": {"$lt": "2027"}}}, "01234"),
        ({"where": {"n": {"$gte": "3"}}}, "34"),
        ({"where": {"unknown": 1}}, ""),
        ({"since": "2025-03-02", "until": "2025-03-04"}, "12"),
        ({"thread": "t3"}, "3"),
        ({"roles": ["assistant"]}, "x"),
    ],
)
def test_a_filter_keeps_exactly_what_passes(tickets, only, ids):
    assert sorted(hit.id for hit in tickets.recall("ticket", **only)) == list(ids)


def test_a_filter_comes_before_ranking(ana):
    ana.record(said(f"The printer jams, case {n}") for n in range(200))
    ana.record([said("Lunch was good", metadata={"rare": True}, source="https://example.org/a")])
    [hit] = ana.recall("printer jams", where={"rare": True})
    assert hit.metadata == {"rare": True}
    assert hit.source == "https://example.org/a"


def test_an_update_merges_and_is_seen_by_the_next_filter(tickets):
    assert tickets.recall("ticket", where={"status": "solved"}) == []
    tickets.update("1", metadata={"status": "solved"})
    [hit] = tickets.recall("ticket", where={"status": "solved"})
    assert hit.metadata["n"] == 1


def test_a_value_matches_a_list_that_has_it(ana):
    ana.record([said("It crashes", metadata={"labels": ["bug", "ui"]}), said("It is fine")])
    assert texts(ana.recall("it", where={"labels": "bug"})) == ["It crashes"]
    assert texts(ana.recall("it", where={"labels": {"$in": ["ui", "x"]}})) == ["It crashes"]
    assert texts(ana.recall("it", where={"labels": {"$ne": "bug"}})) == ["It is fine"]


@pytest.mark.parametrize(("where", "named"), [({"n": {"gt": 2}}, "gt"), ({"OR": [{"n": 1}]}, "OR")])
def test_an_operator_of_another_library_is_named(ana, where, named):
    with pytest.raises(InvalidInputError, match=f"has {named}"):
        ana.recall("x", where=where)


@pytest.mark.parametrize("where", [{"n": {"$regex": "a"}}, {"n": {"$in": 3}}, {"n": {"$gt": []}}])
def test_a_bad_filter_is_named(ana, where):
    with pytest.raises(InvalidInputError, match="filter on 'n'"):
        ana.recall("x", where=where)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"priority": 1}, "unknown field 'priority'"),
        ({"metadata": {"a": {1}}}, "isn't JSON"),
        ({"metadata": {"a": "x" * 16_000}}, "limit is 16,000"),
    ],
)
def test_nothing_is_dropped_in_silence(ana, fields, error):
    with pytest.raises(InvalidInputError, match=error):
        ana.record([said("Hello", **fields)])


def test_metadata_is_sealed_exported_and_forgotten(store):
    with Memory.open(store, key="k") as memory:
        ana, bo = memory.user("ana"), memory.user("bo")
        [id] = ana.record([said("Hello", metadata={"clinic": "Rosenhof"}, tags=["visit"])])
        assert on_disk(store, "Rosenhof") == []
        bo.restore(ana.export())
        assert texts(bo.recall("hi", where={"clinic": "Rosenhof"}, tags=["visit"])) == ["Hello"]
        ana.forget(id)
        assert "Rosenhof" not in str(list(ana.export()))


def test_a_runs_metadata_and_where_keep_projects_apart(memory, ana):
    agent = Agent(memory)
    for project, day in (("atlas", "Monday"), ("borealis", "Friday")):
        agent.say(f"Our deadline is {day}", thread=project, metadata={"project": project})
    upkeep(memory, extracted({"quote": "deadline is Friday", "standing": "other limit"}))
    ana.remember("Allergic to sesame", importance=0.9)
    agent.say("When is our deadline?", where={"project": "atlas"})
    assert "Monday" in agent.prompt
    assert "sesame" in agent.prompt
    assert "deadline is Friday" not in agent.prompt


def test_facts_and_transcripts_can_be_paged(ana):
    ana.record(map(said, "abcd"))
    facts = [ana.remember(f"Fact {n}") for n in range(4)]
    assert texts(ana.transcript("default", limit=2, offset=1)) == ["b", "c"]
    assert ana.facts(offset=3) == facts[3:]
