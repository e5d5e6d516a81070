"""What a person ticks goes, and nothing goes that they weren't shown: by tool, page and MCP."""

import asyncio
import os
import re
import subprocess

import httpx
import pytest
from bs4 import BeautifulSoup
from langchain_core.messages import AIMessage
from langgraph.types import Command
from mcp import Client, StdioServerParameters

from keepwell_agent.testing import call
from support import BIN, Agent, extracted, on_disk, said, texts, upkeep

QUESTION, ALLERGY = "Une idée de dessert ? Je suis allergique aux noisettes", "Allergie : noisettes"
TIPS = "Given your lupus, find shade. Lisbon has trams."


@pytest.fixture
def allergy(ana):
    """A fact from the question q, which the reply r answers."""
    ana.record([said(QUESTION, id="q"), said("Une tarte au citron.", "ai", id="r")], thread="a")
    return ana.remember(ALLERGY, sources=["q"], quote="Je suis allergique aux noisettes")


@pytest.fixture
def echo(ana):
    """A secret m1, and a later reply that would lose a sentence with it."""
    history = [said("I have lupus", id="m1"), said("Tips?"), said(TIPS, "assistant", id="echo")]
    ana.record(history, thread="a")


def asking(memory, *ids, **arguments):
    """An agent that has asked whether to forget these, and what it asked."""
    agent = Agent(memory, call("forget_memory", ids=list(ids), **arguments))
    return agent, agent.say("Please drop that")["__interrupt__"][0].value


def answer(agent, given):
    """What is asked next, if anything."""
    asked = agent.say(Command(resume=given)).get("__interrupt__")
    return asked and asked[0].value


def edited(*ids):
    action = {"name": "forget_memory", "args": {"ids": list(ids)}}
    return {"decisions": [{"type": "edit", "edited_action": action}]}


@pytest.mark.parametrize("tick", [{"add": ["q"]}, edited("r", "q"), "2"], ids=["add", "edit", "2"])
@pytest.mark.parametrize("last", ["yes", "no"])
def test_a_tick_that_takes_more_shows_the_longer_list_first(memory, ana, allergy, tick, last):
    agent, first = asking(memory, "r")
    assert ALLERGY not in str(first["items"])
    second = answer(agent, tick)
    assert len(ana.get(["q", "r", allergy.id])) == 3
    assert ALLERGY in str(second["items"])
    assert set(second["action_requests"][0]["args"]["ids"]) == {"q", "r", allergy.id}
    assert not answer(agent, last)
    assert len(ana.get(["q", "r", allergy.id])) == (0 if last == "yes" else 3)


def test_the_longer_list_can_be_unticked_too(memory, ana, allergy):
    agent, _ = asking(memory, "r")
    assert answer(agent, {"add": ["q"]})
    assert not answer(agent, {"keep": [allergy.id]})
    assert ana.transcript("a") == []
    assert texts(ana.facts()) == [ALLERGY]


def test_a_fact_that_upkeep_made_meanwhile_is_shown_before_it_goes(memory, ana):
    ana.record([said("Ich habe seit Mai Diabetes", id="m1")], thread="a")
    agent, _ = asking(memory, "m1")
    upkeep(memory, then=extracted({"quote": "habe seit Mai Diabetes", "text": "Ist zuckerkrank"}))
    second = answer(agent, "yes")
    assert texts(ana.transcript("a") + ana.facts())[1:] == ["Ist zuckerkrank"]
    assert "Ist zuckerkrank" in str(second["items"])
    assert not answer(agent, "yes")
    assert ana.transcript("a") == ana.facts() == []


def test_a_ticked_fact_goes_though_its_message_is_unticked(memory, ana, allergy):
    agent, _ = asking(memory, "q")
    assert not answer(agent, {"keep": ["q"]})
    assert ana.facts() == []
    assert texts(ana.transcript("a")) == [QUESTION]


def test_a_reply_that_alone_is_ticked_loses_its_sentence(memory, ana, echo):
    agent, _ = asking(memory, "m1")
    assert not answer(agent, {"keep": ["m1"]})
    assert texts(ana.transcript("a")) == ["I have lupus", "Tips?", "[forgotten] Lisbon has trams."]


def test_the_question_says_what_would_hold_again(memory, ana):
    ana.record([said("I am not allergic to anything", id="m1")], thread="a")
    ana.retract(ana.remember("Reacts badly to sesame", at="2024-01-01").id, source="m1")
    agent, asked = asking(memory, "m1")
    assert "Reacts badly to sesame" in asked["action_requests"][0]["description"]
    answer(agent, "yes")
    assert texts(ana.facts()) == ["Reacts badly to sesame"]


def test_the_tool_can_name_sentences(memory, ana):
    boss = "Today my boss Meera noticed the tablets."
    ana.record([said(f"I take sertraline every morning. {boss}", id="m1")], thread="a")
    ana.remember("Is on sertraline", sources=["m1"], quote="I take sertraline")
    ana.remember("Reports to Meera", sources=["m1"], quote="my boss Meera")
    agent, _ = asking(memory, "m1", quote="I take sertraline")
    assert not answer(agent, "yes")
    assert texts(ana.transcript("a")) == [f"[forgotten] {boss}"]
    assert texts(ana.facts()) == ["Reports to Meera"]
    assert "sertraline" not in agent.prompt + str(list(ana.export()))


class Browser:
    """Reads the page and sends its forms, over HTTP."""

    def __init__(self, client):
        self.client = client

    def show(self, response):
        self.url = response.raise_for_status().url
        self.main = BeautifulSoup(response.text, "html.parser").main

    def open(self, path):
        self.show(self.client.get(path))

    def follow(self, label):
        self.open(self.url.join(self.main.find("a", string=label)["href"]))

    @property
    def ticked(self):
        return {box["value"] for box in self.main.select("[name=ticked][checked]")}

    def confirm(self, ticked):
        form = self.main.select_one("form:has([name=ticked])")
        assert ticked <= {box["value"] for box in form.select("[name=ticked]")}
        data = {field["name"]: field["value"] for field in form.select("[type=hidden]")}
        url = self.url.join(form["action"]) if form.get("action") else self.url
        self.show(self.client.post(url, data=data | {"ticked": list(ticked)}))


@pytest.fixture
def page(memory):
    command = [BIN / "keepwell", "browse", "--user", "ana"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        link = server.stdout.readline().strip()
        origin = {"Origin": link.rsplit("/", 2)[0]}
        with httpx.Client(base_url=link, headers=origin, follow_redirects=True, timeout=60) as web:
            yield Browser(web)
        server.terminate()


@pytest.mark.slow
def test_the_page_shows_the_form_again_if_a_tick_takes_more(page, ana, allergy):
    page.open("forget?id=r")
    page.confirm({"r", "q"})
    assert len(ana.get(["q", "r", allergy.id])) == 3
    assert page.ticked == {"q", "r", allergy.id}
    page.confirm(page.ticked)
    assert ana.transcript("a") == ana.facts() == []


@pytest.mark.slow
def test_the_page_takes_a_ticked_fact_from_an_unticked_message(page, ana, allergy):
    page.open("forget?thread=a")
    page.confirm({"r", allergy.id})
    assert ana.facts() == []
    assert texts(ana.transcript("a")) == [QUESTION]


@pytest.mark.slow
def test_the_page_cuts_a_reply_that_alone_is_ticked(page, ana, echo):
    page.open("forget?id=m1")
    page.confirm({"echo"})
    assert texts(ana.transcript("a")) == ["I have lupus", "Tips?", "[forgotten] Lisbon has trams."]


@pytest.mark.slow
def test_the_page_says_what_would_hold_again(page, ana):
    ana.record([said("Ya no tengo ninguna alergia", id="m1")])
    ana.retract(ana.remember("No tolera el marisco", at="2024-01-01").id, source="m1")
    page.open("forget?id=m1")
    assert "No tolera el marisco" in page.main.text


@pytest.mark.slow
def test_the_page_forgets_every_version_of_a_file(page, ana, store, tmp_path):
    notes, garden = tmp_path / "notes.md", "# Garden\nPrune the roses.\n"
    for text in (f"{garden}# Debts\nI owe Quentin 9,000.\n", garden):
        notes.write_text(text)
        ana.ingest(notes)
    page.open("documents")
    page.follow("Forget")
    page.confirm(page.ticked)
    assert ana.documents() == []
    assert on_disk(store, "Quentin") == []


@pytest.fixture
def over_mcp(store, memory):
    """Runs a story, which is given a function that calls `forget_memory`."""

    async def run(story):
        env, args = {**os.environ, "KEEPWELL_URL": str(store)}, ["mcp", "--user", "ana"]
        server = StdioServerParameters(command=str(BIN / "keepwell"), args=args, env=env)
        async with Client(server) as client:

            async def forget(*ids, **more):
                result = await client.call_tool("forget_memory", {"ids": ids, **more})
                return result.content[0].text

            await story(forget)

    return lambda story: asyncio.run(run(story))


def code(listed):
    return re.search(r'confirm="(\w+)"', listed)[1]


@pytest.mark.slow
def test_a_code_confirms_only_the_ids_that_it_was_given_for(over_mcp, ana):
    a, b, c = (ana.remember(text).id for text in ("Has gout", "Drives a Volvo", "Plays the oboe"))

    async def story(forget):
        for others in ([a], [c], [a, b, c]):
            await forget(*others, confirm=code(await forget(a, b)))
            assert len(ana.facts()) == 3
        await forget(b, a, confirm=code(await forget(a, b)))
        assert texts(ana.facts()) == ["Plays the oboe"]

    over_mcp(story)


@pytest.mark.slow
def test_an_mcp_client_can_name_sentences(over_mcp, ana):
    ana.record([said("Tomo sertralina. Mi jefa se llama Meera.", id="m1")], thread="a")

    async def story(forget):
        await forget("m1", quote="sertralina", confirm=code(await forget("m1", quote="sertralina")))
        assert texts(ana.transcript("a")) == ["[forgotten] Mi jefa se llama Meera."]

    over_mcp(story)


def test_several_calls_to_forget_in_one_reply_make_one_list(memory, ana):
    words = ["I take sertraline.", "My boss is Meera. The tablets work.", "Therapy on Monday."]
    ids = ana.record(said(text, thread=f"t{n}") for n, text in enumerate(words, 5))
    calls = [
        call("forget_memory", ids=[ids[0], "t7"]),
        call("forget_memory", ids=[ids[1]], quote="tablets"),
    ]
    agent = Agent(memory, AIMessage("", tool_calls=[each.tool_calls[0] for each in calls]))
    assert len(agent.say("forget my health")["__interrupt__"]) == 1
    assert "__interrupt__" not in agent.say(Command(resume="yes"))
    assert texts(ana.get(ids).values()) == ["My boss is Meera. [forgotten]"]
