"""The turn of a tool that is called from outside the graph, as over MCP."""

from keepwell_agent.context import Context
from keepwell_agent.turn.turn import Setup, Turn


class ClientTurn(Turn):
    """It has no messages. What it saves is taken on the client's word, and marked as such."""

    def __init__(self, setup: Setup, user: str, client: str) -> None:
        super().__init__(
            setup, {"messages": []}, [], user=user, thread=client, context=Context(), rewound=False
        )
        self.client = client
        self.thread = self.user.thread(client)  # Each read sees what the tool has just written.

    def begin_writing(self) -> None:
        """There is nothing to record."""
