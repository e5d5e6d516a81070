"""Stories in which a turn may be a long loop of an app's tool, whose window is cut in mid-turn.

A loop is streamed, so it stands still after each node. That is where forgetting lands.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from threading import Barrier, Event
from typing import Annotated, NamedTuple
from uuid import uuid4

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import InjectedToolCallId, tool

from keepwell_agent import Limits
from keepwell_agent.window import calls
from model.reference import MARKER, Text
from model.story import PICK, PLACE, PLACES, VALUES, Story, pick

SMALL = Limits(messages=8, tokens=1_500, result=150)
"""The fourth round is cut at the latest, and about six stubs overgrow the log."""
FILLER = "All is as it was here, and there is no more to say of it. "
PATIENCE = 30
"""Seconds that a call waits for its turn."""


class Call(NamedTuple):
    is_long: bool
    outcome: str
    repeats: int | None
    """Which marker of the prompt it repeats. Its result then does too."""
    asks_for: int | None
    """Which tag of an earlier result it names, of any user or project. Recall goes by those."""


class Round(NamedTuple):
    calls: list[Call]
    speaks: bool
    backwards: bool
    """The last call's result arrives first."""


MAYBE = st.none() | PICK
CALL = st.builds(Call, st.booleans(), st.sampled_from(["long", "short", "error"]), MAYBE, MAYBE)


def rounds_of(least, most):
    some = st.lists(CALL, min_size=least, max_size=most)
    return st.builds(Round, some, st.booleans(), st.booleans())


ROUND = rounds_of(1, 1) | rounds_of(2, 3)
ROUNDS = st.lists(ROUND, min_size=4, max_size=5)


class Killed(BaseException):
    """As when the process is stopped. No tool node turns it into a result."""


@dataclass
class Job:
    """What the tool does for one call."""

    result: str
    fails: bool
    dies: bool
    all_begun: Barrier
    may_end: Event = field(default_factory=Event)


class Loop:
    """One turn. It plays the model and the tool, and tells the reference what must be recorded."""

    def __init__(self, story, place, remember):
        self.story, self.place, self.remember = story, place, remember
        self.reference = story.references[place[0]]
        self.question = uuid4().hex
        self.waiting = []
        """The round's jobs that have yet to end, in the order in which they will."""
        self.pending = {}
        """By id, the round's texts that the ledger can't have yet."""
        self.own, self.repeated = set(), None

    def run(self, words, rounds, dies, meanwhile):
        story, (user, project, thread) = self.story, self.place
        story.place, where = self.place, {"project": project}
        story.script = [partial(self.reply, each, dies and each is rounds[-1]) for each in rounds]
        context = {"user_id": user, "metadata": where, "where": where, "remember": self.remember}
        self.reference.branches.setdefault(thread, [])
        self.hold(words)
        updates = story.graph_with(SMALL).stream(
            {"messages": [HumanMessage(words, id=self.question)]},
            story.config(thread),
            context=context,
            stream_mode=["updates", "custom"],  # Without "custom", an update may wait for the next.
            durability="sync",
        )
        with suppress(Killed):
            for update in (each for mode, each in updates if mode == "updates"):
                [(node, values)] = update.items()
                try:
                    self.follow(node, values, words)
                    meanwhile(self)
                finally:
                    if self.waiting:
                        self.waiting.pop(0).may_end.set()
        assert not story.script
        story.note_checkpoint(self.place)

    # What the model and the tool say

    def marker(self):
        return self.story.marker(self.place)

    def reply(self, round, dies, markers):
        story, made, together = self.story, [], Barrier(len(round.calls))
        for each in round.calls:
            again = "" if each.repeats is None else pick(markers, each.repeats) or ""
            tag = "" if each.asks_for is None else pick(story.tags, each.asks_for) or ""
            self.repeated = again or self.repeated
            args = {"path": " ".join(filter(None, [f"src/{self.marker()}.py", again, tag]))}
            if each.is_long:  # Its result's source has the first marker, and not the last.
                args["body"] = f"{self.marker()}.\n{FILLER * 9}{self.marker()}. {again}".strip()
            made.append({"name": "work", "args": args, "id": uuid4().hex})
            job = Job(self.result(each.outcome, again), each.outcome == "error", False, together)
            story.jobs[made[-1]["id"]] = job
            self.waiting.insert(0 if round.backwards else len(self.waiting), job)
        self.waiting[-1].dies = dies
        return AIMessage(f"Next is {self.marker()}." if round.speaks else "", tool_calls=made)

    def result(self, outcome, again):
        """A stub shows only the end of a long one. The rest is for excerpts, names and recall."""
        end = f"{self.marker()}. {again}".strip()
        if outcome != "long":
            return end
        n = next(self.story.serial)
        self.story.tags.append(tag := f"job_{n}a shard_{n}b")
        return f"{self.marker()}.\n{FILLER * 6}{tag} has {self.marker()}.\n{FILLER * 6}{end}"

    # What must be recorded

    def follow(self, node, values, words):
        """A round is recorded as it ends, and one of several results as it arrives."""
        if node == "inject_memory":
            self.pending[self.question] = Text(words, self.place[1], unread=True)
            self.stamp = self.present_stamp()
        elif node == "agent":
            self.asked, self.stamp = values["messages"][-1], self.present_stamp()
            self.expect(self.asked.id, self.asked.text)
            for call in self.asked.tool_calls:
                self.hold(f"{call['args']} {self.story.jobs[call['id']].result}")
                if "body" in call["args"]:
                    self.expect(calls.id_of(self.asked, call), written(call))
            return
        elif node == "tools":
            [result] = values["messages"]
            [call] = [each for each in self.asked.tool_calls if each["id"] == result.tool_call_id]
            job = self.story.jobs[call["id"]]
            text = f"Error: {job.result}" if job.fails else job.result
            self.expect(result.id, text, source=written(call, 500), failed=job.fails)
            if len(self.asked.tool_calls) == 1:
                return
        self.record(has_ended=node != "tools")

    def expect(self, id, text, **fields):
        self.hold(text)
        if text:
            self.pending[id] = Text(text, self.place[1], turn=self.question, **fields)

    def hold(self, text):
        """Until they are recorded, only the window has new markers. Others are merely repeated."""
        reference, markers = self.reference, set(MARKER.findall(text))
        new = markers - reference.markers() - self.story.forgotten
        self.own |= new
        reference.unrecorded |= new
        reference.echoes |= markers if not self.remember else set()

    def record(self, has_ended):
        """A round that was under way when its thread lost something may quote that, so it goes."""
        reference, pending, self.pending = self.reference, self.pending, {}
        if not self.remember:
            return
        if self.stamp == self.present_stamp():
            reference.texts |= pending
            reference.branches[self.place[2]] += pending
        ended = self.own if has_ended else {m for it in pending.values() for m in it.markers()}
        reference.unrecorded -= ended & self.own
        self.own = self.own - ended

    def present_stamp(self):
        return str(self.story.memory.user(self.place[0]).thread(self.place[2]).stamp)


def written(call, most=None):
    return f"work({', '.join(f'{name}={text[:most]}' for name, text in call['args'].items())})"


class StoryWithLoops(Story):
    def __init__(self, new_location):
        self.jobs, self.tags, self.has_expired = {}, [], False

        @tool
        def work(path: str, id: Annotated[str, InjectedToolCallId], body: str = "") -> str:
            """Does some work."""
            job = self.jobs[id]
            job.all_begun.wait(PATIENCE)
            job.may_end.wait(PATIENCE)
            if job.dies:
                raise Killed
            if job.fails:
                raise ValueError(job.result)
            return job.result

        super().__init__(new_location, tools=[work])

    def loop(self, place, rounds, values=(None,), *, remember=True, dies=False, meanwhile=None):
        words = self.words(place, values if remember else [None])
        try:
            Loop(self, place, remember).run(words, rounds, dies, meanwhile or (lambda loop: None))
        finally:
            for job in self.jobs.values():
                job.may_end.set()

    def expire(self, cutoff):
        super().expire(cutoff)
        self.has_expired = True

    def after_forgetting(self, purged):
        """Expiry leaves the checkpoints of a run that may be resumed. A new turn ends that."""
        if self.has_expired:
            super().after_forgetting(purged=False)
            for place in (each for each in PLACES if self.is_unfinished(each)):
                self.take_a_turn(place, [None])
        self.has_expired = False
        super().after_forgetting(purged)

    @initialize(rounds=st.none() | ROUNDS)
    def begin_with_a_loop(self, rounds):
        if rounds:
            self.loop(PLACES[0], rounds)

    @rule(place=PLACE, rounds=ROUNDS, values=VALUES, remember=st.sampled_from([True, True, False]))
    def work_for_long(self, place, rounds, values, remember):
        self.loop(place, rounds, values, remember=remember)

    @rule(
        place=PLACE,
        rounds=st.lists(ROUND, max_size=4),
        last=rounds_of(2, 2),
        remember=st.sampled_from([True, True, False]),
    )
    def die_between_two_results(self, place, rounds, last, remember):
        self.loop(place, [*rounds, last], remember=remember, dies=True)

    @rule(
        place=PLACE,
        rounds=ROUNDS,
        remember=st.sampled_from([True, True, False]),
        after=st.integers(0, 14),
        what=st.sampled_from(["repeated", "repeated", "text", "sentence", "claim", "thread"]),
        n=st.integers(-12, 6),
        purged=st.booleans(),
    )
    def forget_in_mid_loop(self, place, rounds, remember, after, what, n, purged):
        """After any node. A negative `n` counts from the latest text, so it is of this loop."""
        nodes = count(after, -1)

        def meanwhile(loop):
            if next(nodes):
                return
            texts = loop.reference.texts.values()
            having = [at for at, text in enumerate(texts) if loop.repeated in text.markers()]
            if what == "repeated":
                self.forget(place[0], "text", having[0] if having else n, [], purged=False)
            else:
                self.forget(place[0], what, n, [], purged=False)

        self.loop(place, rounds, remember=remember, meanwhile=meanwhile)
        self.after_forgetting(purged)
