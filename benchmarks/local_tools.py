"""Does the local model pick the right tool, or none? It is given tools from 16 of 20.

    uv run benchmarks/local_tools.py

The requests are model-labelled, and none of them is among the examples in its prompt.
"""

from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import create_model

from keepwell_agent import LocalChat, memory_tools
from keepwell_memory import Memory

EXAMPLES = {
    "Good morning!": "none",
    "What did I say about my car?": "search_memory",
    "Remember that I play the cello.": "save_fact",
    "What should I cook tonight?": "none",
    "Actually I no longer work at Acme.": "correct_memory",
    "checkout publishes to the payments queue.": "relate_entities",
    "Tell me a joke.": "none",
    "What is linked to checkout?": "explore_entity",
    "What fails if the payments queue goes down?": "find_dependants",
    "How do vaccines work?": "none",
}
REQUESTS = {
    "Hi, how are you today?": None,
    "What is 17 times 23?": None,
    "Which temple should I see in Kyoto?": None,
    "Translate 'good night' into French.": None,
    "Write two lines of verse about snow.": None,
    "Why is the sky blue?": None,
    "I had a long day and I'm tired.": None,
    "What did I tell you about my dentist?": "search_memory",
    "Find our conversation about the kitchen tiles.": "search_memory",
    "Which film did you recommend last month?": "search_memory",
    "Remember that my daughter's birthday is on 4 March.": "save_fact",
    "Keep in mind that I can't have gluten.": "save_fact",
    "You have my employer wrong: it's Initech now.": "correct_memory",
    "I don't own a car any more, so strike that.": "correct_memory",
    "billing-service consumes orders.created.": "relate_entities",
    "Record that the search-api reads from catalog-db.": "relate_entities",
    "What do we know about billing-service and its links?": "explore_entity",
    "List the relations of Sam Ortiz.": "explore_entity",
    "What breaks if we shut down catalog-db?": "find_dependants",
    "Who depends on the email-service?": "find_dependants",
}


def chooser(tools):
    """Its chat template knows no tools, so a grammar holds it to their names."""
    menu = "".join(f"- {tool.name}: {tool.description}\n" for tool in tools)
    other = "- none: Anything else: chat, advice, general knowledge, writing."
    prompt = [("system", f"Choose the tool for the user's message.\n{menu}{other}")]
    for example, name in EXAMPLES.items():
        prompt += [("user", example), ("assistant", f'{{"tool": "{name}"}}')]
    choice = create_model("Choice", tool=Literal[(*(tool.name for tool in tools), "none")])
    model = LocalChat().with_structured_output(choice)
    return lambda request: model.invoke([*prompt, ("user", request)]).tool


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        choose, right = chooser(memory_tools(memory)), 0
    for request, wanted in REQUESTS.items():
        is_right = (picked := choose(request)) == (wanted or "none")
        right += is_right
        print(f"{'ok' if is_right else 'WRONG':6}{picked:17}{request}")
    print(f"{right} of {len(REQUESTS)}")
