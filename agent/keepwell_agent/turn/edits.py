"""Following an edit that `update_state` has made, outside any run."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig

from keepwell_agent import marks
from keepwell_agent.context import Context
from keepwell_agent.turn import ownership
from keepwell_agent.turn.turn import Setup, Turn


def follow_edit(
    setup: Setup, config: RunnableConfig, before: Mapping[str, Any], after: Mapping[str, Any]
) -> None:
    """In doubt about whose thread it is, or whether it is recorded, this waits for the next run."""
    given, owners = config["configurable"], ownership.owners(before)
    signed_in = given.get("langgraph_auth_user")
    if len(owners) != 1 or (signed_in and {signed_in.identity} != owners):
        return
    if not all(marks.read(message).get("remember", True) for message in before["messages"]):
        return
    if not any(message.type != "system" for message in after.get("messages", [])):
        return
    [user] = owners

    def turn_of(state: Mapping[str, Any]) -> Turn:
        return Turn(
            setup,
            state,
            ownership.mark_owner(state["messages"], user, remember=True),
            user=user,
            thread=str(given["thread_id"]),
            context=Context(),
            rewound=bool(given.get("checkpoint_id")),
        )

    # An update can forge an owner, but not the messages that the ledger has of this thread.
    if turn_of(before).stored(before["messages"]):
        turn_of(after).record_new_messages()
