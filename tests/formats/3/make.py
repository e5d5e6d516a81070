"""Makes the stores of format 3 that tests/test_formats.py opens.

They are worth something only as 0.3.0 wrote them. So run this in a checkout of commit 15fc3a0, and
never with later code:

    uv run python path/to/make.py

They have all that ../1/make.py and ../2/make.py write. What format 3 added is under a fourth user,
Dee. The warnings that it logs are meant: they leave claims that wait, and reviews that are put off.
"""

import re
from functools import partial
from pathlib import Path
from runpy import run_path
from unittest.mock import patch

from langgraph.types import interrupt

from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import KeepwellStore, build_graph, build_upkeep
from keepwell_memory import Memory

FORMAT_1 = run_path(str(Path(__file__).parent.parent / "1" / "make.py"))
FORMAT_2 = run_path(str(Path(__file__).parent.parent / "2" / "make.py"))


def no_migraines(text):
    """The store's screen."""
    return None if "migraine" in text else text


def book_table(place: str) -> str:
    """Books a table, once the user has chosen a time."""
    time = interrupt(f"At what time at {place}?")
    return f"Booked {place} for {time}."


def broken_judge(claims):
    raise ConnectionError


def note(dee, id, at, text, thread, role="user", **more):
    return dee.record([{"id": id, "role": role, "content": text, "at": at, **more}], thread=thread)


def upkeep(memory, answer=lambda prompt: {}, judge=None):
    def reply(prompt):
        nothing = {"facts": [], "relations": [], "decisions": []}  # Also fits a review.
        return call("Extraction", **nothing | answer(prompt[-1].text))

    graph = build_upkeep(memory, model=ScriptedModel(then=reply), judge=judge)
    return graph.invoke({"user_id": "dee"})


def say(memory, saver, thread, text, *replies, id=None, judge=None, **context):
    model = ScriptedModel(replies=replies, then="Noted.")
    graph = build_graph(memory, model=model, tools=[book_table], checkpointer=saver, judge=judge)
    return graph.invoke(
        {"messages": [{"role": "user", "content": text, "id": id}]},
        {"configurable": {"thread_id": thread}},
        context={"user_id": "dee", **context},
    )


def number_of(text, prompt):
    """The number under which upkeep's prompt lists a known fact."""
    return int(re.search(rf"(?m)^(\d+)\. .*{text}", prompt)[1])


def the_apps_topics(dee):
    milk = dee.remember("Buy milk", topic="To-do list", at="2024-01-01")
    dee.remember("Ring the vet", topic="To-do list", at="2024-01-02")
    dee.retract(milk.id, at="2024-01-03")

    coffee = {"topic": "Food", "value": 3.55, "unit": "EUR", "tags": ["coffee"]}
    dee.remember("Had a coffee", at="2024-02-01", **coffee)
    dee.remember("Had a coffee", at="2024-02-02", **coffee)
    dee.remember("Had a bagel", topic="Food", value=4, unit="USD", at="2024-02-03")
    lunch = dee.remember("Lunch was 21 euros", topic="Food", value=21, unit="EUR", at="2024-02-04")
    dee.revise(lunch.id, "Lunch was 12 euros")

    dee.remember("Dee is on the pro plan", key="plan", value="pro", at="2024-02-05")


def a_models_topics(memory, dee):
    note(dee, "tiles", "2024-03-01", "I paid 450 euros for tiles. I must order grout.", "bathroom")
    note(dee, "taps", "2024-03-02", "The taps were 80 euros. I must ring the plumber.", "bathroom")
    cost = {"topic": "Bathroom costs", "unit": "EUR"}
    job = {"topic": "Bathroom jobs"}
    found = {
        "facts": [
            {"quote": "450 euros for tiles", "text": "Tiles cost 450 euros", "value": 450, **cost},
            {"quote": "taps were 80 euros", "text": "Taps cost 80 euros", "value": 80, **cost},
            {"quote": "I must order grout", "text": "Order grout", **job},
            {"quote": "I must ring the plumber", "text": "Ring the plumber", **job},
        ],
        "titles": [{"conversation": 1, "title": "The bathroom", "digest": "Dee bought tiles."}],
    }
    upkeep(memory, lambda prompt: found)

    note(dee, "refit", "2024-03-09", "The tiles were 405 in fact. The grout is ordered.", "refit")

    def changes(prompt):
        tiles = {"quote": "The tiles were 405", "text": "Tiles cost 405 euros", "value": 405}
        return {
            "facts": [{**tiles, **cost, "replaces": number_of("Tiles cost 450", prompt)}],
            "endings": [{"quote": "The grout is ordered", "ends": number_of("grout", prompt)}],
            "titles": [{"conversation": 1, "title": "A refit", "digest": "The grout is on order."}],
        }

    upkeep(memory, changes)
    dee.rename_thread("refit", "Receipts")


def projects(dee):
    for project, editor in {"atlas": "Vim", "borealis": "Emacs"}.items():
        dee.remember(f"Dee edits in {editor}", key="editor", within={"project": project})


def others_words(memory, saver, dee):
    note(dee, "elis", "2024-04-01", "I have bought a canoe.", "club", "participant", name="Eli")
    note(dee, "dees", "2024-04-02", "Bring it on Sunday.", "club")
    say(memory, saver, "screened", "I get a migraine most Mondays.", "I am sorry to hear it.")


def files(memory, dee):
    dee.add_document(
        "# Boiler\nBleed the radiators each autumn.",
        id="manual",
        title="House manual",
        source="https://example.com/manual",
        metadata={"room": "cellar"},
    )
    store = KeepwellStore(memory)
    store.put(("dee", "settings"), "theme", {"text": "Likes a light theme"})
    store.put(("dee", "settings"), "theme", {"text": "Likes a dark theme", "contrast": 7})
    store.put(("dee", "settings"), "font", {"text": "Likes large type"})


def repeats(memory, dee):
    for day in 1, 2, 3, 4:
        note(dee, f"plants-{day}", f"2024-05-0{day}", "Watered the greenhouse tomatoes.", "plants")
    for count in range(1_000):  # Upkeep compresses only after so many writes.
        dee.update("plants-1", metadata={"count": count})
    assert upkeep(memory)["compressed"] == 4


def interrupts(memory, saver):
    """Leaves three threads that each wait for an answer."""
    say(memory, saver, "whole", "My safe is behind the painting.", id="safe")
    asks = call("forget_memory", ids=["safe"])
    assert "__interrupt__" in say(memory, saver, "whole", "Please forget that.", asks)

    say(memory, saver, "quoted", "I like rowing. I owe Fay money. I bake on Sundays.", id="debt")
    asks = call("forget_memory", ids=["debt"], quote="I owe Fay money")
    assert "__interrupt__" in say(memory, saver, "quoted", "Please forget the middle part.", asks)

    asks = call("book_table", place="Luigi's")
    assert "__interrupt__" in say(memory, saver, "booking", "Book a table at Luigi's.", asks)


def waiting(memory, saver, dee):
    """Must come last, since the next upkeep would judge what it leaves waiting."""
    upkeep(memory)
    note(dee, "mirror", "2024-06-01", "The mirror was 60 euros. I rang the plumber.", "mirror")

    def found(prompt):
        mirror = {"quote": "The mirror was 60 euros", "text": "The mirror cost 60 euros"}
        return {
            "facts": [{**mirror, "topic": "Bathroom costs", "value": 60, "unit": "EUR"}],
            "endings": [{"quote": "I rang the plumber", "ends": number_of("plumber", prompt)}],
        }

    assert upkeep(memory, found, broken_judge)["problems"]
    run = {"text": "Dee ran 5 km", "quote": "I ran 5 km", "topic": "Runs", "value": 5, "unit": "km"}
    say(
        memory,
        saver,
        "run",
        "I ran 5 km today. When does the pool open?",
        call("save_fact", **run),
        call("save_fact", text="The pool opens at seven"),
        id="ran",
        judge=broken_judge,
    )


def add(memory, saver):
    made = FORMAT_2["add"](memory, saver)
    dee = memory.user("dee")
    the_apps_topics(dee)
    a_models_topics(memory, dee)
    projects(dee)
    others_words(memory, saver, dee)
    files(memory, dee)
    repeats(memory, dee)
    interrupts(memory, saver)
    waiting(memory, saver, dee)
    return made


if __name__ == "__main__":
    with patch.object(Memory, "open", partial(Memory.open, screen=no_migraines)):
        FORMAT_1["main"](__file__, add)
