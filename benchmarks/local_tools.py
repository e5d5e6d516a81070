"""Does the local model pick the right tool, or none? It is given tools from 16 of 20.

    uv run benchmarks/local_tools.py

The requests are model-labelled, and none of them is among the examples in its prompt.
"""

from tempfile import TemporaryDirectory

from keepwell_agent import LocalChat, memory_tools
from keepwell_memory import Memory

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

if __name__ == "__main__":
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        model, right = LocalChat(max_tokens=80).bind_tools(memory_tools(memory)), 0
        for request, wanted in REQUESTS.items():
            reply = model.invoke(request)
            picked = next((c["name"] for c in reply.tool_calls + reply.invalid_tool_calls), None)
            right += picked == wanted
            print(f"{'ok' if picked == wanted else 'WRONG':6}{picked!s:17}{request}")
        print(f"{right} of {len(REQUESTS)}")
