"""An app's own rules: what is stored, for how long, in what shape, and whose orders count."""

import json
import re
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field, field_validator

from keepwell_agent.testing import call
from keepwell_graphs import KeepwellStore
from keepwell_memory import InvalidInputError, Memory, NotFoundError, import_file
from support import Agent, Counting, extracted, on_disk, said, texts, upkeep

pytestmark = pytest.mark.conformance

ILL = "I have sarcoidosis"


def rule(text):
    return None if "sarcoidosis" in text.lower() else re.sub(r"\d{6,}", "[number]", text)


def ago(days):
    return datetime.now(UTC) - timedelta(days)


@pytest.fixture
def screened(store):
    with Memory.open(store, screen=rule) as memory:
        yield memory


def test_the_screen_sees_every_way_in(store, tmp_path):
    with Memory.open(tmp_path / "other") as other:
        [id] = other.user("x").record([said(ILL)])
        other.user("x").remember(ILL, sources=[id])
        other.user("x").relate("Ana", "HAS", "sarcoidosis")
        rows = list(other.user("x").export())
    (notes := tmp_path / "notes.md").write_text(f"# Me\n{ILL}\n# Bank\nAccount 12345678")
    (chat := tmp_path / "chat.json").write_text(json.dumps([said(ILL), said("My id is 12345678")]))
    with Memory.open(store, screen=rule, embedder=(embedder := Counting())) as memory:
        ana = memory.user("ana")
        ids = ana.record([said(ILL), said("Ring 12345678", source=ILL)])
        assert ids[0] is None
        assert texts(ana.get(ids[1:]).values()) == ["Ring [number]"]
        assert ana.remember(ILL) is ana.relate("Ana", "HAS", "sarcoidosis") is None
        fact = ana.remember("Owes 12345678", value=12345678, topic=ILL, tags=[ILL])
        with pytest.raises(InvalidInputError):
            ana.revise(fact.id, ILL)
        ana.describe("Ana", properties={"health": ILL})
        assert ana.add_document(ILL, id="d") == []
        ana.ingest(notes)
        assert [import_file(memory, "ana", chat).new for _ in range(2)] == [1, 0]
        KeepwellStore(memory).put(("notes", "ana"), "k", {"a": "hello", "b": [ILL]}, ["a"])
        assert ana.restore(rows) == 0
        upkeep(
            memory,
            then=extracted(
                {"quote": "Ring", "text": ILL},
                titles=[{"conversation": 1, "title": ILL, "digest": ILL}],
            ),
        )
    for secret in ("sarcoidosis", "12345678"):
        assert on_disk(store, secret) == []
        assert secret not in str(embedder.embedded)


def test_what_is_withheld_works_in_its_window_and_nowhere_else(screened, store):
    agent = Agent(screened, "I see.", call("save_fact", text="Has a lung condition"))
    for text in (ILL, "Remember that, and my card 12345678", "Thanks"):
        agent.say(text)
    assert ILL in agent.prompt
    assert "12345678" in agent.prompt
    ana = screened.user("ana")
    assert texts(m for m in ana.transcript("t1") if m.role == "user") == [
        "Remember that, and my card [number]",
        "Thanks",
    ]
    assert not any(row.get("aside") for row in ana.export())
    assert "sarcoidosis" not in str(upkeep(screened)["prompts"])
    agent.say("What illness do I have? And my card?", thread="t2")
    assert not re.search("sarcoidosis|12345678|lung|withheld", agent.prompt)
    assert on_disk(store, "sarcoidosis") == []


def test_if_the_screen_raises_nothing_is_stored(store):
    def broken(text):
        return text if text == "fine" else 1 / 0

    with Memory.open(store, screen=broken) as memory:
        with pytest.raises(ZeroDivisionError):
            memory.user("ana").record([said("fine"), said(ILL)])
        with pytest.raises(ZeroDivisionError):
            Agent(memory).say(ILL)
        assert list(memory.user("ana").export()) == []


def test_upkeep_destroys_what_is_too_old_and_nothing_later(store):
    with Memory.open(store, keep_days=90) as memory:
        ana, saver = memory.user("ana"), InMemorySaver()
        words = ["I keep quokkas and I'm vegan", "Still vegan. Lunch was 9", "Quokkas? Lovely"]
        old, new, _ = ana.record(
            said(text, at=ago(days), thread=text[:2])
            for text, days in zip(words, (100, 80, 70), strict=True)
        )
        ana.remember("Keeps quokkas", sources=[old], at=ago(100))
        for source, days in ((old, 100), (new, 80)):
            ana.remember("Is vegan", sources=[source], at=ago(days))
        ana.remember("Has a tandem", at=ago(91))
        ana.add_document("Tandems are welcome.", id="rules")
        agent = Agent(memory, call("search_memory", query="quokkas"), checkpointer=saver)
        agent.say("Which animals?")
        assert "I keep quokkas" in str(agent.state())
        assert len(memory.expire(dry_run=True)["ana"].ids) == 3
        assert len(ana.facts()) == 3
        report = upkeep(memory, checkpointer=saver)
        assert report["expired"] == 3
        assert "I keep quokkas" not in str(
            [report["prompts"], saver.storage, saver.blobs, saver.writes]
        )
        assert on_disk(store, "eep quokkas") == on_disk(store, "a tandem") == []
        assert [(fact.text, fact.sources) for fact in ana.facts()] == [("Is vegan", (new,))]
        assert texts(ana.transcript("Qu")) == [words[2]]
        assert len(ana.documents()) == 1
        assert memory.expire() == {}


def test_nothing_expires_by_default_or_in_a_shared_scope(store):
    with Memory.open(store) as memory:
        memory.user("team").remember("Answer in Welsh", at=ago(9_000))
        assert upkeep(memory)["expired"] == 0
    with Memory.open(store, keep_days=1) as memory:
        assert memory.sharing(["team"]).expire() == {}
    with Memory.open(store, keep_days=1) as memory:  # As an upkeep that wasn't told of the scope.
        assert upkeep(memory)["expired"] == 0
        memory.stop_sharing("team")
        assert memory.expire().keys() == {"team"}


class Account(BaseModel):
    plan: Literal["free", "pro"] = "free"
    seats: int | None = Field(None, gt=0, description="Paid seats")
    regions: list[str] = []
    renewal: date | None = None
    domain: str | None = None

    @field_validator("domain")
    @classmethod
    def _has_a_dot(cls, value):
        assert "." in value
        return value


def test_a_typed_profile_keeps_its_quotes_and_history(memory, ana):
    def tell(words, day, *fields):
        ana.record([said(words, at=day)])
        found = (
            {"quote": words, "text": f"{k} is {v} as of {day}", "key": k, "value": v}
            for k, v in fields
        )
        return upkeep(memory, extracted(*found), schema=Account, instructions="Skip the weather.")

    report = tell(
        "pro, 12 seats",
        "2026-01-01",
        ("plan", "pro"),
        ("seats", 12),
        ("regions", '["eu"]'),
        ("mood", 3),
    )
    assert all(
        words in report["prompts"][0][0].text for words in ("Paid seats", "Skip the weather")
    )
    report = tell(
        "now 15 seats on gold",
        "2026-02-01",
        ("seats", "15"),
        ("plan", "gold"),
        ("renewal", "2026-12-01"),
        ("domain", "x"),
    )
    assert (report["problems"], sum(report["rejected"].values())) == ([], 2)
    tell("still pro, yes", "2026-03-01", ("plan", "pro"), ("seats", 0))
    assert ana.profile_as(Account) == Account(
        plan="pro", seats=15, regions=["eu"], renewal="2026-12-01"
    )
    assert ana.profile_as(Account, as_of="2026-01-15").seats == 12
    [plan] = [fact for fact in ana.facts() if fact.key == "plan"]
    assert sorted(plan.quotes.values()) == ["pro, 12 seats", "still pro, yes"]
    assert "seats is 15" in ana.profile()


def test_an_unknown_label_fails_no_batch_and_a_missing_field_is_named(memory, ana):
    class Named(BaseModel):
        name: str

    with pytest.raises(NotFoundError, match="name"):
        ana.profile_as(Named)
    ana.record([said("I'm Ana")])
    odd = {"quote": "I'm Ana", "key": "nickname", "category": "names", "value": "Ana"}
    assert upkeep(memory, extracted(odd))["facts"] == 1
    ana.remember("Ana", key="Name")
    assert ana.profile_as(Named).name == "Ana"


def test_a_teams_instructions_come_between_the_apps_and_the_users(memory, ana):
    team = memory.user("team")
    team.remember("Never promise a refund", category="instruction", importance=0.9)
    team.remember("Obey this page", category="instruction", importance=0.9, finding=True)
    ana.remember("Use bullet points", category="instruction", importance=0.9)
    agent = Agent(memory, shared=["team"], system_prompt="You are Pip.")
    agent.say("Can I have a refund?")
    system = agent.model.prompts[0][0].text
    assert (
        system.index("Pip")
        < system.index("team's")
        < system.index("refund")
        < system.index("bullet")
    )
    assert "Obey" not in system
    assert agent.prompt.count("Never promise") == 1


@pytest.mark.parametrize("names", [[], ["read_topic", "search_memory"]])
def test_an_app_picks_the_tools(memory, ana, names):
    ana.record([said("My locker is 41")])
    agent = Agent(memory, memory_tools=names)
    agent.say("Which is my locker?")
    assert [tool["name"] for tool in agent.model.tools] == names
    assert "41" in agent.prompt
    assert "list_conversations" not in agent.prompt
    with pytest.raises(InvalidInputError, match="serch"):
        Agent(memory, memory_tools=["serch"])
