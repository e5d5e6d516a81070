from itertools import permutations

import pytest

from keepwell_memory import Memory
from support import names, said, texts

pytestmark = pytest.mark.conformance

SPELLINGS = ("orders.created", "orders-created-queue", "OrdersCreatedQueue")


@pytest.mark.parametrize("spellings", list(permutations(SPELLINGS)))
def test_spellings_of_a_consumed_queue_are_one_entity(ana, spellings):
    for consumer, queue in zip("abc", spellings, strict=True):
        assert ana.relate(consumer, "CONSUMES", queue).object == spellings[0]
    assert all(names(ana.impact(queue)) == set("abc") for queue in spellings)
    assert ana.entity(spellings[2]).type == "queue"
    assert ana.relate("a", "CONSUMES", spellings[1]) == ana.relations()[0]


def test_a_kind_word_is_dropped_only_for_a_known_kind(ana):
    ana.relate("a", "DEPENDS_ON", "orders.created")
    ana.relate("b", "CONSUMES", "orders-created-queue")
    assert names(ana.impact("orders.created")) == {"a"}
    ana.relate("c", "CONSUMES", "orders.created")
    assert names(ana.impact("orders.created")) == set("abc")


@pytest.mark.parametrize(
    "edges",
    [
        ["orders CONSUMES orders-queue", "orders READS_FROM orders-db", "x CALLS orders-v2"],
        ["x READS_FROM orders", "y READS_FROM orders-db"],
        ["billing CALLS billing-service", "x CALLS billing", "y CALLS billing-service"],
        ["x CONSUMES sales-topic", "y CONSUMES sales-queue", "z CONSUMES sales"],
        ["x CONSUMES jobs", "jobs-queue CALLS y"],
    ],
)
def test_what_may_be_another_thing_stays_apart(ana, edges):
    for edge in edges:
        ana.relate(*edge.split())
    assert set(ana.graph()) == {name for edge in edges for name in edge.split()[::2]}


def test_a_merge_can_be_undone(ana, store):
    ana.relate("shop", "READS_FROM", "pg-main")
    ana.relate("till", "READS_FROM", "primary")
    assert ana.merge("primary", "pg-main").aliases == ("primary",)
    assert ana.relate("kiosk", "READS_FROM", "primary").object == "pg-main"
    with Memory.open(store) as fresh:
        assert names(fresh.user("ana").impact("primary")) == {"shop", "till", "kiosk"}
    ana.unmerge("primary")
    assert names(ana.impact("pg-main")) == {"shop"}
    assert names(ana.impact("primary")) == {"till", "kiosk"}
    with pytest.raises(ValueError, match="isn't merged"):
        ana.unmerge("primary")


def test_an_undone_merge_is_not_made_again(ana):
    ana.relate("a", "CONSUMES", "jobs")
    ana.relate("b", "CONSUMES", "jobs-queue")
    ana.unmerge("jobs-queue")
    ana.relate("c", "CONSUMES", "jobs-queue")
    assert names(ana.impact("jobs")) == {"a"}


def test_merged_entities_have_an_edge_once(ana):
    ana.relate("shop", "READS_FROM", "pg-main")
    ana.relate("shop", "READS_FROM", "primary")
    ana.merge("primary", "pg-main")
    ana.merge("pg-main", "primary")
    (edge,) = ana.relations()
    ana.retract(edge.id)
    assert ana.impact("pg-main") == []


def test_an_entity_has_a_type_properties_and_aliases(ana):
    ana.describe("pg-main", type="Database", properties={"port": 5432}, aliases=["primary"])
    ana.describe("primary", properties={"owner": "platform"})
    found = ana.entity("PG Main DB")
    assert found.name == "pg-main"
    assert found.type == "database"
    assert found.aliases == ("primary",)
    assert found.properties == {"port": "5432", "owner": "platform"}
    assert "platform" in ana.context("Who owns pg-main?")
    with pytest.raises(ValueError, match="another entity"):
        ana.describe("replica", aliases=["primary"])
    assert set(ana.graph()) == {"pg-main"}


def test_a_first_name_gets_everyone_who_has_it(ana):
    ana.relate("Sam Ortiz", "WORKS_AT", "Initech")
    ana.relate("Sam Lind", "COUSIN_OF", "Ana")
    ana.relate("Ana", "LIVES_IN", "New York")
    assert all(name in ana.context("Who is Sam?") for name in ("Sam Ortiz", "Sam Lind"))
    assert "Lind" not in ana.context("Where does Sam Ortiz work?")
    assert ana.context("Is this new?") == ana.context("Is New Delhi hot?") == ""
    with pytest.raises(LookupError, match='"Sam Ortiz", "Sam Lind"'):
        ana.walk("Sam")


def test_messages_are_linked_to_entities_that_become_known_later(ana):
    ana.record([said("PgMain is slow", at="2024-01-01"), said("pg-main-2 is fine")])
    ana.record([said("the primary is full", at="2024-02-01")])
    ana.relate("shop", "READS_FROM", "pg-main")
    assert texts(ana.mentions("pg-main")) == ["PgMain is slow"]
    ana.describe("pg-main", aliases=["primary"])
    assert texts(ana.mentions("pg-main")) == ["the primary is full", "PgMain is slow"]
    assert texts(ana.mentions("pg-main", as_of="2024-01-15")) == ["PgMain is slow"]


def test_the_networkx_graph_is_a_copy(ana):
    ana.relate("shop", "CALLS", "till", at="2024-01-01", confidence=0.8)
    graph = ana.graph()
    assert [(a, b, d["relation"], d["confidence"]) for a, b, d in graph.edges(data=True)] == [
        ("shop", "till", "CALLS", 0.8)
    ]
    graph.clear()
    assert len(ana.graph().edges) == 1
    assert len(ana.graph(as_of="2023-01-01").edges) == 0
