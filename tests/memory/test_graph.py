import pytest

from keepwell_graphs.cli import pictures
from keepwell_memory import KeepwellError
from keepwell_memory.text.strings import count_tokens
from support import names

FOUR = {"billing-service", "fulfillment-api", "audit-logger", "reporting-job"}


@pytest.fixture
def billing(ana):
    for consumer in ("fulfillment-api", "audit-logger"):
        ana.relate(consumer, "CONSUMES", "orders.created", at="2024-01-01")
    ana.relate("reporting-job", "calls", "billing-service", at="2024-01-01")
    return ana.relate("billing-service", "CONSUMES", "orders.created", at="2024-01-01")


def test_impact_is_complete_and_proven(ana, billing):
    ana.relate("Maria", "likes", "orders.created")
    affected = ana.impact("OrdersCreated")
    assert names(affected) == FOUR
    assert [(r.subject, r.object) for r in affected[-1].path] == [
        ("billing-service", "orders.created"),
        ("reporting-job", "billing-service"),
    ]
    context = ana.context("What breaks if we remove orders.created?")
    assert all(name in context for name in FOUR)


def test_a_retired_edge_is_history(ana, billing):
    assert ana.relate("Billing Service", "consumes", "orders-created") == billing
    ana.retract(billing.id, at="2024-06-01")
    assert names(ana.impact("orders.created")) == {"fulfillment-api", "audit-logger"}
    assert names(ana.impact("orders.created", as_of="2024-05-31")) == FOUR
    assert ana.relate("billing-service", "CONSUMES", "orders.created").id != billing.id
    assert len(ana.relations()) == 4
    assert len(ana.relations(as_of="2024-07-01")) == 3


def test_a_starved_channel_affects_consumers_and_not_publishers(ana):
    ana.relate("shop", "READS_FROM", "db")
    ana.relate("shop", "PUBLISHES_TO", "sales")
    ana.relate("till", "PUBLISHES_TO", "sales")
    ana.relate("ledger", "CONSUMES", "sales")
    assert names(ana.impact("db")) == {"shop", "ledger"}
    assert names(ana.impact("sales")) == {"shop", "till", "ledger"}


def test_a_walk_keeps_to_its_direction_relations_and_depth(ana):
    for edge in ("a CALLS b", "b CALLS c", "c CALLS d", "d CALLS a", "a OWNS e"):
        ana.relate(*edge.split())
    assert names(ana.walk("a", depth=1)) == set("bde")
    assert names(ana.walk("a", direction="in")) == set("dc")
    assert names(ana.walk("a", direction="out", relations=["calls"], depth=None)) == set("bcd")
    with pytest.raises(ValueError, match="direction"):
        ana.walk("a", direction="up")


def test_look_alikes_stay_apart(ana):
    different = {
        "orders",
        "orders-db",
        "orders-queue",
        "orders-v2",
        "C",
        "C++",
        "C#",
        "v1.2",
        "v12",
    }
    for name in different:
        ana.relate(name, "DEPENDS_ON", "hub")
    assert names(ana.impact("hub")) == different


def test_an_unknown_name_gets_the_nearest(ana, billing):
    with pytest.raises(LookupError, match=r"Nearest: orders\.created") as raised:
        ana.impact("order.create")
    assert isinstance(raised.value, KeepwellError)


def test_a_hub_is_bounded_in_context_and_says_so(ana):
    for n in range(300):
        ana.relate(f"worker-{n}", "CALLS", "hub")
    context = ana.context("what depends on hub?")
    assert count_tokens(context) <= 1000
    assert f"({300 - context.count('worker-')} more left out)" in context


def test_context_answers_as_of_any_date(ana, billing):
    ana.retract(billing.id, at="2024-06-01")
    question = "What breaks if we remove orders.created?"
    now, before = ana.context(question), ana.context(question, as_of="2024-05-31")
    assert {name for name in FOUR if name in now} == {"fulfillment-api", "audit-logger"}
    assert {name for name in FOUR if name in before} == FOUR


def test_impact_takes_the_surest_path(ana):
    ana.relate("shop", "READS_FROM", "db", confidence=0.5)
    ana.relate("shop", "CALLS", "api", confidence=0.9)
    ana.relate("api", "READS_FROM", "db")
    ana.relate("app", "CALLS", "shop")
    sure = {step.name: (step.confidence, len(step.path)) for step in ana.impact("db")}
    assert sure == {"api": (1, 1), "shop": (0.9, 2), "app": (0.9, 3)}
    assert "(confidence 0.9)" in ana.context("What needs db?")


def test_pictures_show_every_path_and_keep_names_as_text(ana):
    ana.relate("shop", "READS_FROM", "db")
    ana.relate("shop", "PUBLISHES_TO", "sales")
    ana.relate("books", "CONSUMES", "sales")
    ana.relate('x"] --> <b>', "CALLS", "db")
    assert pictures.tree("db", ana.impact("db")).splitlines()[:4] == [
        "db",
        "├── shop: shop READS_FROM db",
        "│   └── sales (starved): shop PUBLISHES_TO sales",
        "│       └── books: books CONSUMES sales",
    ]
    diagram = pictures.mermaid("db", ana.impact("db"))
    assert diagram.count("-->") == 4
    assert diagram.count("<") == 0
    assert 'n1 -->|"PUBLISHES_TO"| n2' in diagram


def test_a_backdated_retraction_leaves_two_periods(ana):
    ana.relate("web", "CALLS", "login", at="2026-01-01")
    edge = ana.relate("web", "CALLS", "login", at="2025-01-01")
    ana.retract(edge.id, at="2025-03-01")
    held = [day for day in ("2025-02-01", "2025-06-01", None) if ana.relations(as_of=day)]
    assert held == ["2025-02-01", None]
