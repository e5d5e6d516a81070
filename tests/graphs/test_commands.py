import json

from command import keepwell
from support import said


def test_recall_shows_why(ana):
    ana.record([said("My spaniel is called Bo", id="m1"), said("The invoice is overdue")])
    shown = keepwell("recall", "dog", "--user", "ana", "--limit", 1).stdout
    assert all(part in shown for part in ("[m1]", "spaniel", "meaning"))
    hits = json.loads(keepwell("recall", "dog", "--user", "ana", "--json").stdout)
    assert len(hits) == 2
    assert hits[0]["id"] == "m1"
    assert hits[0]["why"]["meaning"] > 0


def test_only_reindex_changes_the_embedder(ana, endpoint):
    ana.record([said("My spaniel is called Bo")])
    recall = ("recall", "dog", "--user", "ana")
    assert "spaniel" in keepwell(*recall, OPENAI_BASE_URL=endpoint.url).stdout
    assert endpoint.requests == []

    other = {"OPENAI_BASE_URL": endpoint.url, "KEEPWELL_EMBEDDER": "other"}
    assert "keepwell reindex" in keepwell(*recall, **other).stderr
    assert keepwell("reindex", **other).returncode == 0
    assert "spaniel" in keepwell(*recall, **other).stdout
    assert [r["input"] for r in endpoint.requests] == [["My spaniel is called Bo"], ["dog"]]


def test_ingest_and_impact(tmp_path):
    file = tmp_path / "compose.yaml"
    file.write_text("services: {web: {image: a, depends_on: [db]}, db: {image: postgres}}")
    assert keepwell("ingest", file, "--user", "infra").stdout == "+ web DEPENDS_ON db\n"
    assert "No entity is named db" in keepwell("impact", "db").stderr
    shared = {"KEEPWELL_SHARED": "infra, docs"}
    assert keepwell("impact", "db", **shared).stdout == "db\n└── web: web DEPENDS_ON db\n"
    assert keepwell("impact", "db", "--mermaid", **shared).stdout.startswith("graph RL")
    (web,) = json.loads(keepwell("impact", "db", "--json", **shared).stdout)
    assert web["name"] == "web"
    assert web["path"][0]["sources"] == [str(file)]


def test_an_event_prints_as_json(ana):
    ana.remember("Flies to Lima", on="2030-03-04")
    [event] = json.loads(keepwell("facts", "--user", "ana", "--json").stdout)
    assert event["on"] == "2030-03-04"
