"""Memory over HTTP: the app by itself, and under `keepwell serve`."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import jwt
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from mcp import Client

from command import keepwell
from conftest import missing
from endpoint import Endpoint
from keepwell_graphs import build_api
from keepwell_graphs.api import MAX_BODY
from keepwell_memory import SetupError
from servers import eventually, serving
from support import BIN, ROOT, said, texts

SECRET = "a secret for tests, long enough to pass"
PRIVATE = "I have sarcoidosis"


def bearer(user, secret=SECRET, **claims):
    token = jwt.encode({"sub": user, "exp": time.time() + 600, **claims}, secret)
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def client(memory, monkeypatch):
    monkeypatch.setenv("KEEPWELL_JWT_SECRET", SECRET)
    (app := FastAPI()).mount("/v1", build_api(memory.sharing(["team"])))
    url = "http://testserver/v1/memory"
    return lambda user, **claims: TestClient(app, url, headers=bearer(user, **claims))


def test_each_route_does_its_job(client, ana):
    api = client("ana")
    [id] = api.post("messages", json={"thread": "a/b", "messages": [said(PRIVATE)]}).json()["ids"]
    assert api.post("recall", json={"query": "illness"}).json()["hits"][0]["id"] == id
    assert PRIVATE in api.post("context", json={"query": "illness"}).json()["context"]
    for n in (1, 2, 3):
        fact = api.post(
            "facts", json={"text": f"Paid {n}.10", "topic": "A/B", "value": n + 0.1}
        ).json()
    fact = api.put(f"facts/{fact['id']}", json={"text": "Paid 4.10"}).json()
    assert api.get("topics/tally", params={"topic": "a/b"}).json()["totals"][0]["total"] == "7.3"
    first = api.get("facts", params={"limit": 2}).json()
    assert api.get("facts", params={"offset": first["next"]}).json() == {
        "items": [fact],
        "next": None,
    }
    api.post(f"facts/{fact['id']}/retract")
    api.post("topics/rename", json={"old": "a/b", "new": "Food"})
    assert [(t["name"], t["count"]) for t in api.get("topics").json()["items"]] == [("Food", 2)]
    api.post("facts", json={"text": "Is Ana", "importance": 1})
    assert "Is Ana" in api.get("profile").json()["profile"]
    assert api.get("conversations").json()["items"][0]["id"] == "a/b"
    assert api.get("conversations/a/b").json()["items"][0]["content"] == PRIVATE
    api.put("documents/x/y", json={"text": "Refunds take a week."})
    assert api.get("documents").json()["items"][0]["id"] == "x/y"
    assert api.delete("documents/x/y").status_code == 204
    assert list(map(json.loads, api.get("export").text.splitlines())) == list(ana.export())
    assert api.post("forget", json={"ids": [id]}).json()["receipt"]["ids"] == [id]
    api.post("erase")
    assert list(ana.export()) == []


def test_forgetting_has_a_dry_run_and_ticks(client, ana):
    api = client("ana")
    one, other = ana.record([said(PRIVATE, thread="a"), said("Is sarcoidosis rare?", thread="b")])
    fact = ana.remember("Asked how rare it is", sources=[other])
    listed = api.post("forget", json={"ids": [one], "dry_run": True}).json()
    assert "[ ]" in listed["lines"][other]
    longer = api.post(
        "forget", json={"checklist": listed["checklist"], "ticked": [one, other]}
    ).json()
    assert not longer["done"]
    assert len(ana.get([one, other, fact.id])) == 3
    assert api.post("forget", json={"checklist": longer["checklist"]}).json()["done"]
    assert ana.get([one, other, fact.id]) == {}


def test_a_second_user_reaches_nothing_through_any_route(client, ana):
    [id] = ana.record([said(PRIVATE)], thread="t")
    fact = ana.remember(PRIVATE, importance=1, topic="t", value=7).id
    ana.add_document(PRIVATE, id="t")
    ana.share(lesson := ana.learn("Asked about health", PRIVATE).id, to="doctors")
    before, bo = list(ana.export()), client("bo", scope="keepwell:share:team")
    listed = client("ana").post("forget", json={"ids": [id], "dry_run": True}).json()["checklist"]
    bodies = {
        "recall": [{"query": PRIVATE, "thread": "t"}],
        "context": [{"query": "illness"}],
        "forget": [
            {"ids": [id, fact]},
            {"thread": "t"},
            {"checklist": listed},
            {"checklist": listed, "dry_run": True},
        ],
        "skip": [{"day": "2025-01-01"}],
        "learn": [{"when": "Now", "do": "This", "sources": [id]}],
        "share": [{"to": "team"}, {"to": "team", "dry_run": True}],
        "withdraw": [{}],
        "rename_topic": [{"old": "t", "new": "u"}],
        "record": [{"thread": "t", "messages": [said("Hello", id=id)]}],
        "remember": [{"text": "Hello", "sources": [id]}],
    }
    for path, methods in bo.get("openapi.json").json()["paths"].items():
        for method, route in methods.items():
            item = {"facts": fact, "lessons": lesson}.get(path.split("/")[2], "t")
            url = path.removeprefix("/memory/").replace("{id}", item)
            for body in bodies.get(route["operationId"], [{"text": "Hello"}]):
                given = {"json": body, "params": {"topic": "t"} if "tally" in url else {}}
                response = bo.request(method, url, **given)
                assert response.status_code in (200, 204, 404)
                assert "sarcoidosis" not in response.text
                assert (
                    bo.request(method, url, headers=bearer("ana", "x" * 40), **given).status_code
                    == 401
                )
    assert list(ana.export()) == before
    assert ana.shared_copies(lesson)
    assert client("team").post("erase").status_code == 403


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("messages", {"messages": [{"role": "boss", "content": "x"}]}, "role"),
        ("messages", {"messages": [said(" ")]}, "content"),
        ("messages", {"messages": [said("x", at="soon")]}, "at"),
        ("messages", {"messages": [], "user_id": "bo"}, "user_id"),
        ("recall", {}, "query"),
        ("recall", {"query": "x", "limit": -1}, "limit"),
        ("recall", {"query": "x", "where": {"n": {"$near": 1}}}, "where"),
        ("recall", {"query": "x", "thread": "\ud800"}, "thread"),
        ("facts", {"text": "x", "value": float("nan")}, "value"),
        ("forget", {}, "ids"),
        ("forget", {"checklist": {"steps": [{}]}}, "checklist"),
    ],
)
def test_bad_input_names_its_field(client, path, body, field):
    response = client("ana").post(
        path, content=json.dumps(body), headers={"content-type": "application/json"}
    )
    assert response.status_code in (400, 422)
    assert re.search(rf'["`]{field}["`]', response.text)


def test_an_unknown_id_a_long_body_and_odd_text(client, ana):
    api = client("ana")
    assert api.post("forget", json={"ids": ["nope"]}).status_code == 404
    assert api.post("recall", json={"query": "x" * MAX_BODY}).status_code == 413
    ana.record([said("half a pair \ud83d")])
    assert api.post("recall", json={"query": "pair"}).json()["hits"][0]["text"].endswith("\ud83d")


def test_the_app_is_not_built_without_a_way_to_know_the_user(memory):
    with pytest.raises(SetupError, match="KEEPWELL_JWT_SECRET"):
        build_api(memory)
    assert "KEEPWELL_JWT_SECRET" in keepwell("serve", "--host", "0.0.0.0").stderr


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """`keepwell serve` with no authentication: its address, the link that it prints, its model."""
    folder = tmp_path_factory.mktemp("serve")
    with (
        Endpoint() as endpoint,
        serving([BIN / "keepwell", "serve"], folder, OPENAI_BASE_URL=endpoint.url) as url,
    ):
        yield url, re.search(r"http\S+", (folder / "server.log").read_text())[0]


@pytest.mark.slow
def test_with_no_auth_it_is_closed_to_all_but_the_link(alone):
    url, link = alone
    assert httpx.get(f"{link}memory/facts").status_code == 200
    for path in ("memory/erase", "mcp"):
        assert httpx.post(f"{url}/{path}").status_code == 401
        for headers in ({"Origin": "https://example.org"}, {"Host": "example.org"}):
            assert httpx.post(link + path, headers=headers).status_code == 403


@pytest.mark.slow
def test_the_official_mcp_client_works_over_http(alone):
    async def tools():
        async with Client(f"{alone[1]}mcp") as client:
            return {tool.name: tool.annotations for tool in (await client.list_tools()).tools}

    hints = asyncio.run(tools())
    assert hints["search_memory"].read_only_hint
    assert hints["correct_memory"].destructive_hint


@pytest.mark.typescript
def test_the_typescript_example(alone, tmp_path):
    if not shutil.which("npm"):
        missing("npm")
    shutil.copytree(
        ROOT / "examples/typescript",
        here := tmp_path / "ts",
        ignore=shutil.ignore_patterns("node_modules", "*lock*"),
    )
    subprocess.run(["npm", "install", "--silent"], cwd=here, check=True)
    env = {**os.environ, "KEEPWELL_API": alone[1]}
    lines = subprocess.check_output(["npm", "start"], cwd=here, env=env, text=True).splitlines()
    assert {"Recalled: I'm allergic to shellfish.", "Spent: 15.55 EUR", "Forgotten."} <= set(lines)


@pytest.mark.slow
def test_with_tokens_each_mcp_call_is_its_own_users_and_upkeep_runs(store, memory, tmp_path):
    def search(user):
        params = {"name": "search_memory", "arguments": {"query": "locker"}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = bearer(user) | {"Accept": "application/json, text/event-stream"}
        return re.findall(
            r"of (\w+) is", httpx.post(f"{url}/mcp", json=body, headers=headers, timeout=60).text
        )

    for user in ("ana", "bo"):
        memory.user(user).record([said(f"The locker of {user} is 41", at="2026-01-01")])
    with Endpoint() as endpoint:
        endpoint.extraction = {
            "facts": [{"quote": "locker of ana", "text": "Has a locker"}],
            "relations": [],
        }
        env = {
            "OPENAI_BASE_URL": endpoint.url,
            "KEEPWELL_URL": str(store),
            "KEEPWELL_JWT_SECRET": SECRET,
        }
        with serving([BIN / "keepwell", "serve"], tmp_path, **env) as url:
            users = ["ana", "bo"] * 8
            assert list(map(set, ThreadPoolExecutor(8).map(search, users))) == [{u} for u in users]
            eventually(lambda: texts(memory.user("ana").facts()) == ["Has a locker"])
