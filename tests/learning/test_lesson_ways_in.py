"""Lessons through the commands, HTTP and the page."""

import html
import json
import threading
import time

import httpx
import jwt
import pytest
from fastapi.testclient import TestClient

from command import keepwell
from keepwell_graphs import build_api
from keepwell_graphs.browse import serve
from learning.oncall import DO, SEEN, WHEN

SECRET = "a secret for tests, long enough to pass"


@pytest.fixture
def lesson(ana):
    return ana.learn(WHEN, DO, seen=SEEN)


def test_the_command_shows_what_a_team_would_get_and_asks(memory, lesson):
    def lessons(*args, **options):
        return keepwell("lessons", "--user", "ana", *args, **options)

    refused = lessons("share", lesson.id, "--to", "team", lines="no\n")
    assert DO in refused.stderr
    assert "acme" not in refused.stderr
    assert (refused.returncode, memory.user("team").lessons()) == (1, [])
    assert "acme" in lessons("share", lesson.id, "--to", "team", "--seen", lines="yes\n").stderr
    assert "Shared with team, with what was seen" in lessons().stdout
    [listed] = json.loads(lessons("--json").stdout)
    assert (listed["when"], listed["shared"]["team"]["seen"]) == (WHEN, SEEN)
    assert "Withdrawn from 'team'" in lessons("withdraw", lesson.id).stdout
    assert memory.user("team").lessons() == []


def test_over_http_sharing_needs_its_own_right(memory, monkeypatch):
    def client(user, scope=""):
        token = jwt.encode({"sub": user, "exp": time.time() + 600, "scope": scope}, SECRET)
        headers = {"Authorization": f"Bearer {token}"}
        return TestClient(app, "http://testserver/memory", headers=headers)

    monkeypatch.setenv("KEEPWELL_JWT_SECRET", SECRET)
    app, team = build_api(memory.sharing(["team"])), memory.user("team")
    id = client("ana").post("lessons", json={"when": WHEN, "do": DO, "seen": SEEN}).json()["id"]
    share, rights = f"lessons/{id}/share", "keepwell:share:team keepwell:share:bo"
    api = client("ana", rights)
    assert client("ana").post(share, json={"to": "team"}).status_code == 403
    assert client("bo", rights).post(share, json={"to": "team"}).status_code == 404
    assert api.post(share, json={"to": "bo"}).status_code == 404
    preview = api.post(share, json={"to": "team", "dry_run": True}).json()
    assert (preview, team.lessons()) == ({"when": WHEN, "do": DO, "seen": None}, [])

    assert api.post(share, json={"to": "team"}).json() == preview
    assert api.get("lessons").json()["items"][0]["shared"] == {"team": preview}
    assert client("ana").post(f"lessons/{id}/withdraw").json() == {"scopes": ["team"]}
    assert team.lessons() == []


def test_the_page_previews_shares_and_withdraws(memory, ana, lesson):
    server, link = serve(ana, 0, 1_000, lambda listed: listed, lambda done: done, ["team"])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    origin = {"Origin": link.rsplit("/", 2)[0]}
    with httpx.Client(base_url=link, headers=origin, follow_redirects=True) as page:
        assert SEEN in html.unescape(page.get("lessons").text)
        asked = {"id": lesson.id, "to": "team"}
        preview = page.get("share", params=asked).text
        assert DO in preview
        assert "acme" not in preview
        assert memory.user("team").lessons() == []
        assert page.post("share", params=asked | {"to": "bo"}).status_code == 404
        assert "has a copy" in page.post("share", params=asked).text
        assert "shared with" in page.get("forget", params={"id": lesson.id}).text
        page.post("withdraw", data={"id": lesson.id, "scope": "team"})
        assert memory.user("team").lessons() == []
    server.shutdown()
