"""Random histories against a simple model of what must be there, and what must be gone."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from keepwell_memory import Memory
from support import on_disk, said, texts

PICK = st.integers(0, 50)


def pick(among, n):
    return list(among)[n % len(among)]


class Lifecycle(RuleBasedStateMachine):
    """Each item has a word of its own. `items` is all that exists, by id."""

    def __init__(self):
        super().__init__()
        self.folder, self.serial = TemporaryDirectory(), count()
        self.items, self.dead = {}, set()
        self.open()
        self.memory.user("bystander").record([said("untouched")])

    def open(self):
        self.memory = Memory.open(self.folder.name)
        self.user = self.memory.user("ana")

    def teardown(self):
        self.memory.close()
        self.folder.cleanup()

    def word(self):
        return f"zq{next(self.serial):04}x"

    def of(self, *kinds, live=False):
        return [i for i, it in self.items.items() if it["kind"] in kinds and it["live"] >= live]

    def add(self, id, kind, word, sources=(), before=(), key=None):
        self.items[id] = {"kind": kind, "word": word, "sources": set(sources), "live": True}
        self.items[id] |= {"before": set(before), "key": key}

    def some_messages(self, picks):
        return {pick(self.of("message"), n) for n in picks if self.of("message")}

    def with_key(self, key):
        return [id for id in self.of("fact") if key and self.items[id]["key"] == key]

    @rule(thread=st.sampled_from("ab"), padding=st.sampled_from([0, 40, 900]))
    def record(self, thread, padding):
        word = self.word()
        [id] = self.user.record([said(word + " pad" * padding, thread=thread)])
        self.add(id, "message", word)

    @rule(key=st.sampled_from([None, "home", "job"]), picks=st.lists(PICK, max_size=2))
    def remember(self, key, picks):
        word, sources, before = self.word(), self.some_messages(picks), self.with_key(key)
        for id in before:
            self.items[id]["live"] = False
        self.add(
            self.user.remember(word, key=key, sources=sources).id,
            "fact",
            word,
            sources,
            before,
            key,
        )

    @precondition(lambda self: self.of("fact", live=True))
    @rule(n=PICK)
    def revise(self, n):
        old = self.items[id := pick(self.of("fact", live=True), n)]
        word, old["live"] = self.word(), False
        self.add(
            self.user.revise(id, word).id,
            "fact",
            word,
            old["sources"],
            {id, *self.with_key(old["key"])},
            old["key"],
        )

    @rule(picks=st.lists(PICK, max_size=2))
    def relate(self, picks):
        word, sources = self.word(), self.some_messages(picks)
        self.add(
            self.user.relate(word, "CALLS", "hub", sources=sources).id, "relation", word, sources
        )

    @precondition(lambda self: self.of("fact", "relation", live=True))
    @rule(n=PICK)
    def retract(self, n):
        self.user.retract(id := pick(self.of("fact", "relation", live=True), n))
        self.items[id]["live"] = False

    @precondition(lambda self: self.items)
    @rule(n=PICK)
    def forget(self, n):
        going = [pick(self.items, n)]
        receipt = self.user.forget(going[0])
        for id in going:
            going += (self.items[id]["before"] | self.items[id]["sources"]) & self.items.keys()
        going = set(going)
        going |= {id for id, it in self.items.items() if it["sources"] and it["sources"] <= going}
        assert set(receipt.ids) - set(receipt.gone.get("entity", ())) == going
        self.dead |= {self.items.pop(id)["word"] for id in going}
        for it in self.items.values():
            it["sources"] -= going

    @precondition(lambda self: len(self.items) > 6)
    @rule()
    def erase(self):
        self.user.erase()
        self.dead |= {it["word"] for it in self.items.values()}
        self.items = {}

    @rule()
    def reopen(self):
        self.memory.close()
        self.open()

    @invariant()
    def it_matches(self):
        user = self.user
        assert {row["id"] for row in user.export() if row["kind"] != "entity"} == set(self.items)
        assert {fact.id for fact in user.facts()} == set(self.of("fact", live=True))
        assert {edge.id for edge in user.relations()} == set(self.of("relation", live=True))
        recalled = {hit.id for hit in user.recall("zq", limit=100)}
        assert recalled == set(self.of("message", "fact", live=True))
        assert not any(on_disk(Path(self.folder.name), word) for word in self.dead)
        assert texts(self.memory.user("bystander").transcript("default")) == ["untouched"]


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(max_examples=15, stateful_step_count=30)
