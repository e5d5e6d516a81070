"""An agent that reads many long pages, cites them on a later day, and finds its own reports.

uv run examples/research_agent.py "Read https://example.org and tell me what it is for"

Nothing here manages the prompt: docs/tasks.md says what becomes of the pages that don't fit.
"""

import sys
from uuid import uuid4

import httpx
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_graphs import build_graph, models
from keepwell_graphs.settings import Settings

PROMPT = (
    "You are a research assistant. Fetch the pages that you need, and end with a titled report. "
    "Cite the URL of each claim, and say where your sources disagree."
)


def fetch(url: str) -> str:
    """The text of a web page."""
    # The model chooses the address. Before others use this, keep it off your private network.
    return httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().text


def research_agent(memory, model, checkpointer=None):
    """Each result is remembered with the call that gave it, and so with its URL."""
    return build_graph(
        memory,
        model=model,
        tools=[fetch],
        system_prompt=PROMPT,
        checkpointer=checkpointer,
        limits={"steps": 40},
    )


def research(agent, request):
    """Prints the report. Whenever a turn stops at a bound, it asks whether to go on."""
    config = {"configurable": {"thread_id": uuid4().hex}}
    while True:
        result = agent.invoke({"messages": [("user", request)]}, config, context={"user_id": "me"})
        print(result["messages"][-1].text)
        if result["stop_reason"] == "answered" or input("Go on? (yes or no) ") != "yes":
            return
        request = "Continue."


if __name__ == "__main__":
    settings = Settings.read()
    with models.open_memory(settings) as memory:
        model = models.chat_models(settings)["model"]
        research(research_agent(memory, model, InMemorySaver()), sys.argv[1])
