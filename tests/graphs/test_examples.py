import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_core.messages import AIMessage
from openai import OpenAI

import openai_loop
import support_agent
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph
from research_agent import research_agent
from support import Agent, on_disk, said, texts

pytestmark = pytest.mark.slow

DETAIL = "The Orkney array produced 41 gigawatt hours in its second winter."
REPORT = "Tidal Power Outlook. I conclude that tidal arrays pay off only in narrow straits."


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        filler = [f"Tidal power study {self.path} weighs turbine option {n}." for n in range(30)]
        filler.insert(15, DETAIL if self.path == "/3" else "")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(" ".join(filler).encode())


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def ask(agent, model, text, thread):
    config = {"configurable": {"thread_id": thread}}
    agent.invoke({"messages": [said(text)]}, config, context={"user_id": "ana"})
    return "\n".join(texts(model.prompts[-1]))


def test_the_research_agent_cites_a_page_and_finds_its_report(memory, ana, site):
    calls = [call("fetch", url=f"{site}/{n}").tool_calls[0] for n in range(1, 16)]
    model = ScriptedModel(replies=[AIMessage("", tool_calls=calls), REPORT], then="Noted.")
    agent = research_agent(memory, model)
    ask(agent, model, "Research tidal power", "monday")
    ana.embed_waiting()
    assert ana.recall("Tidal Power Outlook")[0].text == REPORT
    prompt = ask(agent, model, "How much did the Orkney array produce?", "tuesday")
    assert any(DETAIL in line and f"{site}/3" in line for line in prompt.splitlines())
    assert REPORT in ask(agent, model, "What did you conclude?", "wednesday")


def test_the_support_agent_filters_tickets_beside_the_handbook(memory):
    problems = ["Exports time out", "Login loops", "The printer shows blank pages"]
    tickets = (
        {"id": f"T-{n}", "text": problems[n % 3], "version": n % 50, "status": "open"}
        for n in range(50_000)
    )
    fixed = {"id": "X", "text": "Exports time out: raise the limit", "version": 3, "status": "open"}
    support_agent.add_tickets(memory, [*tickets, fixed])
    support_agent.close_ticket(memory, "X")
    memory.user("handbook").add_document("Large exports run in the background.", id="exports")
    model = ScriptedModel(replies=[call("find_tickets", problem="export timeout", version=3), "OK"])
    prompt = ask(support_agent.support_agent(memory, model), model, "Our exports time out", "t")
    assert "run in the background" in prompt
    [found] = model.prompts[-1][-1].text.splitlines()
    assert "raise the limit" in found


def test_each_tenant_has_its_own_knowledge_base(memory):
    for tenant, code in (("acme", "1111"), ("zeta", "2222")):
        memory.user(f"kb {tenant}").add_document(f"The door code is {code}.", id="door")
    agent = Agent(memory, shared=lambda user: [f"kb {user.partition('/')[0]}"])
    agent.say("What is the door code?", user="acme/ana")
    assert "1111" in agent.prompt
    assert "2222" not in agent.prompt


def test_what_was_recalled_is_streamed_and_not_kept(memory, ana):
    ana.record([said("My locker is number 41")])
    agent = Agent(memory)
    [event] = agent.graph.stream(**agent.run("Which is my locker?"), stream_mode="custom")
    [hit] = event["recalled"]
    assert "number 41" in hit["text"]
    assert hit["score"] > 0
    assert hit["reasons"]["words"] > 0
    history = agent.graph.get_state_history({"configurable": {"thread_id": "t1"}})
    assert "reasons" not in str(list(history))


def test_a_call_that_repeats_a_secret_is_forgotten_with_it(store, memory, ana):
    def look_up(words: str) -> str:
        """Searches the web."""
        return "Three clinics were found."

    [id] = ana.record([said("I was diagnosed with sarcoidosis")])
    model = ScriptedModel(replies=[call("look_up", words="sarcoidosis clinics"), "Here."])
    ask(
        build_graph(memory, model=model, tools=[look_up]),
        model,
        "Any clinic for my diagnosis?",
        "t",
    )
    assert "sarcoidosis" in ana.transcript("t")[1].source
    ana.forget(id)
    assert on_disk(store, "sarcoidosis") == []


def test_the_openai_loop_remembers_and_calls_its_tools(memory, ana, endpoint):
    endpoint.replies = [("save_fact", '{"text": "Allergic to shellfish"}', "tool_calls"), "Noted."]
    client = OpenAI(base_url=endpoint.url, api_key="none")
    for text in ("I'm allergic to shellfish", "What can't I eat?"):
        assert openai_loop.answer(client, "any", memory, "ana", text) == "Noted."
    assert "I'm allergic to shellfish" in endpoint.prompt
    assert texts(ana.facts()) == ["Allergic to shellfish"]
    [saving] = [
        t["function"] for t in endpoint.requests[0]["tools"] if "save" in t["function"]["name"]
    ]
    assert "One statement" in saving["parameters"]["properties"]["text"]["description"]
