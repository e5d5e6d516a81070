"""The turn of a tool that is called from outside the graph, as over MCP."""

from keepwell_agent.context import Context
from keepwell_agent.turn.turn import Setup, Turn


class ClientTurn(Turn):
    """A turn with no messages. What it saves is taken on the client's word, and marked so."""

    def __init__(self, setup: Setup, user: str, client: str) -> None:
        # Not `Turn.__init__`, which loads all of the user's messages to check a window.
        self.setup, self.client = setup, client
        self.context = Context()
        self.messages = []
        self.user = setup.memory_of(user)
        self.thread = self.user.thread(client, has_checkpoints=False)

    def begin_writing(self) -> None:
        """There is nothing to record."""
