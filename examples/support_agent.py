"""A support agent that filters past tickets by version and status, beside a knowledge base.

uv run examples/support_agent.py "Exports time out since we moved to version 3"
"""

import sys

from keepwell_graphs import build_graph, models
from keepwell_graphs.settings import Settings

TICKETS, HANDBOOK = "tickets", "handbook"
PROMPT = "You are a support agent. Check the handbook's notes and solved tickets before you answer."


def add_tickets(memory, tickets):
    """Each is a dict with `id`, `text`, `version` and `status`."""
    memory.user(TICKETS).record(
        {
            "id": ticket["id"],
            "thread": ticket["id"],
            "role": "user",
            "content": ticket["text"],
            "metadata": {"version": ticket["version"], "status": ticket["status"]},
        }
        for ticket in tickets
    )


def close_ticket(memory, id):
    memory.user(TICKETS).update(id, metadata={"status": "solved"})


def support_agent(memory, model):
    def find_tickets(problem: str, version: int, status: str = "solved") -> str:
        """Past tickets about a problem, for one version of the product."""
        where = {"version": version, "status": status}
        return memory.user(TICKETS).context(problem, where=where) or "There are none."

    # Every customer has a memory of their own, and reads the handbook's.
    return build_graph(
        memory, model=model, tools=[find_tickets], shared=[HANDBOOK], system_prompt=PROMPT
    )


if __name__ == "__main__":
    settings = Settings.read()
    with models.open_memory(settings) as memory:
        memory.user(HANDBOOK).add_document("Large exports run in the background.", id="exports")
        fixed = "Exports timed out after 30 s. Raising EXPORT_TIMEOUT solved it."
        add_tickets(memory, [{"id": "T-1", "text": fixed, "version": 3, "status": "solved"}])
        agent = support_agent(memory, models.chat_models(settings)["model"])
        result = agent.invoke({"messages": [("user", sys.argv[1])]}, context={"user_id": "acme"})
        print(result["messages"][-1].text)
