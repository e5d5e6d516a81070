"""`impact` and `walk` against a plain replay of the history."""

from datetime import UTC, datetime, timedelta
from itertools import count

import networkx as nx
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keepwell_memory.views.traversal import DEPENDENCIES
from support import names

NODES = st.sampled_from("abcdef")
VERBS = st.sampled_from(["CALLS", "CONSUMES", "PUBLISHES_TO", "READS_FROM", "LIKES"])
EVENTS = st.lists(st.tuples(NODES, VERBS, NODES) | st.integers(0, 20), min_size=5, max_size=30)
users = count()


def day(n):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(n)


def play(user, events):
    """One event a day: an edge is added, or the nth live one retired. Gives each day's edges."""
    live, days = {}, []
    for n, event in enumerate(events):
        if isinstance(event, tuple):
            edge = user.relate(*event, at=day(n))
            assert live.setdefault(event, edge.id) == edge.id
        elif live:
            user.retract(live.pop(list(live)[event % len(live)]), at=day(n))
        days.append(set(live))
    return days


def affected_by(start, edges):
    broken = {start}
    while True:
        starved = {o for s, verb, o in edges if verb == "PUBLISHES_TO" and s in broken}
        more = {s for s, verb, o in edges if verb in DEPENDENCIES and o in broken}
        more |= {s for s, verb, o in edges if verb == "CONSUMES" and o in starved}
        if more <= broken:
            return broken - {start}
        broken |= more


def assert_proven(start, reached, edges):
    for step in reached:
        at = start
        for edge in step.path:
            assert (edge.subject, edge.relation, edge.object) in edges
            assert at in (edge.subject, edge.object)
            at = edge.object if at == edge.subject else edge.subject
        assert at == step.name


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(EVENTS, st.data())
def test_reads_at_any_date_match_a_replay(memory, events, data):
    user = memory.user(f"u{next(users)}")
    days = play(user, events)
    for start in user.graph():
        n = data.draw(st.integers(0, len(days) - 1))
        edges, depth = days[n], data.draw(st.sampled_from([0, 1, 2, None]))
        impact = user.impact(start, as_of=day(n))
        assert sorted(step.name for step in impact) == sorted(affected_by(start, edges))
        assert_proven(start, impact, edges)

        plain = nx.DiGraph([(start, start), *((s, o) for s, _, o in edges)])
        sides = {"out": plain, "in": plain.reverse(), "both": plain.to_undirected()}
        for direction, graph in sides.items():
            walk = user.walk(start, direction=direction, depth=depth, as_of=day(n))
            distances = nx.single_source_shortest_path_length(graph, start, depth)
            assert {start: 0, **{step.name: len(step.path) for step in walk}} == distances
            assert_proven(start, walk, edges)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(NODES, VERBS, NODES, st.sampled_from("xyz")), min_size=3, max_size=20))
def test_a_graph_spread_over_scopes_reads_as_one(memory, edges):
    run = next(users)
    for *edge, scope in edges:
        memory.user(f"{scope}{run}").relate(*edge)
    user = memory.sharing([f"x{run}", f"y{run}"]).user(f"z{run}")
    for start in user.graph():
        assert names(user.impact(start)) == affected_by(start, [edge[:3] for edge in edges])
