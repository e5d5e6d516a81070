"""Random histories against a simple model of what must be there, and what must be gone."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from keepwell_memory import Memory, Said
from support import on_disk, said, texts

PICK = st.integers(0, 50)
THREAD = st.sampled_from("ab")
CUT = "[forgotten]"


def pick(among, n):
    return list(among)[n % len(among)]


@dataclass
class Spoken:
    """A message. Each of its sentences has one word that nothing else has, unless it is an echo."""

    thread: str
    role: str
    parent: str | None
    sentences: list[str]
    padding: str = ""

    @property
    def text(self):
        text = " ".join(word if word == CUT else f"{word}." for word in self.sentences)
        return text + self.padding


@dataclass
class Claim:
    kind: str
    word: str
    quotes: dict[str, str] = field(default_factory=dict)
    """By source."""
    before: set[str] = field(default_factory=set)
    ended: bool = False


class Lifecycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.serial = TemporaryDirectory(), count()
        self.clear()
        self.dead = set()
        self.open()
        self.memory.user("bystander").record([said("untouched")])

    def clear(self):
        self.messages, self.claims, self.branches = {}, {}, {"a": [], "b": []}

    def open(self):
        self.memory = Memory.open(self.folder.name)
        self.user = self.memory.user("ana")

    def teardown(self):
        self.memory.close()
        self.folder.cleanup()

    def word(self):
        return f"zq{next(self.serial):04}x"

    # The model

    def current(self, role=None):
        ids = (id for branch in self.branches.values() for id in branch)
        return [id for id in ids if role in (None, self.messages[id].role)]

    def holding(self, kind):
        def is_founded(claim):
            return not claim.quotes or not claim.quotes.keys().isdisjoint(self.current())

        held = self.claims.items()
        return [id for id, c in held if c.kind == kind and not c.ended and is_founded(c)]

    def follow(self, thread, branch):
        self.branches[thread], handle = branch, self.user.thread(thread)
        window = [Said(id, self.messages[id].role, self.messages[id].text) for id in branch]
        assert handle.follow(window, stamp=str(handle.stamp))

    def say(self, thread, branch, role, sentences, padding=""):
        id = f"m{next(self.serial)}"
        self.messages[id] = Spoken(thread, role, branch[-1] if branch else None, sentences, padding)
        self.follow(thread, [*branch, id])

    def cite(self, n):
        """One sentence of one of the user's messages, or nothing."""
        stated = [(id, w) for id in self.current("user") for w in self.messages[id].sentences]
        stated = [(id, word) for id, word in stated if word != CUT]
        return dict([pick(stated, n)]) if stated and n % 4 else {}

    def cut(self, id, words):
        """Returns whether nothing is left of the message."""
        message, left = self.messages[id], []
        for n, word in enumerate(message.sentences):
            joins_the_last = n and message.sentences[n - 1] in words
            if not (word in words and joins_the_last):
                left.append(CUT if word in words else word)
        message.sentences = left
        return set(left) == {CUT} and not message.padding

    def replies(self, id):
        return {r for r, m in self.messages.items() if m.parent == id and m.role == "assistant"}

    # What a user does

    @rule(thread=THREAD, length=st.integers(1, 3), padding=st.sampled_from([0, 0, 900]))
    def take_a_turn(self, thread, length, padding):
        words = [self.word() for _ in range(length)]
        self.say(thread, self.branches[thread], "user", words, " so" * padding)
        self.say(thread, self.branches[thread], "assistant", [self.word(), words[0], self.word()])

    @precondition(lambda self: self.current())
    @rule(n=PICK)
    def edit_or_regenerate(self, n):
        old = self.messages[id := pick(self.current(), n)]
        branch = self.branches[old.thread]
        if start := branch[: branch.index(id)]:
            self.say(old.thread, start, old.role, [self.word()])

    @precondition(lambda self: self.messages)
    @rule(n=PICK)
    def go_back(self, n):
        branch = [pick(self.messages, n)]
        while self.messages[branch[0]].parent in self.messages:
            branch.insert(0, self.messages[branch[0]].parent)
        thread = self.messages[branch[0]].thread
        if branch[0] in self.branches[thread][:1]:
            self.follow(thread, branch)

    @rule(n=PICK, kind=st.sampled_from(["fact", "relation"]))
    def state(self, n, kind):
        word, quotes = self.word(), self.cite(n)
        cited = {"sources": quotes, "quote": next(iter(quotes.values()), None)}
        if kind == "fact":
            id = self.user.remember(word, **cited).id
        else:
            id = self.user.relate(word, "CALLS", "hub", **cited).id
        self.claims[id] = Claim(kind, word, quotes)

    @precondition(lambda self: self.holding("fact"))
    @rule(n=PICK)
    def revise(self, n):
        old, word = self.claims[id := pick(self.holding("fact"), n)], self.word()
        old.ended = True
        self.claims[self.user.revise(id, word).id] = Claim("fact", word, dict(old.quotes), {id})

    @precondition(lambda self: self.holding("fact") + self.holding("relation"))
    @rule(n=PICK)
    def retract(self, n):
        self.user.retract(id := pick(self.holding("fact") + self.holding("relation"), n))
        self.claims[id].ended = True

    @precondition(lambda self: self.messages)
    @rule(n=PICK)
    def forget_a_message(self, n):
        going = {id := pick(self.messages, n)}
        going |= self.replies(id) if self.messages[id].role == "user" else set()
        going |= {c for c, claim in self.claims.items() if going.intersection(claim.quotes)}
        self.check_forgetting(id, going, set())

    @precondition(lambda self: self.claims)
    @rule(n=PICK)
    def forget_a_claim(self, n):
        versions = [pick(self.claims, n)]
        for id in versions:
            versions += self.claims[id].before & self.claims.keys()
        going, edited = set(versions), set()
        for source, word in {pair for id in versions for pair in self.claims[id].quotes.items()}:
            if self.cut(source, {word}):
                going |= {source, *self.replies(source)}
            else:
                echoes = {r for r in self.replies(source) if word in self.messages[r].sentences}
                assert not any(self.cut(echo, {word}) for echo in echoes)
                edited |= {source, *echoes}
            for other in self.claims.values():
                if other.quotes.get(source) == word:
                    other.quotes = {}
            self.dead.add(word)
        self.check_forgetting(versions[0], going, edited)

    def check_forgetting(self, id, going, edited):
        receipt = self.user.forget(id)
        assert set(receipt.ids) - set(receipt.gone.get("entity", ())) == going
        assert set(receipt.edited) == edited
        for id in going:
            gone = self.messages.pop(id, None) or self.claims.pop(id)
            self.dead |= {gone.word} if isinstance(gone, Claim) else set(gone.sentences) - {CUT}
            for child in self.messages.values():
                if child.parent == id and (child.role == "user" or gone.role == "assistant"):
                    child.parent = gone.parent
        self.dead -= {word for message in self.messages.values() for word in message.sentences}
        for thread, branch in self.branches.items():
            self.branches[thread] = [id for id in branch if id not in going]

    @precondition(lambda self: len(self.messages) > 8)
    @rule()
    def erase(self):
        self.user.erase()
        self.dead |= {word for message in self.messages.values() for word in message.sentences}
        self.dead = self.dead - {CUT} | {claim.word for claim in self.claims.values()}
        self.clear()

    @rule()
    def reopen(self):
        self.memory.close()
        self.open()

    @invariant()
    def it_matches(self):
        user = self.user
        rows = [row for row in user.export() if row["kind"] != "entity"]
        assert {row["id"] for row in rows} == {*self.messages, *self.claims}
        stored = {row["id"]: row["text"] for row in rows if row["kind"] == "message"}
        assert stored == {id: message.text for id, message in self.messages.items()}
        for thread, branch in self.branches.items():
            assert [message.id for message in user.transcript(thread)] == branch
        assert {fact.id for fact in user.facts()} == set(self.holding("fact"))
        assert {edge.id for edge in user.relations()} == set(self.holding("relation"))
        recalled = {hit.id for hit in user.recall("zq", limit=200)}
        assert recalled == {*self.current(), *self.holding("fact")}
        assert not any(on_disk(Path(self.folder.name), word) for word in self.dead)
        assert texts(self.memory.user("bystander").transcript("default")) == ["untouched"]


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(max_examples=20, stateful_step_count=30, phases=[Phase.generate])
