"""The steps of a story, and what must hold after each of them."""

import json
import re
from collections import defaultdict
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import cache
from itertools import count

import time_machine
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
)
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel, call
from keepwell_agent.upkeep.purge import purge
from keepwell_agent.upkeep.reading import Reader
from keepwell_graphs import KeepwellStore, build_graph, build_upkeep
from keepwell_memory import Checklist, Memory
from keepwell_memory.forgetting.plan import MADE_FROM_IT
from keepwell_memory.records import CUT, WITHHELD
from keepwell_memory.records.timelines import statements
from model.reference import MARKER, Reference, Statement, Text
from support import extracted, said, stored_bytes

USERS = ("ana", "bo")
PLACES = [
    ("ana", "atlas", "a1"),
    ("ana", "atlas", "a2"),
    ("ana", "birch", "b1"),
    ("bo", "atlas", "c1"),
]
PLACE, PICK = st.sampled_from([PLACES[0], *PLACES]), st.integers(0, 99)
VALUES = st.lists(
    st.sampled_from([None, 0, 0, 1, 1, 2, 3, 4, 4]), min_size=1, max_size=2, unique=True
)
"""For each sentence, which of its project's values it states. The first three share a key,
and the last is a new amount each time."""


def screen(text):
    """It withholds a message that begins with a secret, and takes one out of any other."""
    return None if text.startswith("zw") else re.sub(r" ?zw\d+y\.", "", text)


def pick(among, n):
    return list(among)[n % len(among)] if among else None


class Story(RuleBasedStateMachine):
    def __init__(self, new_location, tools):
        super().__init__()
        self.tools, self.forgotten, self.queued = tools, set(), set()
        self.stack, self.serial, self.saver = ExitStack(), count(), InMemorySaver()
        self.new_location = lambda: new_location(self.stack)
        self.references = {user: Reference() for user in USERS}
        self.homes, self.keys, self.values, self.amounts = {}, {}, {}, {}
        self.checkpoints, self.exports, self.script = defaultdict(list), {}, []
        self.open(self.new_location())

    def open(self, location):
        self.location, self.memory = (
            location,
            self.stack.enter_context(Memory.open(location, screen=screen)),
        )
        self.graph_with = cache(self.build)
        self.graph = self.graph_with(Limits(messages=8))

    def build(self, limits):
        return build_graph(
            self.memory,
            model=ScriptedModel(then=self.answer),
            summary_model=ScriptedModel(
                then=lambda prompt: " ".join(["So far:", *self.seen(prompt)])
            ),
            checkpointer=self.saver,
            tools=self.tools,
            limits=limits,
        )

    def teardown(self):
        self.stack.close()

    # Markers

    def marker(self, place, kind="q"):
        self.homes[word := f"z{kind}{next(self.serial):04}x"] = place[:2]
        return word

    def value(self, place, n):
        """Once a value has been forgotten, another takes its number."""
        if n == 4 or self.values.get((place[:2], n)) not in self.references[place[0]].markers():
            self.values[place[:2], n] = word = self.marker(place, "v")
            self.keys[word] = "home" if n < 3 else None
            self.amounts |= {word: int(word[2:6])} if n == 4 else {}
        return self.values[place[:2], n]

    def filed(self, value):
        """The same words in two topics are two facts, so a value is said again where it is."""
        histories = self.memory.user(self.homes[value][0]).histories()
        topics = {fact.topic for history in histories for fact in history if fact.text == value}
        return {"topic": "Spending"} if "Spending" in topics and not self.keys[value] else {}

    def dead(self):
        return self.homes.keys() - {m for each in self.references.values() for m in each.markers()}

    def seen(self, prompt):
        """The markers that a model is sent. None is forgotten, and all are of one project."""
        markers = MARKER.findall(str(prompt))
        assert not self.forgotten.intersection(markers)
        assert len({self.homes[marker] for marker in markers}) <= 1
        return markers

    # The models

    def answer(self, prompt):
        """It repeats the first marker in its prompt, or one that a tool gave it."""
        markers = self.seen(prompt)
        if self.script:
            reply = self.script.pop(0)
            return reply(markers) if callable(reply) else reply
        echo = (self.seen(prompt[-1:]) or markers)[:1]
        return " ".join(f"{word}." for word in (self.marker(self.place), *echo))

    def extract(self, prompt):
        """A topic is named after the first words that were filed in it."""
        self.seen(prompt)
        if "In question:" in prompt[-1].text:
            return call("Review", decisions=[])
        known, _, text = prompt[-1].text.rpartition("Messages:")
        stated = re.findall(r"(zq\d+x) (zv\d+x)", "".join(re.findall(r"(?m) user: .*", text)))
        facts = [{"quote": " ".join(q), "text": q[1], "key": self.keys[q[1]]} for q in stated]
        facts = [fact | self.filed(fact["text"]) for fact in facts]
        topics = re.findall(r'In "(zq.*|Unnamed.*)"', known)
        for fact in (fact for fact in facts if fact["text"] in self.amounts):
            topics.append(fact["quote"].split()[0])
            fact |= {"topic": topics[0], "value": self.amounts[fact["text"]], "unit": "EUR"}
        talks = enumerate(map(MARKER.findall, text.split("Conversation ")[1:]), 1)
        titles = [
            {"conversation": n, "title": " ".join(its[:9]), "digest": " ".join(its[:99])}
            for n, its in talks
        ]
        return extracted(*facts, titles=titles)

    # Talking

    def run(self, place, input, *calls, config=None, branch=None, remember=True, meanwhile=None):
        user, project, thread = self.place = place
        reference, self.script, where = self.references[user], list(calls), {"project": project}
        metadata = {**where, "request": next(self.serial)}
        context = {"user_id": user, "metadata": metadata, "where": where, "remember": remember}
        state = self.graph.invoke(input, config or self.config(thread), context=context)
        asked = [m for m in state["messages"] if m.type == "human"][-1]
        if meanwhile:
            reference.texts[asked.id] = Text(asked.text, project, unread=True)
            meanwhile()
            assert self.graph.get_state(self.config(thread)).interrupts
            state = self.graph.invoke(Command(resume="no"), self.config(thread), context=context)
        if not remember:
            reference.echoes.update(MARKER.findall(state["messages"][-1].text))
        new = [m for m in (asked, state["messages"][-1]) if remember and screen(m.text)]
        branch = reference.branches.get(thread, []) if branch is None else branch
        for message in new:
            reference.texts.setdefault(
                message.id, Text(screen(message.text), project, message is asked)
            )
        reference.branches[thread] = [*dict.fromkeys([*branch, *(message.id for message in new)])]
        self.note_checkpoint(place)
        return asked.id

    def config(self, thread):
        return {"configurable": {"thread_id": thread}}

    def is_unfinished(self, place):
        return bool(self.graph.get_state(self.config(place[2])).tasks)

    def note_checkpoint(self, place):
        config = self.graph.get_state(self.config(place[2])).config
        self.checkpoints[place].append((config, [*self.references[place[0]].branches[place[2]]]))

    def words(self, place, values):
        stated = ([] if n is None else [self.value(place, n)] for n in values)
        return " ".join(" ".join([self.marker(place), *value]) + "." for value in stated)

    def order(self, user, id):
        return self.memory.user(user).get([id])[id].order

    @initialize(values=st.lists(VALUES, min_size=2, max_size=2))
    def begin(self, values):
        for each in values:
            self.take_a_turn(PLACES[0], each)

    @rule(place=PLACE, values=VALUES)
    def take_a_turn(self, place, values):
        self.run(place, {"messages": [said(self.words(place, values))]})

    @rule(place=PLACE, values=VALUES, wholly=st.booleans())
    def say_what_may_not_be_stored(self, place, values, wholly):
        words = "" if wholly else f"{self.words(place, values)} "
        self.run(place, {"messages": [said(f"{words}zw{next(self.serial)}y.")]})

    @rule(place=PLACE, n=PICK, remember=st.booleans())
    def look_around(self, place, n, remember):
        """With every tool that reads, and at ids of any project."""
        reference, question = self.references[place[0]], self.marker(place)
        reads = [
            call("search_memory", query="zq zv"),
            call("read_memory", id=pick(reference.texts, n) or "none"),
            call("explore_entity", name="hub"),
            call(
                "read_topic",
                name=getattr(pick(self.memory.user(place[0]).topics(), n), "name", "x"),
            ),
            call("list_conversations"),
        ]
        together = AIMessage("", tool_calls=[each.tool_calls[0] for each in reads])
        self.run(place, {"messages": [said(question)]}, together, remember=remember)
        reference.unrecorded |= set() if remember else {question, list(self.homes)[-1]}

    @rule(place=PLACE, n=PICK, values=VALUES)
    def go_back_and_say_something_else(self, place, n, values):
        config, branch = pick(self.checkpoints[place], n) or (None, [])
        if config and self.saver.get_tuple(config):
            branch = [id for id in branch if id in self.references[place[0]].texts]
            self.run(
                place, {"messages": [said(self.words(place, values))]}, config=config, branch=branch
            )

    @rule(place=PLACE)
    def regenerate(self, place):
        branch = self.references[place[0]].branches.get(place[2], [])
        history = list(self.graph.get_state_history(self.config(place[2]), limit=3))
        is_plain = len(history) == 3 and history[2].next == ("agent",)
        if is_plain and [m.id for m in history[0].values["messages"][-2:]] == branch[-2:]:
            self.run(place, None, config=history[2].config, branch=branch[:-1])

    @rule(place=PLACE, n=PICK, values=VALUES)
    def edit_in_place(self, place, n, values):
        user, project, thread = place
        reference, state = self.references[user], self.graph.get_state(self.config(thread)).values
        branch, window = reference.branches.get(thread, []), state.get("messages", [])
        talk = [m for m in window if m.type != "tool" and not getattr(m, "tool_calls", None)]
        old = pick([message for message in talk if message.id in branch], n)
        if not old or reference.unrecorded:  # After a private turn, an edit waits for the next run.
            return
        if self.is_unfinished(place):  # It would look like a run in progress, which a purge awaits.
            return
        text = self.words(place, values if old.type == "human" else [None])
        new = (HumanMessage if old.type == "human" else AIMessage)(text, id=old.id)
        new.response_metadata = old.response_metadata
        self.graph.update_state(self.config(thread), {"messages": [new]})
        [stored] = [m for m in self.memory.user(user).transcript(thread) if m.text == text]
        reference.texts[stored.id] = Text(text, project, old.type == "human")
        branch[branch.index(old.id)] = stored.id
        for step in (each for each in reference.texts.values() if each.turn == old.id):
            step.turn = None  # It now follows a question that it never answered.
        self.checkpoints[place].clear()

    # Facts and edges

    def facts(self, place):
        held = self.memory.user(place[0]).facts()
        return [fact for fact in held if fact.project == {"project": place[1]}]

    def state(self, place, value, at, source=None, quote="", ends=False):
        key = self.keys.get(value) or value
        self.references[place[0]].statements.append(
            Statement(place[1], key, value, at, source, quote, ends)
        )

    @rule(place=PLACE, n=st.integers(0, 3))
    def remember(self, place, n):
        value = self.value(place, n)
        fact = self.memory.user(place[0]).remember(
            value, key=self.keys[value], within={"project": place[1]}, **self.filed(value)
        )
        self.state(place, value, (fact.confirmed, 0))

    @rule(place=PLACE, n=PICK, other=st.sampled_from([None, 0, 1, 2]))
    def correct(self, place, n, other):
        if not (old := pick(self.facts(place), n)):
            return
        user, value = (
            self.memory.user(place[0]),
            old.key and other is not None and self.value(place, other),
        )
        if value != old.text:
            quote = self.marker(place)
            correction = call("correct_memory", id=old.id, text=value or None, quote=quote)
            id = self.run(place, {"messages": [said(f"{quote}.")]}, correction)
            self.state(
                place,
                value or old.text,
                (user.get([old.id])[old.id].until, 0),
                id,
                quote,
                not value,
            )

    @rule(place=PLACE)
    def relate(self, place):
        name = self.marker(place)
        edge = call("relate_entities", subject=name, relation="CALLS", object="hub")
        id = self.run(place, {"messages": [said(f"{name} hub.")]}, edge)
        [stored] = self.memory.user(place[0]).relations(entity=name)
        self.state(place, name, (stored.since, 0), id)
        self.references[place[0]].names.add(name)

    def has_read(self, user, id):
        text = self.references[user].texts[id]
        for quote in re.findall(r"zq\d+x zv\d+x", text.text) if text.unread else ():
            if (value := quote.split()[1]) not in text.barred:
                self.state((user, text.project), value, self.order(user, id), id, quote)
        text.unread = False

    @rule(user=st.sampled_from(USERS), n=PICK)
    def read_one_message(self, user, n):
        reference = self.references[user]
        if id := pick([id for id in reference.current() if reference.texts[id].unread], n):
            handle = self.memory.user(user)
            Reader(ScriptedModel(then=self.extract), None).read(handle, [handle.get([id])[id]])
            self.has_read(user, id)

    @rule()
    def run_upkeep(self):
        model = ScriptedModel(then=self.extract)
        assert not build_upkeep(self.memory, model=model, checkpointer=self.saver).invoke({})[
            "problems"
        ]
        for user, reference in self.references.items():
            for id in reference.current():
                self.has_read(user, id)
        self.check_checkpoints()

    @rule(user=st.sampled_from(USERS), n=PICK)
    def rename_or_merge_a_topic(self, user, n):
        handle = self.memory.user(user)
        if topic := pick([each for each in handle.topics() if each.name != "Spending"], n):
            handle.rename_topic(topic.name, "Spending")

    # Documents and keyed values

    @rule(place=PLACE, kept=st.booleans())
    def add_a_document(self, place, kept):
        user, reference = self.memory.user(place[0]), self.references[place[0]]
        old = [p for d in user.documents() if d.id == place[1] and kept for p in d.passages[:1]]
        words = [
            *MARKER.findall(" ".join(reference.texts[id].text for id in old)),
            self.marker(place),
        ]
        text = "\n".join(f"# Part\n{word}." for word in words)
        ids = user.add_document(text, id=place[1], metadata={"project": place[1]})
        for id, word in zip(ids, words, strict=True):
            reference.texts[id] = Text(f"Part\n{word}.", place[1])

    @rule(place=PLACE, first=st.booleans())
    def put_a_value(self, place, first):
        user, project, _ = place
        namespace, word = (user, project) if first else (project, user), self.marker(place)
        KeepwellStore(self.memory).put(
            namespace, "key", {"note": word, "project": project}, ["note"]
        )
        [row] = [row for row in self.memory.user(user).export() if row.get("text") == word]
        self.references[user].texts[row["id"]] = Text(word, project)

    # Forgetting

    @rule(
        user=st.sampled_from(["ana", *USERS]),
        what=st.sampled_from(["text", "claim", "claim", "sentence", "thread"]),
        n=PICK,
        toggles=st.lists(PICK, max_size=3),
        purged=st.booleans(),
    )
    def forget(self, user, what, n, toggles, purged):
        handle, reference = self.memory.user(user), self.references[user]
        before = {row["id"]: row for row in handle.export()}
        claims = [id for id, row in before.items() if row["kind"] in ("fact", "relation")]
        if not (id := pick(claims if what == "claim" else reference.texts, n)):
            return
        words = MARKER.findall(before[id].get("text", ""))
        if what == "thread" and before[id]["role"] in ("user", "assistant", "tool"):
            result = Checklist.of(handle, thread=before[id]["thread"])
        else:
            result = Checklist.of(
                handle, [id], quote=words[0] if what == "sentence" and words else None
            )
        assert id in result.ticked
        result = result.with_ticks({*result.ticked} ^ {pick(result.steps, n).id for n in toggles})
        stored = handle.get([*before, *(step.id for step in result.steps)])
        others = self.checkpoints_outside(user, before, result.ticked)
        while isinstance(result, Checklist):
            assert {row["id"]: row for row in handle.export()} == before
            shown, result = result, result.confirm(handle)
        names = [step for step in shown.steps if step.id not in before]
        reference.topics |= {stored[s.id].text for s in names if s.id in stored and not s.ticked}
        ticked = [step for step in shown.steps if step.ticked and step not in names]
        going = {step.id for step in ticked if step.fate != "edited"}
        cuts = {step.id: step.cuts for step in ticked if step.fate == "edited"}
        assert (before.keys() & result.ids, before.keys() & result.edited) == (going, set(cuts))

        held, made = (
            reference.holding(),
            {id: self.statements_of(user, stored[id]) for id in claims},
        )
        spared = {step.id for step in shown.steps if not step.ticked and step.fate != "suspect"}
        if not toggles:  # No fact or edge outlives its words unnoticed.
            listed = {step.id for step in shown.steps}
            assert all(id in listed for id in claims if going.intersection(stored[id].sources))
            if what == "text":  # Nor does a step of a loop outlive its question.
                assert {its for its, text in reference.texts.items() if text.turn == id} <= going
        for step in ticked:
            if "source" in step.cleared and step.id in reference.texts:
                reference.texts[step.id].source = CUT
        outlived = reference.forget(going, cuts, made, spared)
        reference.names -= {stored[id].name for id in going if stored[id].kind == "entity"}
        for step in (step for step in ticked if stored[step.id].kind == "fact"):
            if step.reason != MADE_FROM_IT or step.id in outlived:
                for text in reference.texts.values():
                    text.barred.add(stored[step.id].text)
        for it in (stored[id] for id in going if stored[id].kind == "fact"):
            if not it.until and (same := (it.project["project"], it.text)) in held:
                held.remove(same)  # An earlier fact with its value, if spared, counts as restored.
        again = [
            (it.project["project"], getattr(it, "text", ""))
            for it in handle.get(result.restored).values()
        ]
        assert sorted(again) == [each for each in reference.holding() if each not in held]
        if shown.request.thread and ticked:
            state = self.graph.get_state(self.config(shown.request.thread))
            reference.unrecorded -= set(MARKER.findall(str(state)))
        self.has_confirmed(shown)
        self.after_forgetting(purged)
        assert {thread: self.history(thread) for thread in others} == others

    def has_confirmed(self, checklist):
        """For a story that keeps track of more."""

    def history(self, thread):
        return [each.checkpoint for each in self.saver.list(self.config(thread))]

    def checkpoints_outside(self, user, rows, ids):
        """By thread, the checkpoints of the other user, and of projects that have none of `ids`."""
        projects = {rows[id].get("metadata", {}).get("project") for id in ids if id in rows}
        apart = [t for u, p, t in PLACES if u != user or not projects & {p, None}]
        return {thread: self.history(thread) for thread in apart if thread not in self.queued}

    @rule(n=PICK, purged=st.booleans())
    def outlive_the_retention(self, n, purged):
        if cutoff := self.just_after_a_message(n):
            self.expire(cutoff)
            self.after_forgetting(purged)

    @rule(n=PICK, m=PICK)
    def wait_for_an_answer_while_things_expire(self, n, m):
        place = ("ana", "atlas", f"w{next(self.serial)}")
        texts, cutoff = self.references["ana"].texts, self.just_after_a_message(n)
        id = pick([id for id, text in texts.items() if text.project == "atlas"], m)
        if not (id and cutoff):
            return

        def meanwhile():
            self.expire(cutoff)
            assert not purge(self.memory, self.saver).problems

        question = {"messages": [said(self.marker(place))]}
        self.run(place, question, call("forget_memory", ids=[id]), meanwhile=meanwhile)
        self.after_forgetting(purged=True)

    def just_after_a_message(self, n):
        times = sorted(row["at"] for row in self.memory.export() if row.get("role") == "user")
        return times and datetime.fromisoformat(pick(times, n)) + timedelta(microseconds=1)

    def expire(self, cutoff):
        handles = {user: self.memory.user(user) for user in USERS}
        stored = {user: it.get(row["id"] for row in it.export()) for user, it in handles.items()}
        with (
            time_machine.travel(cutoff + timedelta(1), tick=False),
            Memory.open(self.location, keep_days=1) as later,
        ):
            receipts = later.expire()
        for user, reference in self.references.items():
            items = stored[user]
            claims = [it for it in items.values() if it.kind in ("fact", "relation")]
            texts = (items[id] for id in reference.texts)
            old = {it.id for it in texts if it.role != "document" and it.at < cutoff}
            reference.topics |= {it.topic for it in claims if getattr(it, "topic", None)}
            reference.expire(old, cutoff, [self.statements_of(user, it) for it in claims])
            gone = [items[id] for id in getattr(receipts.get(user), "ids", ())]
            reference.names -= {it.name for it in gone if it.kind == "entity"}

    def statements_of(self, user, claim):
        value = getattr(claim, "text", None) or claim.subject
        said = {
            (each.time, each.kind == "ending", *each.sources)
            for each in (*statements(claim), *claim.endings)
        }
        mine = (each for each in self.references[user].statements if each.value == value)
        return [s for s in mine if (s.at[0], s.ends, *filter(None, [s.source])) in said]

    @rule(user=st.sampled_from(USERS), n=PICK, purged=st.booleans())
    def erase(self, user, n, purged):
        if n < 30:
            self.memory.user(user).erase()
            self.references[user] = Reference()
            self.exports.pop(user, None)
            self.after_forgetting(purged)

    def after_forgetting(self, purged):
        for name, reference in self.references.items():
            reference.topics &= {each.name for each in self.memory.user(name).topics()}
        self.forgotten = self.dead()
        self.queued = set() if purged else {thread for _, _, thread in PLACES}
        if purged:
            assert not purge(self.memory, self.saver).problems
            self.check_checkpoints()

    def check_checkpoints(self):
        kept = str([self.saver.storage, self.saver.blobs, self.saver.writes])
        assert not self.forgotten.intersection(MARKER.findall(kept))

    # The store

    @rule(user=st.sampled_from(USERS))
    def restore_an_earlier_export(self, user):
        handle = self.memory.user(user)
        assert handle.restore(self.exports.get(user, [])) == 0
        self.exports[user] = json.loads(json.dumps(list(handle.export())))

    @rule(moving=st.booleans())
    def reopen(self, moving):
        rows = json.loads(json.dumps(list(self.memory.export())))
        self.memory.close()
        self.open(self.new_location() if moving else self.location)
        if moving:
            self.memory.restore(rows)

    @invariant()
    def it_is_as_the_reference(self):
        for name, reference in self.references.items():
            user, rows = self.memory.user(name), list(self.memory.user(name).export())
            assert not re.search(r"zw\d+y", str(rows))
            rows = [row for row in rows if row.get("text") != WITHHELD]
            messages = {row["id"]: row for row in rows if row.get("role") not in (None, "digest")}
            stored = {id: (row["text"], row["metadata"]["project"]) for id, row in messages.items()}
            assert stored == {id: (it.text, it.project) for id, it in reference.texts.items()}
            for id, row in messages.items():
                if row["role"] == "tool":
                    it = reference.texts[id]
                    assert (row.get("source"), bool(row.get("failed"))) == (it.source, it.failed)
            for thread, branch in reference.branches.items():
                assert [message.id for message in user.transcript(thread)] == branch
            held = [(fact.project["project"], fact.text) for fact in user.facts()]
            held += [(edge.project["project"], edge.subject) for edge in user.relations()]
            assert sorted(held) == reference.holding()
            totals = [row for each in user.topics() for row in user.tally(each.name) if row.unit]
            assert sum(row.total for row in totals) == sum(self.amounts.get(v, 0) for _, v in held)
            for chat in user.conversations():  # A digest has nothing that is set aside.
                current = (reference.texts[id] for id in reference.branches[chat.id])
                assert set(MARKER.findall(chat.digest)) <= {m for t in current for m in t.markers()}
            assert set(MARKER.findall(str(rows))) <= reference.markers()
        if self.forgotten:
            files = b"".join(stored_bytes(self.location).values()).decode("latin-1")
            assert not self.forgotten.intersection(MARKER.findall(files))
