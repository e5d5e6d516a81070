"""Whose run this is. Every node and tool asks here, and nowhere else."""

from dataclasses import dataclass
from typing import Any, Self

from langchain_core.messages import AnyMessage, HumanMessage
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from keepwell_agent import marks
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_agent.state import State
from keepwell_agent.window import question_at
from keepwell_memory import Memory, UserMemory
from keepwell_memory.messages import DEFAULT_THREAD


@dataclass(frozen=True)
class Run:
    user: UserMemory
    thread: str
    context: Context
    messages: list[AnyMessage]
    """The conversation: no system messages, and nothing that the summary stands for."""
    summary: str

    @classmethod
    def current(cls, memory: Memory, state: State, default_user: str | None = None) -> Self:
        """Refuses a run that has no user, or whose thread is another's."""
        runtime: Any = get_runtime()
        context = Context.model_validate(runtime.context or {})
        signed_in = runtime.server_info and runtime.server_info.user
        user = (signed_in and signed_in.identity) or context.user_id or default_user
        if not user:
            raise RefusedError('This run has no user. Pass context={"user_id": ...}.')
        owners = {state.get("owner"), *(marks.read(m).get("user") for m in state["messages"])}
        if owners - {user, None, ""}:
            raise RefusedError("This thread belongs to another user.")

        messages: list[AnyMessage] = [m for m in state["messages"] if m.type != "system"]
        start, summary = 0, state.get("summary", "")
        for at, message in enumerate(messages):
            if carried := marks.read(message).get("summary"):
                start, summary = at, carried
        thread = get_config().get("configurable", {}).get("thread_id") or DEFAULT_THREAD
        return cls(memory.user(user), str(thread), context, messages[start:], summary)

    @property
    def question(self) -> AnyMessage:
        return self.messages[question_at(self.messages)]

    @property
    def remembers(self) -> bool:
        return self.context.remember and marks.read(self.question).get("remember", True)

    def marked(self) -> list[AnyMessage]:
        """The user's new messages, marked as theirs."""
        return [
            marks.add(message, user=self.user.id, remember=self.context.remember)
            if isinstance(message, HumanMessage) and "user" not in marks.read(message)
            else message
            for message in self.messages
        ]
