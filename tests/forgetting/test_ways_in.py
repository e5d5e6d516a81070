"""A request to forget leaves the same store, by whichever way it comes in."""

import asyncio
import re
from dataclasses import dataclass, field, replace

import httpx
import pytest
from bs4 import BeautifulSoup
from fastapi.testclient import TestClient
from langgraph.types import Command
from mcp import Client

from command import keepwell
from keepwell_agent.testing import call
from keepwell_graphs import build_api, mcp
from keepwell_graphs.browse import serve
from keepwell_memory import Checklist, Memory
from support import Agent, said

THREADS = {
    "health": {
        "secret": "I take sertraline. My boss is Meera.",
        "thanks": "Thank you for telling me.",
        "lunch": "Any ideas for lunch?",
        "soup": "Avoid grapefruit with sertraline. Try a lentil soup.",
    },
    "party": {"wine": "Is wine safe with sertraline?", "doctor": "Ask a doctor first."},
    "money": {"loan": "I owe Quentin 900 euros. The gate is blue.", "noted": "Understood."},
}
FACTS = {
    "pills": ("Takes sertraline", "Medicines", "secret", "I take sertraline"),
    "boss": ("Reports to Meera", "Work", "secret", "My boss is Meera"),
    "drinks": ("Enjoys a glass of red", "Tastes", "wine", "Is wine safe"),
    "debt": ("Owes Quentin 900 euros", "Debts", "loan", "I owe Quentin 900 euros"),
}
OWN_THREAD = "asking"
"""Where the agent is asked to forget. No other way in has such a thread."""


@dataclass
class Case:
    """A request, and what it does. Items go by their names above."""

    id: str | None = None
    thread: str | None = None
    topic: str | None = None
    quote: str | None = None
    keep: list[str] = field(default_factory=list)
    tick: str | None = None
    gone: str = ""
    cut: dict[str, str] = field(default_factory=dict)

    def fields(self, name_of_ids):
        given = {name_of_ids: self.id and [self.id], "thread": self.thread, "topic": self.topic}
        given |= {"quote": self.quote, "keep": self.keep}
        return {name: value for name, value in given.items() if value}

    @property
    def subject(self):
        return self.id or self.thread or self.topic


SOUP = {"soup": "[forgotten] Try a lentil soup."}
SENTENCE = {"secret": "[forgotten] My boss is Meera.", **SOUP}
LOAN = {"loan": "[forgotten] The gate is blue."}
HEALTH = "secret thanks lunch soup pills boss"
CASES = {
    "a message": Case(id="secret", gone="secret thanks pills boss", cut=SOUP),
    "a fact": Case(id="pills", gone="pills", cut=SENTENCE),
    "a thread": Case(thread="health", gone=HEALTH),
    "a topic": Case(topic="debts", gone="debt overdraft", cut=LOAN),
    "a finished topic": Case(topic="Errands", gone="parcel"),
    "a quote in a message": Case(id="secret", quote="sertraline", gone="pills", cut=SENTENCE),
    "a quote in a thread": Case(thread="money", quote="Quentin", gone="debt", cut=LOAN),
    "a message but its reply": Case(
        id="secret", keep=["thanks"], gone="secret pills boss", cut=SOUP
    ),
    "a message but a fact and a repeat": Case(
        id="secret", keep=["boss", "soup"], gone="secret thanks pills"
    ),
    "a thread but a fact": Case(thread="health", keep=["boss"], gone=HEALTH.removesuffix("boss")),
    "a topic but a message": Case(topic="Debts", keep=["loan"], gone="debt overdraft"),
    "a message and a suspect": Case(
        id="secret", tick="wine", gone="secret thanks pills boss wine doctor drinks", cut=SOUP
    ),
    "a thread and a suspect": Case(
        thread="health", tick="wine", gone=f"{HEALTH} wine doctor drinks"
    ),
    "a message and a suspect but its reply": Case(
        id="secret",
        keep=["thanks"],
        tick="wine",
        gone="secret pills boss wine doctor drinks",
        cut=SOUP,
    ),
}


@pytest.fixture
def ids(ana):
    """Fills Ana's memory, and gives each item's id by its name."""
    ids = {}
    for thread, messages in THREADS.items():
        turns = enumerate(messages.items())
        history = [said(text, ("user", "assistant")[n % 2], id=id) for n, (id, text) in turns]
        ids.update(zip(messages, ana.record(history, thread=thread), strict=True))
    for name, (text, topic, source, quote) in FACTS.items():
        ids[name] = ana.remember(text, topic=topic, sources=[source], quote=quote).id
    for name, text, topic in [
        ("overdraft", "Clear the overdraft", "Debts"),
        ("parcel", "Collect the parcel", "Errands"),
    ]:
        ids[name] = ana.remember(text, topic=topic).id
        ana.retract(ids[name])
    return ids


def library(memory, store, case):
    ana = memory.user("ana")
    if case.id:
        ana.forget(*filter(None, [case.id, case.tick]), quote=case.quote, keep=case.keep)
    elif case.tick:
        listed = Checklist.of(ana, **case.fields("ids"))
        listed.with_ticks([*listed.ticked, case.tick]).planned(ana).confirm(ana)
    elif case.thread:
        ana.forget_thread(case.thread, quote=case.quote, keep=case.keep)
    else:
        ana.forget_topic(case.topic, keep=case.keep)


def run_command(store, case, *more, lines=""):
    arguments = [case.id] if case.id else []
    for name in ("thread", "topic", "quote"):
        arguments += [f"--{name}", value] if (value := getattr(case, name)) else []
    arguments += [f"--keep={id}" for id in case.keep]
    arguments += ["--user", "ana", *more]
    return keepwell("forget", *arguments, lines=lines, KEEPWELL_URL=str(store))


def command(memory, store, case):
    lines = "yes\n"
    if case.tick:
        text = memory.user("ana").read(case.tick)
        [number] = re.findall(
            rf"(\d+)\. \[ \] .*{re.escape(text)}", run_command(store, case).stderr
        )
        lines = f"{number}\nyes\nyes\n"
    ran = run_command(store, case, lines=lines)
    assert ran.returncode == 0, ran.stderr


def command_with_yes(memory, store, case):
    ran = run_command(store, case, "--yes")
    assert ran.returncode == 0, ran.stderr


def post(memory, **body):
    client = TestClient(build_api(memory, user_of=lambda request: "ana"))
    response = client.post("/memory/forget", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def http(memory, store, case):
    listed = post(memory, **case.fields("ids"), dry_run=True)
    if case.tick:
        ticked = [id for id, line in listed["lines"].items() if "[x]" in line]
        listed = post(memory, checklist=listed["checklist"], ticked=[*ticked, case.tick])
        assert not listed["done"]
    assert post(memory, checklist=listed["checklist"])["done"]


def http_at_once(memory, store, case):
    assert post(memory, **case.fields("ids"))["done"]


def page(memory, store, case):
    server, link = serve(memory.user("ana"), 0, 100, lambda listed: listed, lambda done: done)
    transport, origin = httpx.WSGITransport(server.app), {"Origin": link.rsplit("/", 2)[0]}
    with server, httpx.Client(transport=transport, base_url=link, headers=origin) as web:

        def submit(shown, *more):
            form = BeautifulSoup(shown.raise_for_status().text, "html.parser").main.form
            data = {each["name"]: each["value"] for each in form.select("[type=hidden]")}
            assert set(more) <= {box["value"] for box in form.select("[name=ticked]")}
            ticked = [box["value"] for box in form.select("[name=ticked][checked]")]
            return web.post("forget", data=data | {"ticked": [*ticked, *more]})

        shown = web.get("forget", params=case.fields("id"))
        if case.tick:
            shown = submit(shown, case.tick)
        assert "destroyed" in submit(shown).raise_for_status().text


def mcp_client(memory, store, case):
    ids = [case.subject, *filter(None, [case.tick])]
    arguments = {"ids": ids, "quote": case.quote, "keep": case.keep}

    async def forget(**more):
        async with Client(server) as client:
            return await client.call_tool("forget_memory", arguments | more)

    server = mcp.server(memory, "ana")
    listed = asyncio.run(forget())
    assert not listed.is_error, listed.content[0].text
    code = re.search(r'confirm="(\w+)"', listed.content[0].text)[1]
    assert not asyncio.run(forget(confirm=code)).is_error


def agents_tool(memory, store, case):
    """The tool has no `keep`: the person unticks those in their answer."""
    agent = Agent(memory, call("forget_memory", ids=[case.subject], quote=case.quote))
    state = agent.say("Please drop that", thread=OWN_THREAD)
    assert "__interrupt__" in state, agent.model.prompts[-1][-1].text
    changes = {"add": [case.tick] if case.tick else [], "keep": case.keep}
    answers = [changes, "yes"] if case.tick else [changes if case.keep else "yes"]
    for answer in answers:
        assert "__interrupt__" in state
        state = agent.say(Command(resume=answer), thread=OWN_THREAD)
    assert "__interrupt__" not in state


WAYS = [library, command, command_with_yes, http, http_at_once, page, mcp_client, agents_tool]
SHOW_NO_LIST = [command_with_yes, http_at_once]
MARKS = dict.fromkeys([command, command_with_yes], pytest.mark.slow)


def rows(user):
    return [row for row in user.export() if row.get("thread") != OWN_THREAD]


@pytest.mark.parametrize(
    ("case", "way"),
    [
        pytest.param(case, way, id=f"{name}-{way.__name__}", marks=MARKS.get(way, ()))
        for name, case in CASES.items()
        for way in WAYS
        if not (case.tick and way in SHOW_NO_LIST)
    ],
)
def test_each_way_in_leaves_the_same_store(memory, store, ana, ids, tmp_path, case, way):
    case = replace(case, id=ids.get(case.id), keep=[ids[name] for name in case.keep])
    before, stored = rows(ana), ana.get(ids.values())
    expected = {name: stored[id].text for name, id in ids.items() if name not in case.gone.split()}

    way(memory, store, case)

    left = ana.get(ids.values())
    assert {name: left[id].text for name, id in ids.items() if id in left} == expected | case.cut
    with Memory.open(tmp_path / "twin") as twin:
        twin.user("ana").restore(before)
        library(twin, None, case)
        assert rows(ana) == rows(twin.user("ana"))
