"""One run's view of its thread. Every node and tool starts from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from langchain_core.messages import AnyMessage
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from keepwell_agent import forgetting, marks, ownership
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_agent.state import State
from keepwell_agent.window import question_at
from keepwell_memory import Memory, UserMemory
from keepwell_memory.copies import Copies
from keepwell_memory.messages import DEFAULT_THREAD


@dataclass(frozen=True)
class Run:
    user: UserMemory
    copies: Copies
    context: Context
    system: list[AnyMessage]
    """The system messages that the app sent last."""
    summary: str
    messages: list[AnyMessage]
    """The conversation, without what the summary stands for, or what has been forgotten."""
    cleaned: bool
    """Whether the state still has text that has been forgotten."""

    @classmethod
    def current(cls, memory: Memory, state: State, default_user: str | None = None) -> Self:
        """Refuses a run that has no user, or whose thread is another's."""
        user, config = ownership.current_user(state, default_user), get_config()
        if user in memory.shared:
            raise RefusedError(f"{user!r} is a shared scope, which no run may write to.")
        system: list[AnyMessage] = []
        messages: list[AnyMessage] = []
        thread = str(config.get("configurable", {}).get("thread_id") or DEFAULT_THREAD)
        copies = Copies((handle := memory.user(user)).scope, thread)
        marked, cleaned = forgetting.clean(
            copies, ownership.marked(state["messages"], user, config)
        )
        summary = ""
        for is_system, group in groupby(marked, lambda message: message.type == "system"):
            if is_system:
                system = list(group)
                continue
            for message in group:
                if carried := marks.read(message).get("summary"):
                    summary, messages = carried, []
                messages.append(message)
        context = Context.of(get_runtime().context)
        return cls(handle, copies, context, system, summary, messages, cleaned)

    @property
    def question(self) -> AnyMessage:
        return self.messages[question_at(self.messages)]

    def ledger_ids(self, messages: Sequence[AnyMessage]) -> list[str]:
        """Of those of the messages that are in the ledger."""
        places = self.copies.place(forgetting.texts(messages)).values()
        return [place.id for place in places if place.stored]

    @property
    def remembers(self) -> bool:
        return self.context.remember and marks.read(self.question).get("remember", True)
