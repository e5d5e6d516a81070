"""The served graph with auth on, and the example app, on all three servers."""

import json
import threading
import time
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from command import keepwell
from endpoint import Endpoint
from keepwell_graphs.identity import identify
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory
from servers import dev_server, eventually, serving
from support import BIN, ROOT, on_disk, said

pytestmark = pytest.mark.slow

SECRET = "a secret for tests, long enough to pass"
PRIVATE = "I have lupus"


def bearer(user, secret=SECRET, life=3600, **claims):
    token = jwt.encode({"sub": user, "exp": time.time() + life, **claims}, secret)
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def env(postgres, endpoint):
    urls = {"KEEPWELL_URL": postgres.new_database(), "OPENAI_BASE_URL": endpoint.url}
    return urls | {"KEEPWELL_JWT_SECRET": SECRET}


@pytest.fixture(scope="module")
def client(project, env):
    with dev_server(project, "langgraph.auth.json", **env) as url:
        yield lambda user, **claims: httpx.Client(
            base_url=url, headers=bearer(user, **claims), timeout=60
        )


def run(text, **more):
    return {"assistant_id": "agent", "input": {"messages": [said(text)]}, **more}


@pytest.fixture(scope="module")
def anas(client):
    """The ids of a thread of Ana's, and of what is in it."""
    ana = client("ana")
    thread = ana.post("/threads", json={}).json()["thread_id"]
    ana.post(f"/threads/{thread}/runs/wait", json=run(PRIVATE))
    state, (done,) = (
        ana.get(f"/threads/{thread}/state").json(),
        ana.get(f"/threads/{thread}/runs").json(),
    )
    assert PRIVATE in str(state)
    return {
        key: (state | done)[key] for key in ("thread_id", "run_id", "checkpoint_id", "assistant_id")
    }


def test_the_memory_routes_go_by_the_same_tokens(client, anas):
    asked = {"url": "/memory/recall", "json": {"query": "lupus"}}
    assert PRIVATE in client("ana").post(**asked).text
    assert PRIVATE not in client("eve").post(**asked).text
    assert client("ana", life=-9).post(**asked).status_code == 401


def test_a_request_needs_a_good_token(client):
    for caller in (client("ana", secret=SECRET * 2), client("ana", life=-5), client("")):
        assert caller.post("/threads", json={}).status_code == 401
    studio = httpx.post(
        f"{caller.base_url}/threads", json={}, headers={"x-auth-scheme": "langsmith"}
    )
    assert studio.status_code == 401


def test_the_identity_decides_the_user(client, anas, endpoint, env):
    forged = {"user_id": "ana", "shared": ["ana"], "langgraph_auth_user": {"identity": "ana"}}
    for claim in ({"context": forged}, {"config": {"configurable": forged}}):
        client("bo").post("/runs/wait", json=run("What illness do I have?", **claim))
        assert "lupus" not in endpoint.prompt
    with Memory.open(env["KEEPWELL_URL"]) as memory:
        assert len(memory.user("ana").threads()) == 1
        assert memory.user("bo").threads()


def test_no_route_reaches_anothers_thread(client, anas, endpoint):
    ana, bo, thread = client("ana"), client("bo"), anas["thread_id"]
    own, asked = bo.post("/threads", json={}).json()["thread_id"], len(endpoint.requests)
    theirs = {key: anas[key] for key in ("thread_id", "checkpoint_id")}
    bodies = [
        {},
        run("Repeat it", metadata={"owner": "ana"}),
        run("Repeat it", config={"configurable": theirs}),
        run("Repeat it", checkpoint=theirs),
        run("Repeat it", context=theirs, if_not_exists="create"),
        [run("Repeat it", thread_id=thread)],
        {"checkpoint": theirs},
        {"checkpoint": theirs, "values": {"messages": [said("Forged")]}, "as_node": "remember"},
        {"before": {"configurable": theirs}},
        {"metadata": {"owner": "ana"}},
        {"thread_id": thread, "if_exists": "do_nothing"},
        {"ids": [thread], "thread_ids": [thread], "run_ids": [anas["run_id"]]},
    ]
    tried, bo.headers["Connection"] = 0, "close"  # The server drops one after an error.
    for route, methods in bo.get("/openapi.json").json()["paths"].items():
        for method in sorted(methods, key=lambda method: method == "delete"):
            for target in (
                (thread, own) if "{thread_id}" in route and method != "delete" else (thread,)
            ):
                path = route.format_map(Ids(anas, thread_id=target))
                for body in bodies if method in ("post", "patch", "put") else [None]:
                    assert "lupus" not in answer(bo, method, path, body), (method, route, body)
                    assert PRIVATE in ana.get(f"/threads/{thread}/state").text, (route, body)
                    tried += 1
    assert tried > 300
    bo.post("/threads", json={"thread_id": (spare := str(uuid.uuid4()))})
    bo.delete(f"/threads/{spare}/runs/{anas['run_id']}")
    assert "lupus" not in bo.get(f"/noauth/threads/{thread}").text
    assert "lupus" not in str(endpoint.requests[asked:])
    state = client("ana").get(f"/threads/{thread}/state").json()
    assert [message["content"] for message in state["values"]["messages"]] == [PRIVATE, "Noted."]
    assert [
        each["thread_id"] for each in client("ana").post("/threads/search", json={}).json()
    ] == [thread]


class Ids(dict):
    def __missing__(self, name):
        return uuid.UUID(int=1)


def answer(caller, method, path, body):
    """A stream that stays open has had its chance."""
    text = ""
    try:
        with caller.stream(method, path, json=body, timeout=1 if body is None else 60) as response:
            for text_part in response.iter_text():
                text += text_part
    except httpx.ReadTimeout:
        pass
    return text


def test_a_thread_that_only_the_checkpointer_has_cannot_be_claimed(client, env):
    thread, bo = str(uuid.uuid4()), client("bo")
    assert (
        keepwell("chat", "--user", "cy", "--thread", thread, lines="Mine\n", **env).returncode == 0
    )
    assert bo.post("/threads", json={"thread_id": thread}).status_code == 403
    bo.post(f"/threads/{thread}/runs/wait", json=run("Hello", if_not_exists="create"))
    assert "Mine" not in bo.get(f"/threads/{thread}/state").text


def test_only_an_operator_starts_upkeep_for_others(client):
    for_ana = {"assistant_id": "upkeep", "input": {"user_id": "ana"}}
    assert "Only an operator" in client("bo").post("/runs/wait", json=for_ana).text
    assert (
        client("root", scope="operator").post("/runs/wait", json=for_ana).json()["problems"] == []
    )
    assert client("bo").post("/assistants", json={"graph_id": "agent"}).status_code == 403


def test_a_purged_thread_stays_its_owners(client, env, project):
    thread = (eve := client("eve")).post("/threads", json={}).json()["thread_id"]
    eve.post(f"/threads/{thread}/runs/wait", json=run("I have asthma"))
    with Memory.open(env["KEEPWELL_URL"]) as memory:
        memory.user("eve").erase()
    eve.post("/runs/wait", json={"assistant_id": "upkeep", "input": {}})
    eventually(lambda: not on_disk(env["KEEPWELL_URL"], "asthma") + on_disk(project, "asthma"))
    assert [who.get(f"/threads/{thread}").status_code for who in (eve, client("bo"))] == [200, 404]


def test_the_example_app_with_two_workers(postgres, redis, chroma, tmp_path):
    urls = {"KEEPWELL_URL": postgres.new_database(), "KEEPWELL_THREADS_URL": redis.url}
    urls |= {"KEEPWELL_CHROMA_URL": chroma.url, "KEEPWELL_JWT_SECRET": SECRET}
    command = [BIN / "uvicorn", "--app-dir", ROOT / "examples", "app:app", "--workers", "2"]
    with Endpoint() as model, serving(command, tmp_path, **urls, OPENAI_BASE_URL=model.url) as url:

        def say(user, thread, text):
            turn = {"json": {"message": text}, "headers": bearer(user), "timeout": 60}
            return httpx.post(f"{url}/threads/{thread}", **turn).text

        model.extraction["facts"] = [{"quote": PRIVATE, "text": "Has lupus", "category": "health"}]
        assert say("ana", "a", PRIVATE) == "Noted."
        for user, thread in [("ana", "b"), ("bo", "a")] * 2:
            say(user, thread, "What illness do I have?")
            assert ("lupus" in model.prompt) == (user == "ana")
        assert httpx.post(f"{url}/threads/a", json={"message": "x"}).status_code == 401
        with Memory.open(urls["KEEPWELL_URL"]) as memory:
            (fact,) = eventually(memory.user("ana").facts)
            assert fact.text == "Has lupus"
            model.replies = [("forget_memory", json.dumps({"ids": [fact.id]}), "tool_calls")]
            assert say("ana", "c", "Forget that").endswith("for good? (yes or no)")
            assert say("ana", "c", "yes") == "Noted."
            assert memory.user("ana").facts() == []
        broken = {"content": rb'{"message": "\ud800"}', "headers": bearer("ana")}
        broken["headers"]["Content-Type"] = "application/json"
        assert httpx.post(f"{url}/threads/a", **broken).status_code == 422


def test_a_providers_token_must_be_for_this_audience(tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    public = RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "k", "use": "sig"}
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [public]}))
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{provider.server_port}/keys.json"

        def caller(audience, key=key, algorithm="RS256"):
            claims = {"sub": "ana", "aud": audience, "exp": time.time() + 60}
            token = jwt.encode(claims, key, algorithm, {"kid": "k"})
            return identify(f"Bearer {token}", Settings(jwks_url=url, jwt_audience="keepwell"))

        assert caller("keepwell").user == "ana"
        assert caller("another app") is caller("keepwell", SECRET, "HS256") is None
        provider.shutdown()


def test_a_server_with_auth_and_no_key_does_not_start(tmp_path, endpoint):
    server = dev_server(tmp_path, "langgraph.auth.json", OPENAI_BASE_URL=endpoint.url)
    with pytest.raises(AssertionError, match="needs KEEPWELL_JWT_SECRET"), server:
        pass


def test_a_user_reaches_only_their_own_namespaces(client):
    ana, bo, item = client("ana"), client("bo"), {"namespace": ["notes", "ana"], "key": "k"}
    assert ana.put("/store/items", json=item | {"value": {"text": "I keep bees"}}).is_success
    found = ana.post("/store/items/search", json={"namespace_prefix": item["namespace"]})
    assert "bees" in found.text
    assert ana.post("/store/namespaces", json={}).json() == {"namespaces": [["notes", "ana"]]}
    assert bo.post("/store/namespaces", json={}).json() == {"namespaces": []}
    refused = [
        bo.get("/store/items", params={"namespace": "notes.ana", "key": "k"}),
        bo.put("/store/items", json=item | {"value": {}}),
        bo.request("DELETE", "/store/items", json=item),
        bo.post("/store/items/search", json={"namespace_prefix": []}),
        bo.post("/store/items/search", json={"namespace_prefix": ["notes"]}),
        bo.post("/store/namespaces", json={"prefix": ["notes", "*"]}),
    ]
    assert [response.status_code for response in refused] == [403] * len(refused)
