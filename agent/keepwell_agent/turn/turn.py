"""One step's view of its thread. Every node and tool starts from here."""

import asyncio
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from langgraph.config import get_config, get_stream_writer
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.runtime import get_runtime

from keepwell_agent import marks, window
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Judge, agree
from keepwell_agent.state import Update, replace_messages
from keepwell_agent.turn import expiry, ownership, recalling, redaction, repair
from keepwell_agent.turn.recording import as_said
from keepwell_agent.window import Limits
from keepwell_memory import Clip, InvalidInputError, Memory, Message, Said, UserMemory, Watch
from keepwell_memory.records import DEFAULT_THREAD


@dataclass(frozen=True)
class Setup:
    """What all the turns of one agent share."""

    memory: Memory
    memory_tools: Collection[str]
    """Their names."""
    default_user: str | None = None
    limits: Limits = Limits()  # noqa: RUF009
    filter_model: BaseChatModel | None = None
    judge: Judge = agree
    review_model: BaseChatModel | None = None
    """It says which suspects to tick, when something is to be forgotten."""
    cites: bool = True
    """Notes have ids, for a model that has tools to use them with."""
    shared_with: Callable[[str], Iterable[str]] = lambda user: ()
    """For a user, the shared scopes that they read besides the memory's own."""

    def memory_of(self, user: str, timezone: str | None = None) -> UserMemory:
        memory = self.memory.sharing(self.shared_with(user))
        if user in memory.shared:
            raise RefusedError(f"{user!r} is a shared scope, which no run may write to.")
        return memory.user(user, timezone=timezone)

    def load(self, state: Mapping[str, Any], *, check: bool = True) -> "Turn":
        """The turn in progress. It checks the owner, and blanks what was forgotten.

        Args:
            state: The graph's.
            check: If off, the ledger isn't asked what was forgotten until something is recorded.
        """
        runtime = get_runtime()
        user, messages = ownership.admitted(runtime, state, self.default_user)
        context, config = Context.of(runtime.context), get_config()
        return Turn(
            self,
            state,
            repair.without_made_up_results(messages, self.memory_tools),
            user=user,
            thread=str(config.get("configurable", {}).get("thread_id") or DEFAULT_THREAD),
            context=context,
            rewound=bool(config.get("metadata", {}).get("checkpoint_id")),
            has_checkpoints=bool(config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER)),
            check=check,
        )


class Turn:
    client: str | None = None
    """Set where a tool is called from outside the graph, with no user's message to quote."""
    call_id: str | None = None
    """Of the tool call that is being run."""
    system: list[AnyMessage]
    """The system messages that the app sent last."""
    summary: str
    messages: list[AnyMessage]
    """The conversation, without what the summary stands for, or what has been forgotten."""
    recalled: list[Clip]
    """What was recalled for this turn, without what has been forgotten since."""

    def __init__(
        self,
        setup: Setup,
        state: Mapping[str, Any],
        messages: list[AnyMessage],
        *,
        user: str,
        thread: str,
        context: Context,
        rewound: bool,
        has_checkpoints: bool = True,
        check: bool = True,
    ) -> None:
        self.setup, self.context = setup, context
        self.user = setup.memory_of(user, context.timezone)
        self.thread = self.user.thread(thread, has_checkpoints=has_checkpoints)
        self._state, self.all_messages, self._rewound = state, messages, rewound
        self._read(check)

    def _read(self, check: bool = True) -> None:
        messages, self.recalled = self.all_messages, self._state.get("recalled", [])
        stamp = (
            marks.read(messages[window.question_at(messages)]).get("stamp") if messages else None
        )
        self._is_just_asked = stamp is None
        check = check or stamp is None
        self.thread, self._redacted = self.thread.pinned(check=check), False
        if check:
            messages, self._redacted = redaction.redact(
                self.thread, messages, rewound=self._rewound
            )
            self.recalled, stamp = self.thread.intact(self.recalled), str(self.thread.stamp)
        self._stamp = str(stamp)
        self.system, self.summary, self.messages = _in_parts(messages)

    @property
    def question(self) -> AnyMessage:
        return self.messages[window.question_at(self.messages)]

    @property
    def remembers(self) -> bool:
        return self.context.remember and marks.read(self.question).get("remember", True)

    @property
    def steps(self) -> int:
        """How often the model has been called in this turn."""
        return int(self._state.get("steps", 0))

    def stored(self, messages: Sequence[AnyMessage]) -> list[Message]:
        """Those of the messages that the ledger has, as it has them."""
        found = self.thread.find(as_said(messages)).values()
        return [message for message in found if isinstance(message, Message)]

    # What the nodes call

    def begin(self) -> None:
        """So that recall has all of the user's keyed values, and erasing finds this thread."""
        if self.thread.stamp.expired_before:
            self.all_messages = expiry.without_expired(self.thread, self.all_messages)
            self._read()
        if not self._state.get("owner"):
            self.user.shelf().gather()
        self.thread.note_checkpoints()

    def record_new_messages(self) -> None:
        """Also sets aside what was edited or regenerated away, and makes up for a cancelled run."""
        # A window of one message that has had an owner was cleared, and not rewound.
        rewound = self._rewound and (len(self.messages) > 1 or not self._state.get("owner"))
        while not self.thread.follow(
            self._as_said(),
            stamp=self._stamp,
            recalled=self.recalled,
            rewound=rewound,
        ):
            self._read()
            self._check_reply()

    def _as_said(self) -> list[Said]:
        """The window as memory takes it. A run that isn't remembered gives it nothing."""
        if not self.context.remember:
            return []
        new = self.question.id if self._is_just_asked and not self._rewound else None
        return as_said(self.messages, self.setup.memory_tools, self.context, new)

    def recall(self) -> list[Clip]:
        """What bears on the question, and won't be in the window anyway."""
        limits = self.setup.limits
        _, in_window = window.split(self.messages, limits, share=0.5)
        query, earlier = recalling.query(self.messages)
        exclude = [message.id for message in self.stored(in_window)]
        with recalling.as_a_retriever(query) as run:
            is_heard = run.is_heard or not get_config()["configurable"].get(recalling.UNHEARD)
            clips = self.thread.choose(
                query,
                budget=limits.recall,
                profile_budget=limits.profile,
                where=self.context.where,
                exclude=exclude,
                earlier=earlier,
                ids=self.setup.cites,
                reasons=is_heard,
            )
            if is_heard or self.setup.filter_model:
                _, notes = self.thread.render_for_reply(clips)
                if notes and (model := self.setup.filter_model):
                    clips = recalling.filtered(model, f"{earlier} {query}".strip(), clips, notes)
                run.hits = recalling.as_hits(clips, notes)
                get_stream_writer()({"recalled": run.hits})
        return list(map(recalling.without_scores, clips))

    def notes(self) -> tuple[str, list[str]]:
        """What was recalled, for the prompt: the user's profile, and a line for each other item."""
        profile, notes = self.thread.render_for_reply(self.recalled)
        return profile, list(notes.values())

    def record_reply(self) -> None:
        self._check_reply()
        self._note_hidden_quotes()
        self.record_new_messages()

    def begin_writing(self) -> None:
        """For a tool that changes memory: the messages that it may cite are recorded first."""
        if not self.remembers:
            raise InvalidInputError("Nothing was saved: memory is read-only in this turn.")
        self.record_new_messages()

    @contextmanager
    def running_a_tool(self) -> Iterator[None]:
        """Whatever a tool reads of the user's memory keeps to the run's filter, and is noted."""
        watch = self._before_tools()
        try:
            with watch:
                yield
        finally:
            self.thread.note(watch)

    @asynccontextmanager
    async def arunning_a_tool(self) -> AsyncIterator[None]:
        watch = await asyncio.to_thread(self._before_tools)
        try:
            with watch:
                yield
        finally:
            await asyncio.to_thread(self.thread.note, watch)

    def overflow(self) -> list[AnyMessage]:
        """The messages that must leave a full window. They are in the ledger by then."""
        if not window.is_full(self.messages, self.setup.limits):
            return []
        self._read()
        self.record_new_messages()
        # Cutting to half leaves room, so that the next turns need no summary.
        return window.split(self.messages, self.setup.limits, share=0.5)[0]

    def trim(self, leaving: Sequence[AnyMessage], summary: str | None) -> None:
        """The summary takes the place of these messages. If it failed, they stay."""
        if not summary:
            return
        gone = {message.id for message in leaving}
        first, *rest = (message for message in self.messages if message.id not in gone)
        # The window keeps its place in the ledger's tree, also if it has no recorded message left.
        start = self.messages.index(first) if self.stored([first]) else 0
        for message in (message for message in self.messages[start:] if message.id in gone):
            last = marks.read(message).get("trimmed") or next(
                (m.id for m in self.stored([message])), ""
            )
            first = marks.add(first, trimmed=last) if last else first
        self.summary, self.messages = summary, [marks.add(first, summary=summary), *rest]

    def update(self, messages: Sequence[AnyMessage] = (), **values: Any) -> Update:
        """What a node returns: these messages and values, and all that this turn has changed."""
        old, new = self._state["messages"], [*self.system, *self.messages]
        if [m.id for m in old] == [m.id for m in new]:  # Then a client's stream gets no removal.
            changed = [m for m, was in zip(new, old, strict=True) if m is not was and m != was]
        else:
            changed = replace_messages(new)
        update: Update = {"messages": [*changed, *messages]} if changed or messages else {}
        if self.recalled != self._state.get("recalled", []):
            values.setdefault("recalled", self.recalled)
        if self._redacted:
            self.thread.queue_purge()  # This run has saved the text again, perhaps after a purge.
        return update | values

    # Forgetting that lands in mid-turn

    def _before_tools(self) -> Watch:
        self._check_reply()
        self._note_hidden_quotes()
        return self.thread.watch(self.context.where, self.context.metadata)

    def _check_reply(self) -> None:
        """If a note was forgotten while the model answered from it, the answer is blanked too."""
        has_answered = isinstance(self.messages[-1], AIMessage)
        lost_notes = self.recalled != self._state.get("recalled", [])
        if has_answered and lost_notes and not self._redacted:
            self.thread.queue_purge(renew=True)
            self._read()

    def _note_hidden_quotes(self) -> None:
        """A reply may quote its notes where only the checkpoint has it, and not the ledger."""
        reply = next((m for m in reversed(self.messages) if isinstance(m, AIMessage)), None)
        if not (reply and self.recalled):
            return
        has_more = reply.tool_calls or any(reply.additional_kwargs.values())
        if has_more or not self.remembers or not window.is_plain_text(reply):
            self.thread.render(self.recalled)


def _in_parts(given: list[AnyMessage]) -> tuple[list[AnyMessage], str, list[AnyMessage]]:
    """The latest system messages, the latest summary, and the messages since that."""
    system: list[AnyMessage] = []
    messages: list[AnyMessage] = []
    summary = ""
    for is_system, group in groupby(given, lambda message: message.type == "system"):
        if is_system:
            system = list(group)
            continue
        for message in group:
            if carried := marks.read(message).get("summary"):
                summary, messages = carried, []
            messages.append(message)
    return system, summary, messages
