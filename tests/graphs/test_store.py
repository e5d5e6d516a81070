import asyncio
import random

import pytest
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_search_memory_tool

from keepwell_graphs import KeepwellStore
from support import on_disk

pytestmark = pytest.mark.conformance

NAMESPACES = [("notes",), ("notes", "ana"), ("notes", "ana", "work"), ("notes", "bo"), ("x", "ana")]
FILTERS = [None, {"n": 1}, {"n": {"$gte": 1}}, {"n": {"$ne": 0}}, {"a": {"b": "x"}}, {"l": [1, 2]}]


def plain(item):
    return item and (item.namespace, item.key, item.value)


@pytest.mark.parametrize("seed", range(3))
def test_it_answers_as_langgraphs_own_does(memory, seed):
    rng, ours, theirs = random.Random(seed), KeepwellStore(memory), InMemoryStore()
    for _ in range(80):
        namespace, key = rng.choice(NAMESPACES), rng.choice(["a", "b", "é /", ""])
        value = {"n": rng.randrange(3), "a": {"b": rng.choice("xy")}, "l": [1, rng.randrange(3)]}
        index, deleting = rng.choice([None, False, ["a.b"]]), rng.random() < 0.25
        prefix, filter = rng.choice(NAMESPACES)[: rng.randrange(4)], rng.choice(FILTERS)
        query, answers = rng.choice([None, "x"]), []
        for each in (ours, theirs):
            each.delete(namespace, key) if deleting else each.put(namespace, key, value, index)
            found = each.search(prefix, query=query, filter=filter, limit=50)
            answers.append([plain(each.get(namespace, key)), sorted(map(plain, found), key=str)])
        assert answers[0] == answers[1]
    for asked in ({}, {"prefix": ("*", "ana")}, {"suffix": ("work",)}, {"max_depth": 1}):
        # InMemoryStore goes on listing a namespace that is empty.
        in_use = [each for each in theirs.list_namespaces(**asked) if theirs.search(each)]
        assert ours.list_namespaces(**asked) == in_use


def test_pages_keep_their_order_and_an_update_its_place(memory):
    values = KeepwellStore(memory)
    for key in "abca":
        values.put(("notes", "ana"), key, {"text": key})
    pages = [values.search(("notes", "ana"), limit=2, offset=offset) for offset in (0, 2)]
    assert [[item.key for item in page] for page in pages] == [["a", "b"], ["c"]]
    assert pages[0][0].created_at < pages[0][0].updated_at


def test_langmems_tools_work_and_search_goes_by_meaning(memory):
    options = {"namespace": ("memories", "ana"), "store": KeepwellStore(memory)}
    for text in ("Drives a Volvo", "Has a spaniel called Bo", "Works nights"):
        create_manage_memory_tool(**options).invoke({"content": text})
    found = create_search_memory_tool(**options).ainvoke({"query": "dog", "limit": 1})
    assert "spaniel" in asyncio.run(found)


def test_deleting_overwriting_and_erasing_leave_nothing(store, memory, ana):
    values = KeepwellStore(memory, user_of=lambda namespace: namespace[0])
    for key, text in [("a", "Quokka"), ("a", "Wombat"), ("b", "Numbat")]:
        values.put(("ana", "pets"), key, {"text": text})
    values.delete(("ana", "pets"), "a")
    assert on_disk(store, "Quokka") + on_disk(store, "Wombat") == []
    assert ana.threads() == []
    ana.erase()
    assert values.search(("ana",)) == []
