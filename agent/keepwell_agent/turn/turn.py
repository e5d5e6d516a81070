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
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.runtime import get_runtime
from pydantic import BaseModel

from keepwell_agent import marks, window
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Judge, agree
from keepwell_agent.state import StopReason, Update, replace_messages
from keepwell_agent.turn import bounds, expiry, ownership, redaction, repair
from keepwell_agent.turn.recording import as_said
from keepwell_agent.window import Earlier, Limits, calls
from keepwell_memory import Clip, InvalidInputError, Memory, Message, Said, UserMemory, Watch
from keepwell_memory.records import DEFAULT_THREAD


@dataclass(frozen=True)
class Setup:
    """What all the turns of one agent share."""

    memory: Memory
    memory_tools: Collection[str]
    """The names of the memory tools that the model has."""
    default_user: str | None = None
    limits: Limits = Limits()  # noqa: RUF009
    filter_model: BaseChatModel | None = None
    judge: Judge = agree
    review_model: BaseChatModel | None = None
    """The model that says which suspects to tick, when something is to be forgotten."""
    schema: type[BaseModel] | None = None
    """The app's typed profile. A fact with a field's name as its key must fit that field."""
    cites: bool = True
    """Notes have ids, for a model that has tools to use them with."""
    shared_with: Callable[[str], Iterable[str]] = lambda user: ()
    """For a user, the shared scopes that they read besides the memory's own."""

    def memory_of(self, user: str, timezone: str | None = None) -> UserMemory:
        memory = self.memory.sharing(self.shared_with(user))
        if user in memory.shared:
            raise RefusedError(f"{user!r} is a shared scope, which no run may write to.")
        return memory.user(user, timezone=timezone)

    def load(
        self, state: Mapping[str, Any], *, check: bool = True, is_start: bool = False
    ) -> "Turn":
        """The turn in progress. It checks the owner, and blanks what was forgotten.

        Args:
            state: The graph's.
            check: If off, the ledger isn't asked what was forgotten until something is recorded.
            is_start: The run has just begun, so the new messages are its input.
        """
        runtime = get_runtime()
        user, messages = ownership.admitted(runtime, state, self.default_user, is_start)
        context = Context.of(runtime.context)
        config = get_config()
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
    messages: list[AnyMessage]
    """The window, without what has been forgotten."""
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
        self.setup = setup
        self.context = context
        self.user = setup.memory_of(user, context.timezone)
        self.thread = self.user.thread(thread, has_checkpoints=has_checkpoints)
        self.all_messages = messages
        self._state = state
        self._rewound = rewound
        self._read(check)

    def _read(self, check: bool = True) -> None:
        messages = self.all_messages
        self.recalled = self._state.get("recalled", [])
        question = messages[window.question_at(messages)] if messages else None
        stamp = marks.read(question).get("stamp") if question else None
        self._is_just_asked = stamp is None
        check = check or self._is_just_asked
        self.thread = self.thread.pinned(check=check)
        self._redacted = False
        if check:
            messages, self._redacted = redaction.redact(
                self.thread, messages, rewound=self._rewound
            )
            self.recalled = self.thread.intact(self.recalled)
            stamp = str(self.thread.stamp)
        self._stamp = str(stamp)
        self.system, self.messages = _in_parts(messages)

    @property
    def earlier(self) -> Earlier:
        """What stands for the messages that have left the window."""
        return Earlier.on(self.messages[0])

    @property
    def question(self) -> AnyMessage:
        return self.messages[window.question_at(self.messages)]

    @property
    def input_ids(self) -> list[str]:
        """At the start of a run, the ids of the messages on the user's side."""
        return [str(message.id) for message in self.messages if window.is_question(message)]

    @property
    def remembers(self) -> bool:
        return self.context.remember and marks.read(self.question).get("remember", True)

    @property
    def steps(self) -> int:
        """How often the model has been called in this turn."""
        return int(self._state.get("steps", 0))

    @property
    def bound_reached(self) -> StopReason | None:
        """The bound at which the model must now answer, if there is one."""
        return bounds.reached(self.messages, self.steps, self.setup.limits)

    def stored(self, messages: Sequence[AnyMessage]) -> list[Message]:
        """The ledger's records of these messages, as far as it has any."""
        found = self.thread.find(as_said(messages)).values()
        return [message for message in found if isinstance(message, Message)]

    # What the nodes call

    def begin(self) -> None:
        """Mends the window that the last run has left, and gets memory ready for a turn."""
        self.restore_results(self._stored_result)
        if self.thread.stamp.expired_before:
            self.all_messages = expiry.without_expired(self.thread, self.all_messages)
            self._read()
        if not self._state.get("owner"):  # So that recall has all of the user's keyed values.
            self.user.shelf().gather()
        self.thread.note_checkpoints()

    def restore_results(self, finished: repair.Finished) -> None:
        """Puts back the results that an earlier run got, but never saved."""
        restored = repair.with_finished_results(self.all_messages, finished)
        if len(restored) > len(self.all_messages):
            self.all_messages = restored
            self._read()

    def _stored_result(self, reply: AnyMessage, call: ToolCall) -> ToolMessage | None:
        if not (found := self.thread.result_of(calls.id_of(reply, call))):
            return None
        status = "error" if found.failed else "success"
        return ToolMessage(
            found.text, id=found.id, tool_call_id=call["id"], name=call["name"], status=status
        )

    def record_new_messages(self) -> None:
        """Also sets aside what was edited or regenerated away, and makes up for a cancelled run."""
        # A window of one message that has had an owner was cleared, and not rewound.
        _, given = _in_parts(self._state["messages"])
        rewound = self._rewound and (len(given) > 1 or not self._state.get("owner"))
        while not self.thread.follow(
            self._as_said(),
            stamp=self._stamp,
            recalled=self.recalled,
            rewound=rewound,
        ):
            self._read()
            self._check_reply()

    def record_result(self, result: ToolMessage) -> None:
        """Records one result of a round, unless what led to it has been forgotten meanwhile."""
        if self._redacted:  # The window is clean by now, but the call ran as it was made.
            return
        said = self._as_said(result)
        self.thread.follow(said, stamp=self._stamp, recalled=self.recalled, only_adding=True)

    def _as_said(self, *more: AnyMessage) -> list[Said]:
        """The window as memory takes it. A run that isn't remembered gives it nothing."""
        if not self.context.remember:
            return []
        new = self.question.id if self._is_just_asked and not self._rewound else None
        return as_said([*self.messages, *more], self.setup.memory_tools, self.context, new)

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


def _in_parts(given: list[AnyMessage]) -> tuple[list[AnyMessage], list[AnyMessage]]:
    """The latest system messages, and the window. A parent graph keeps what came before that."""
    system: list[AnyMessage] = []
    messages: list[AnyMessage] = []
    for is_system, group in groupby(given, lambda message: message.type == "system"):
        if is_system:
            system = list(group)
            continue
        for message in group:
            if "summary" in marks.read(message):
                messages = []
            messages.append(message)
    return system, messages
