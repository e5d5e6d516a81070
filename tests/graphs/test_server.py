"""The real `langgraph dev`, through langgraph-sdk."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import pytest
from langgraph_sdk import get_sync_client

from endpoint import HANG, Endpoint
from keepwell_memory import Memory
from support import BIN, ROOT, on_disk, said, texts


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(ROOT / "langgraph.json", folder)
    shutil.copytree(ROOT / "graphs", folder / "graphs")
    return folder


@pytest.fixture(scope="module")
def client(project, endpoint):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"}
    with (project / "server.log").open("w") as log:
        server = subprocess.Popen(
            [BIN / "langgraph", "dev", "--no-browser", "--no-reload", "--port", str(port)],
            cwd=project,
            env={**os.environ, **env, "OPENAI_BASE_URL": endpoint.url},
            stdout=log,
            stderr=log,
        )
    url = f"http://127.0.0.1:{port}"
    try:
        for _ in range(600):
            assert server.poll() is None, (project / "server.log").read_text()
            with suppress(httpx.TransportError):
                httpx.get(f"{url}/ok")
                break
            time.sleep(0.2)
        yield get_sync_client(url=url, api_key=None)
    finally:
        server.send_signal(signal.SIGINT)
        server.wait(60)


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
    assert (endpoint.requests[-1]["model"], endpoint.prompt[:6]) == ("other", "Rhyme.")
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
    assert set(fields) == {"user_id", "model", "system_prompt", "remember"}
    assert all(field["description"] for field in fields.values())
    assert set(schemas["input_schema"]["properties"]) == {"messages"}


def eventually(condition):
    deadline = time.time() + 90
    while not condition():
        assert time.time() < deadline
        time.sleep(0.3)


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
    assert (len(messages), "lupus" in endpoint.prompt) == (4, False)
