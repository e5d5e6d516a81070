"""An agent that reads pages, cites them on a later day, and finds its own reports.

uv run examples/research_agent.py "Read https://example.org and tell me what it is for"
"""

import sys

import httpx

from keepwell_graphs import build_graph, models
from keepwell_graphs.settings import Settings

PROMPT = (
    "You are a research assistant. Fetch the pages that you need, and end with a titled report. "
    "Cite the URL of each claim. If a note is only an excerpt, read_memory has the rest."
)


def fetch(url: str) -> str:
    """The text of a web page."""
    # The model chooses the address. Before others use this, keep it off your private network.
    return httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().text


def research_agent(memory, model, checkpointer=None):
    """Each result is remembered with the call that gave it, and so with its URL."""
    return build_graph(
        memory, model=model, tools=[fetch], system_prompt=PROMPT, checkpointer=checkpointer
    )


if __name__ == "__main__":
    settings = Settings.read()
    with models.open_memory(settings) as memory:
        agent = research_agent(memory, models.chat_models(settings)["model"])
        result = agent.invoke({"messages": [("user", sys.argv[1])]}, context={"user_id": "me"})
        print(result["messages"][-1].text)
