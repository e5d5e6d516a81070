"""The real `langgraph dev`, through langgraph-sdk."""

import httpx
import pytest
from langgraph_sdk import get_sync_client

from endpoint import HANG, Endpoint
from keepwell_memory import Memory
from servers import dev_server, eventually
from support import on_disk, said, texts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def client(project, endpoint):
    with dev_server(project, OPENAI_BASE_URL=endpoint.url) as url:
        yield get_sync_client(url=url, api_key=None)


def say(client, text, thread=None, **context):
    thread = thread or client.threads.create()["thread_id"]
    return client.runs.wait(thread, "agent", input={"messages": [said(text)]}, context=context)


def test_it_remembers_and_falls_back_on_the_local_user(client, endpoint, project):
    endpoint.replies = [("save_fact", '{"text": "Allergic to shellfish"}', "tool_calls")]
    assert say(client, "I'm allergic to shellfish.")["messages"][-1]["content"] == "Noted."
    say(client, "What am I allergic to?")
    assert "shellfish" in endpoint.prompt
    say(client, "What am I allergic to?", user_id="bo", model="other", system_prompt="Rhyme.")
    assert "shellfish" not in endpoint.prompt
    assert endpoint.requests[-1]["model"] == "other"
    assert endpoint.prompt[:6] == "Rhyme."
    with Memory.open(project / ".keepwell") as memory:
        assert texts(memory.user("local").facts()) == ["Allergic to shellfish"]


def test_replies_stream(client, endpoint):
    endpoint.replies = ["One two three"]
    run = {"input": {"messages": [said("Count")]}, "stream_mode": "messages-tuple"}
    parts = client.runs.stream(client.threads.create()["thread_id"], "agent", **run)
    words = [part.data[0]["content"] for part in parts if part.event == "messages"]
    assert list(filter(None, words)) == ["One ", "two ", "three"]


def test_anothers_thread_is_refused(client):
    thread = client.threads.create()["thread_id"]
    say(client, "Mine", thread, user_id="ana")
    with pytest.raises(Exception, match="another user"):
        say(client, "Let me in", thread, user_id="bo")
    with pytest.raises(Exception, match="another user"):
        client.runs.wait(thread, "agent", command={"resume": "x"}, context={"user_id": "bo"})
    assert len(say(client, "Still mine", thread, user_id="ana")["messages"]) == 4


def test_a_run_can_be_rolled_back(client, endpoint):
    endpoint.replies, thread = [HANG], client.threads.create()["thread_id"]
    client.runs.create(thread, "agent", input={"messages": [said("Oops")]})
    assert endpoint.hanging.wait(60)
    state = client.runs.wait(
        thread, "agent", input={"messages": [said("Hi")]}, multitask_strategy="rollback"
    )
    assert [message["content"] for message in state["messages"]] == ["Hi", "Noted."]


def test_studio_gets_a_form(client):
    schemas = client.assistants.get_schemas(
        client.assistants.search(graph_id="agent")[0]["assistant_id"]
    )
    fields = schemas["context_schema"]["properties"]
    assert set(fields) == {
        "user_id",
        "model",
        "system_prompt",
        "remember",
        "timezone",
        "metadata",
        "where",
        "delegated",
    }
    assert all(field["description"] for field in fields.values())
    assert set(schemas["input_schema"]["properties"]) == {"messages"}


def test_upkeep_extracts_by_itself_and_purges_every_copy(client, endpoint, project):
    fact = {"quote": "I have lupus", "text": "Has lupus", "category": "health"}
    endpoint.extraction, thread = {"facts": [fact], "relations": []}, client.threads.create()
    say(client, "I have lupus", thread["thread_id"], user_id="eve")
    with Memory.open(project / ".keepwell") as memory:
        eventually((eve := memory.user("eve")).facts)
        eventually(lambda: on_disk(project / ".langgraph_api", "lupus"))
        eve.forget(eve.facts()[0].id)
    assert client.runs.wait(None, "upkeep", input={})["problems"] == []
    eventually(lambda: not on_disk(project, "lupus"))
    messages = say(client, "Still there?", thread["thread_id"], user_id="eve")["messages"]
    assert len(messages) == 4
    assert "lupus" not in endpoint.prompt


def test_a_thread_cannot_be_copied_out_of_forgettings_reach(client):
    with pytest.raises(Exception, match="couldn't reach a copy"):
        client.threads.copy(client.threads.create()["thread_id"])


def test_a_client_edits_its_first_message_as_usestream_does(client, project):
    thread = client.threads.create()["thread_id"]
    say(client, "I'm allergic to peanuts", thread, user_id="ida")
    say(client, "Thanks", thread, user_id="ida")
    run = {"input": {"messages": [said("I'm allergic to kiwi")]}, "context": {"user_id": "ida"}}
    start = client.threads.get_history(thread, limit=100)[-1]["checkpoint"]
    reply = client.runs.wait(thread, "agent", checkpoint=start, **run)["messages"][-1]
    client.threads.update_state(thread, {"messages": [{**reply, "content": "Kiwi it is."}]})
    with Memory.open(project / ".keepwell") as memory:
        assert texts(memory.user("ida").transcript(thread)) == [
            "I'm allergic to kiwi",
            "Kiwi it is.",
        ]


def test_the_buttons_of_a_chat_ui_confirm_forgetting(client, endpoint, project):
    thread, ivo = client.threads.create()["thread_id"], {"user_id": "ivo"}
    with Memory.open(project / ".keepwell") as memory:
        memory.user("ivo").record([said("I have gout", id="m1")])
        endpoint.replies = [("forget_memory", '{"ids": ["m1"]}', "tool_calls")]
        (asked,) = say(client, "Forget it", thread, **ivo)["__interrupt__"]
        assert "I have gout" in asked["value"]["action_requests"][0]["description"]
        approval = {"resume": {"decisions": [{"type": "approve"}]}}
        client.runs.wait(thread, "agent", command=approval, context=ivo)
        assert memory.user("ivo").get(["m1"]) == {}


def test_it_serves_the_memory_routes_to_this_machine(client):
    url = f"{client.http.client.base_url}/memory"
    httpx.post(f"{url}/messages", json={"thread": "api", "messages": [said("My kayak is green")]})
    hits = httpx.post(f"{url}/recall", json={"query": "kayak"}).json()["hits"]
    assert hits[0]["text"] == "My kayak is green"
    assert httpx.post(f"{url}/erase", headers={"Origin": "https://example.org"}).status_code == 403
