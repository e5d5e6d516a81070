"""What an entity needs, what has changed, who owns what, and edges that a user disputes."""

import json
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from command import keepwell
from keepwell_agent.testing import call
from keepwell_memory import Memory
from support import ROOT, Agent, edge, extracted, names, said, upkeep

DENIAL = "shipping no longer consumes orders.created"
NODES = st.sampled_from("abcde")
VERBS = st.sampled_from(["CONSUMES", "PUBLISHES_TO", "CALLS", "LIKES"])


def shop(user):
    user.ingest(ROOT / "notebooks/manifests", origin="shop", at="2025-01-01")
    user.relate("Logistics", "OWNS", "shipping", at="2025-02-01")
    [consuming] = [e for e in user.relations(entity="shipping") if e.object == "orders.created"]
    return consuming


def result_of(memory, tool_call, asked="Tell me", **options):
    agent = Agent(memory, tool_call, **options)
    agent.say(asked)
    return agent.model.prompts[-1][-1].text


@settings(max_examples=25)
@given(st.lists(st.tuples(NODES, VERBS, NODES).filter(lambda e: e[0] != e[2]), max_size=9))
def test_dependencies_are_impact_in_reverse(edges):
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        user = memory.user("ana")
        for each in edges:
            user.relate(*each)
        needs = {(a, b) for a in user.graph() for b in names(user.dependencies(a))}
        assert needs == {(a, b) for b in user.graph() for a in names(user.impact(b))}


def test_changes_are_the_manifests_and_the_users_oldest_first(ana):
    consuming = shop(ana)
    ana.retract(consuming.id, at="2025-03-01")
    assert {change.change for change in ana.graph_changes(until="2025-01-02")} == {"added"}
    later = ana.graph_changes(since="2025-01-02")
    assert [(c.change, c.edge.subject, str(c.at.date())) for c in later] == [
        ("added", "Logistics", "2025-02-01"),
        ("ended", "shipping", "2025-03-01"),
    ]


def test_each_question_is_one_call(memory):
    def ask(tool, **arguments):
        return result_of(memory, call(tool, **arguments), shared=["team"])

    shop(memory.user("team"))
    assert "shipping (owned by Logistics)" in ask("find_dependants", name="orders.created")
    needs = ask("explore_entity", name="mailer").partition("All that mailer needs")[2]
    assert all(name in needs for name in ("billing", "orders.created", "checkout"))
    changes = ask("explore_entity", changes_since="2024-12-25")
    assert "2025-01-01 added: shipping CONSUMES orders.created" in changes


def test_the_commands_answer_them(ana):
    shop(ana)
    assert "owned by Logistics" in keepwell("impact", "orders.created", "--user", "ana").stdout
    tree = keepwell("dependencies", "mailer", "--user", "ana").stdout
    assert "starved" not in tree
    assert len(tree.splitlines()) == len(ana.dependencies("mailer")) + 1
    printed = keepwell("graph-changes", "--since", "2025-02-01", "--user", "ana", "--json").stdout
    assert [change["edge"]["subject"] for change in json.loads(printed)] == ["Logistics"]


@pytest.mark.parametrize("owner", ["ana", "team"])
@pytest.mark.parametrize("way", ["upkeep", "tool"])
def test_a_denied_edge_of_a_manifest_is_shown_as_disputed(memory, owner, way):
    consuming = shop(memory.user(owner))
    ana = memory.sharing(["team"]).user("ana")
    if way == "tool":
        denial = call("correct_memory", id=consuming.id, quote=DENIAL)
        assert "disputed" in result_of(memory, denial, DENIAL, shared=["team"])
    else:
        ana.record([said(DENIAL)])
        ended = edge(DENIAL, "shipping", "CONSUMES", "orders.created", ended=True)
        upkeep(memory, extracted(relations=[ended]))

    [disputed] = [each for each in ana.relations() if each.disputed]
    assert (disputed.id, disputed.disputed.by) == (consuming.id, "ana")
    assert "shipping" in names(ana.impact("orders.created"))
    words = f"disputed: the user ana said on {ana.now().date()}"
    assert words in ana.context("What breaks without orders.created?")
    assert not any(each.disputed for each in memory.sharing(["team"]).user("bo").relations())
    ana.forget(disputed.disputed.source)
    assert [each.disputed for each in ana.relations() if each.id == consuming.id] == [None]


@pytest.mark.parametrize("way", ["upkeep", "tool"])
def test_an_edge_is_dated_as_it_was_said(memory, ana, way):
    words = "Since 21 December 2024, search reads from search-index"
    parts = {"subject": "search", "relation": "READS_FROM", "object": "search-index"}
    if way == "tool":
        result_of(memory, call("relate_entities", **parts, since="2024-12-21"), words)
    else:
        ana.record([said(words)])
        upkeep(memory, extracted(relations=[edge(words, **parts, since="2024-12-21")]))
    assert [str(each.since.date()) for each in ana.relations()] == ["2024-12-21"]
    assert names(ana.impact("search-index", as_of="2025-01-01")) == {"search"}
