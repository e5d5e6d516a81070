"""MCP over HTTP with tokens: where a client signs in, and which origins may call."""

import time

import jwt
import pytest
from fastapi.testclient import TestClient

from keepwell_graphs.api import serving
from keepwell_graphs.settings import Settings
from keepwell_memory import SetupError

SECRET = "a secret for tests, long enough to pass"
URL = "https://memory.test/mcp"
ISSUER = "https://login.test"
METADATA = "https://memory.test/.well-known/oauth-protected-resource/mcp"
SIGN_IN = {"jwt_secret": SECRET, "jwt_issuer": ISSUER, "jwt_audience": URL, "mcp_url": URL}


def served(memory, **settings):
    return TestClient(
        serving.build(memory, Settings(**settings), "local")[0], "https://memory.test"
    )


def bearer(**claims):
    token = jwt.encode({"sub": "ana", "exp": time.time() + 600, **claims}, SECRET)
    return {"Authorization": f"Bearer {token}"}


def list_tools(client, headers):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    accept = {"Accept": "application/json, text/event-stream"}
    return client.post("/mcp", json=body, headers=accept | headers)


def test_a_refusal_leads_a_client_to_its_provider(memory):
    with served(memory, **SIGN_IN) as client:
        refusal = list_tools(client, {})
        assert refusal.status_code == 401
        assert refusal.headers["WWW-Authenticate"] == f'Bearer resource_metadata="{METADATA}"'
        metadata = client.get(METADATA).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (URL, [ISSUER])


def test_a_token_must_be_from_the_issuer_and_for_this_server(memory):
    right = {"iss": ISSUER, "aud": URL}
    wrong = [right | {"iss": "https://other.test"}, right | {"aud": "other"}, {"aud": URL}]
    with served(memory, **SIGN_IN) as client:
        statuses = [list_tools(client, bearer(**each)).status_code for each in (right, *wrong)]
    assert statuses == [200, 401, 401, 401]


def test_only_its_own_and_listed_origins_may_call(memory):
    token = bearer(iss=ISSUER, aud=URL)
    origins = {
        "https://memory.test": 200,
        "https://app.test": 200,
        "vscode-file://vscode-app": 200,
        "http://memory.test": 403,
        "https://other.test": 403,
        "null": 403,
    }
    with served(memory, **SIGN_IN, mcp_origins="https://app.test/, vscode-file://*") as client:
        for origin, status in origins.items():
            assert list_tools(client, token | {"Origin": origin}).status_code == status, origin
        assert list_tools(client, {"Origin": "https://other.test"}).status_code == 403


def test_a_secret_alone_serves_clients_that_bring_a_token(memory):
    with served(memory, jwt_secret=SECRET) as client:
        assert list_tools(client, bearer()).status_code == 200
        assert list_tools(client, bearer() | {"Origin": "https://other.test"}).status_code == 403
        assert list_tools(client, {}).headers["WWW-Authenticate"] == "Bearer"
        assert client.get(METADATA).status_code == 404


@pytest.mark.parametrize("missing", ["jwt_secret", "jwt_issuer", "jwt_audience"])
def test_half_a_setup_is_named(memory, missing):
    with pytest.raises(SetupError, match=f"KEEPWELL_{missing.upper()}"):
        served(memory, **SIGN_IN | {missing: None})
