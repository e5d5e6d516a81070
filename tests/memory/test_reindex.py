import pytest

from keepwell_memory import Memory, StoreError
from support import Counting, said

pytestmark = pytest.mark.conformance


def test_reindexing_can_be_interrupted_and_misses_no_write(store, memory, ana):
    def interrupt(done, total):
        raise KeyboardInterrupt

    def write_meanwhile(done, total):
        memory.user("bo").record([said("I keep bees", id="late")])

    ana.record([said(f"Note {n}") for n in range(200)])
    new = Counting()
    with pytest.raises(KeyboardInterrupt):
        Memory.reindex(store, new, progress=interrupt)
    assert ana.recall("Note 7")[0].text == "Note 7"

    Memory.reindex(store, new, progress=write_meanwhile)
    assert len(new.embedded) == 201
    with Memory.open(store, embedder=new) as reopened:
        assert reopened.user("bo").recall("honey")[0].id == "late"
    for stale in (lambda: ana.recall("Note"), lambda: ana.record([said("More")])):
        with pytest.raises(StoreError, match="Counting"):
            stale()
