import json
import logging
import shutil
import signal

import pytest

from keepwell_memory import Memory, SetupError
from keepwell_memory.views import chroma_server
from servers import eventually
from support import said, upkeep

NOTES = ["My spaniel is called Bo", "The invoice is overdue", "We fly to Kyoto"]


@pytest.fixture
def memory(store, chroma, monkeypatch):
    monkeypatch.setattr(chroma_server, "RETRY_AFTER", 0.2)
    with Memory.open(store, chroma_url=chroma.url) as opened:
        opened.user("ana").record([said(note, id=str(n)) for n, note in enumerate(NOTES)])
        yield opened


def holds(chroma, user, count):
    """Recalls until the server has caught up. Every answer meanwhile must be right."""

    def caught_up():
        assert user.recall("dog")[0].text == NOTES[0]
        return len(chroma.records()) == count

    return eventually(caught_up)


def test_processes_share_ids_and_vectors_and_no_text(store, chroma, ana, caplog):
    caplog.set_level(logging.DEBUG)
    holds(chroma, ana, 3)
    with Memory.open(store, chroma_url=chroma.url) as other:
        eventually(lambda: holds(chroma, other.user("ana"), 3) and caplog.text.count("/query") > 5)
    log = [record.getMessage() for record in caplog.records]
    assert [sum(f"/{call}" in line for line in log) > 1 for call in ("upsert", "query")] == [
        False,
        True,
    ]
    assert any(line.startswith("search_memory ms=") for line in log)
    assert not any(word in f"{chroma.records()} {log}" for word in ("spaniel", "dog", "'ana'"))


@pytest.mark.parametrize("fault", ["down", "hung", "wiped", "behind"])
def test_recall_answers_and_the_view_heals(chroma, ana, caplog, monkeypatch, fault):
    holds(chroma, ana, 3)
    with ana._store.search() as view:
        vectors = view.vectors
    eventually(lambda: not vectors._behind)  # The server has them before it has said so.
    if fault == "hung":
        chroma.process.send_signal(signal.SIGSTOP)
    elif fault == "behind":
        id, _, owner = chroma.records()[0]
        ana._store.chroma.call(owner["user"], "delete", ids=[id])
    else:
        chroma.kill()
    if fault == "wiped":
        shutil.rmtree(chroma.folder / "data")
        chroma.start()
    ana.record([said("My cat is called Miso")])
    assert [ana.recall(query)[0].text[:6] for query in ("dog", "kitten")] == ["My spa", "My cat"]
    assert "Recall is degraded" in caplog.text
    if fault == "hung":
        chroma.process.send_signal(signal.SIGCONT)
    elif fault == "down":
        chroma.start()
    holds(chroma, ana, 4)


def test_erasure_reaches_it_even_later(store, chroma, memory, ana, caplog):
    (bo := memory.user("bo")).record([said(NOTES[0])])
    holds(chroma, ana, 3)
    holds(chroma, bo, 4)
    assert not ana.forget("1").vectors_pending
    holds(chroma, ana, 3)
    assert "degraded" not in caplog.text
    with Memory.open(store) as unaware:
        assert unaware.user("ana").erase().vectors_pending
    upkeep(memory)
    assert len(chroma.records()) == 1


def test_a_key_needs_the_opt_in(tmp_path, chroma):
    with pytest.raises(SetupError, match="KEEPWELL_PLAIN_VECTORS"):
        Memory.open(tmp_path / "sealed", key="k", chroma_url=chroma.url)
    with Memory.open(tmp_path / "sealed", key="k", chroma_url=chroma.url, plain_vectors=True) as it:
        it.user("ana").record([said(NOTES[0])])
        holds(chroma, it.user("ana"), 1)


def test_erasure_reaches_the_vectors_from_before_a_move(memory, ana, chroma, tmp_path):
    holds(chroma, ana, 3)
    with Memory.open(tmp_path / "new", chroma_url=chroma.url) as moved:
        moved.restore(memory.export())
        moved.user("ana").erase()
    assert not chroma.records()


def test_a_password_in_the_url_is_not_logged(memory, store, chroma, caplog):
    caplog.set_level(logging.INFO)
    with Memory.open(store, chroma_url=chroma.url.replace("//", "//me:hunter2@")) as guarded:
        holds(chroma, guarded.user("ana"), 3)
    assert "HTTP Request" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_chats_vectors_are_sent_together(chroma, ana, caplog):
    holds(chroma, ana, 3)
    caplog.set_level(logging.INFO)
    for n in range(10):
        ana.record([said(f"Parcel {n} has come")])
        assert ana.recall(f"parcel {n}")[0].text == f"Parcel {n} has come"
    holds(chroma, ana, 13)
    assert caplog.text.count("/upsert") <= 2  # The log may have the end of the first one too.


@pytest.mark.parametrize("quirk", ["a vector is out of reach", "a search meets a write"])
def test_what_a_sound_server_does_under_load_degrades_nothing(chroma, ana, caplog, quirk):
    holds(chroma, ana, 3)
    searches = []

    def meddle(response):
        if response.url.path.endswith("/query"):
            searches.append(response)
            if quirk == "a vector is out of reach":
                [ids] = json.loads(response.read())["ids"]
                response._content = json.dumps({"ids": [ids[1:]]}).encode()
            elif len(searches) % 2:
                response.status_code = 500

    ana._store.chroma._http.event_hooks["response"].append(meddle)
    eventually(lambda: holds(chroma, ana, 3) and len(searches) > 3)
    assert "degraded" not in caplog.text
