import subprocess
import sys

import numpy as np
import pytest
from chromadb import Collection

from keepwell_memory import Memory
from keepwell_memory.views import cache, vectors
from support import said, texts


@pytest.fixture
def searches(monkeypatch):
    """How many hits each of Chroma's searches gave."""
    counts, search = [], Collection.query

    def counted(*args, **kwargs):
        hits = search(*args, **kwargs)
        counts.append(len(hits["ids"][0]))
        return hits

    monkeypatch.setattr(Collection, "query", counted)
    return counts


def test_chroma_finds_by_meaning(ana, searches):
    ana.record([said("My spaniel is called Bo"), said("The invoice is overdue")])
    for _ in range(2):  # A process that asks only once doesn't fill it.
        assert ana.recall("dog")[0].text == "My spaniel is called Bo"
    with ana._store.search() as view, view.vectors._loading:
        searches.clear()
    assert ana.recall("dog")[0].text == "My spaniel is called Bo"
    assert searches == [2]


def test_a_long_history_is_scanned_until_chroma_has_it(searches):
    points = np.random.default_rng(0).normal(size=(1000, 1, 32)).astype(np.float32)
    index, everything = vectors.VectorIndex(vectors.InProcess), np.ones(1000, bool)
    index.add_rows(1000)
    embedded = [vectors.Embedded(each.astype(np.float16).tobytes(), [b""], b"") for each in points]
    index.fill(list(range(1000)), embedded)
    assert 7 in index.nearest(points[7, 0], 10, everything)
    assert not index._loading.locked()
    assert searches == []
    assert 7 in index.nearest(points[7, 0], 10, everything)
    searches.clear()
    with index._loading:  # Free again once the background is done.
        assert index._backend.loaded == 1000
    assert 7 in index.nearest(points[7, 0], 10, everything)
    assert searches == [10]


@pytest.mark.conformance
def test_a_view_sees_another_handles_writes(store, ana):
    assert ana.recall("anything") == []
    with Memory.open(store) as other:
        fact = other.user("ana").remember("I play the oboe")
        assert texts(ana.recall("instrument")) == ["I play the oboe"]
        other.user("ana").retract(fact.id)
        assert ana.recall("instrument") == []


def test_an_evicted_view_is_rebuilt(memory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_USERS", 2)
    for name in "abcd":
        memory.user(name).record([said(f"I am {name}")])
    for name in "abcdabcd":
        assert texts(memory.user(name).recall("who?")) == [f"I am {name}"]
    assert len(memory._views._users) == 2


def test_a_host_apps_chroma_is_left_alone(store):
    script = """
import sys, chromadb
from keepwell_memory import Memory
ana = Memory.open(sys.argv[1]).user("ana")
ana.remember("I play the oboe")
for _ in range(2):  # A process that asks only once doesn't fill Chroma.
    ana.recall("oboe")
with ana._store.search() as view, view.vectors._loading:
    assert view.vectors._backend.loaded
host = chromadb.EphemeralClient(chromadb.Settings(allow_reset=True))
print(host.list_collections(), host.reset(), len(ana.recall("instrument")))
"""
    ran = subprocess.run([sys.executable, "-c", script, store], capture_output=True, text=True)
    assert ran.stdout == "[] True 1\n", ran.stderr
