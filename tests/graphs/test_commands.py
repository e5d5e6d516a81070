import json

from support import keepwell, said


def test_recall_shows_why(ana):
    ana.record([said("My spaniel is called Bo", id="m1"), said("The invoice is overdue")])
    shown = keepwell("recall", "dog", "--user", "ana", "--limit", 1).stdout
    assert all(part in shown for part in ("[m1]", "spaniel", "meaning"))
    hits = json.loads(keepwell("recall", "dog", "--user", "ana", "--json").stdout)
    assert (len(hits), hits[0]["id"], hits[0]["why"]["meaning"] > 0) == (2, "m1", True)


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
