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
    given = config["configurable"]
    user = ownership.owner(before)
    signed_in = given.get("langgraph_auth_user")
    if not user or (signed_in and signed_in.identity != user):
        return
    if not all(marks.read(message).get("remember", True) for message in before["messages"]):
        return
    if not any(message.type != "system" for message in after.get("messages", [])):
        return

    def turn_of(state: Mapping[str, Any], context: Context) -> Turn:
        return Turn(
            setup,
            state,
            [ownership.marked(message, user, remember=True) for message in state["messages"]],
            user=user,
            thread=str(given["thread_id"]),
            context=context,
            rewound=bool(given.get("checkpoint_id")),
        )

    # An update can forge an owner, but not the messages that the ledger has of this thread.
    if stored := (turn := turn_of(before, Context())).stored(before["messages"]):
        # What it adds has the metadata of the first message that it replaces, or else of the last.
        staying = turn.stored(after["messages"])
        like = next((message for message in stored if message not in staying), stored[-1])
        turn = turn_of(after, Context(metadata={**like.metadata}, where={**like.project}))
        # What the caller has just written is new, though its turn may be older than a forgetting.
        old = {(message.id, message.text) for message in before["messages"]}
        written = {m.id: m for m in turn.all_messages if (m.id, m.text) not in old}
        turn.messages = [written.get(message.id, message) for message in turn.messages]
        turn.record_new_messages()
