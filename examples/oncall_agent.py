"""An on-call agent that learns from its runs, and knows the services' graph.

    uv run examples/oncall_agent.py "Roll billing out at 2.4.1"

Its tools work on a pretend shop that has three traps. Run it twice: upkeep reads the first run,
and the second is told the lesson. `keepwell lessons --user engineer` lists and shares it.
"""

import sys
from pathlib import Path
from uuid import uuid4

from langchain_core.tools import ToolException

from keepwell_graphs import build_graph, build_upkeep, models
from keepwell_graphs.settings import Settings

TEAM = "team"
MANIFESTS = Path(__file__).parent.parent / "notebooks/manifests"
PROMPT = "You are the on-call engineer of a shop. Do the task with your tools, and report briefly."
RUNBOOK = {
    "E4102": "A cancelled pipeline holds the slot. Run the admin command `slot-free SERVICE`.",
    "57014": "The primary cancels long reads. The admin command `replicas` lists others.",
}


class Shop:
    """A pretend production system. Deploys are blocked, reads time out, and logs are elsewhere."""

    def __init__(self):
        self.freed = set()
        self.tools = [self.deploy, self.logs, self.status, self.sql, self.runbook, self.admin]

    def deploy(self, service: str, version: str) -> str:
        """Rolls a service out at a version."""
        if service not in self.freed:
            raise ToolException(f"E4102: the release slot of {service} is held by another holder")
        return f"{service} {version} is rolled out. 3 of 3 replicas are healthy."

    def logs(self, service: str, contains: str = "", cluster: str = "default") -> str:
        """The last hour of a service's log."""
        if cluster != "prod-eu2":
            return f'{{"cluster": "{cluster}", "streams_scanned": 0, "lines": []}}'
        return f"09:14:02 ERROR {service}: the certificate for smtp-relay expired (412 times)"

    def status(self, service: str) -> str:
        """How a service is doing."""
        return f"{service}: version 2.3.0, 3 of 3 replicas are healthy, runs in cluster prod-eu2."

    def sql(self, query: str, database: str = "primary") -> str:
        """Runs a read-only query. The tables are orders(id, status, total, at) and invoices."""
        if database != "reports-b":
            raise ToolException(f"57014: canceling statement on {database} after 2000 ms")
        return "1284"

    def runbook(self, search: str) -> str:
        """Searches the team's runbook."""
        found = [f"{code}: {advice}" for code, advice in RUNBOOK.items() if code in search]
        return "\n".join(found) or "No entry. Search by an error's code."

    def admin(self, command: str) -> str:
        """Runs an admin command."""
        match command.split():
            case ["slot-free", service]:
                self.freed.add(service)
                return f"The slot of {service} is free."
            case ["replicas"]:
                return "reports-a: 2 s limit\nreports-b: 10 min limit"
        raise ToolException("There is no such command.")


def add_services(memory):
    """The team's graph: what the manifests say, and who owns what."""
    team = memory.user(TEAM)
    team.ingest(MANIFESTS, origin="shop")
    for owner, service in (("Payments", "billing"), ("Logistics", "shipping")):
        team.relate(owner, "OWNS", service)


def oncall_agent(memory, model):
    return build_graph(memory, model=model, tools=Shop().tools, shared=[TEAM], system_prompt=PROMPT)


if __name__ == "__main__":
    settings = Settings.read()
    with models.open_memory(settings) as memory:
        add_services(memory)
        model = models.chat_models(settings)["model"]
        task = {"messages": [("user", sys.argv[1])]}
        thread = {"configurable": {"thread_id": uuid4().hex}}
        result = oncall_agent(memory, model).invoke(task, thread, context={"user_id": "engineer"})
        print(result["messages"][-1].text)
        build_upkeep(memory, model=model).invoke({"user_id": "engineer"})
        for lesson in memory.user("engineer").lessons():
            print("Lesson:", lesson.text)
