"""Makes the stores of format 2 that tests/test_formats.py opens.

They are worth something only as 0.2.0 wrote them. So run this in a checkout of commit a2b224a, and
never with later code:

    uv run python path/to/make.py

They have all that ../1/make.py writes. What format 2 added is under a third user, Cho, but for two
values of a `KeepwellStore`.
"""

import json
import re
from pathlib import Path
from runpy import run_path
from unittest.mock import patch

from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import KeepwellStore, build_graph, build_upkeep
from keepwell_memory import import_file

COMPOSE = """
services:
  web: {image: web, depends_on: [db, cache]}
  db: {image: postgres}
  cache: {image: redis}
"""


def note(cho, id, at, text, thread="diary"):
    return cho.record([{"id": id, "role": "user", "content": text, "at": at}], thread=thread)


def state(cho, id, at, text, fact, **details):
    return cho.remember(fact, sources=note(cho, id, at, text), at=at, **details)


def facts(cho):
    tea, quote = "Cho drinks green tea", "I drink green tea"
    state(cho, "tea-1", "2019-01-05", f"Good morning. {quote}. It is raining.", tea, quote=quote)
    state(cho, "tea-2", "2019-02-05", f"As ever, {quote}.", tea, quote=quote, tags=["drink"])
    cho.remember(tea, at="2019-03-05", importance=0.8)
    cello = "Cho plays the cello"
    state(cho, "cello-1", "2019-04-05", "Hello. I play the cello.", cello, quote="I play the cello")
    state(cho, "cello-2", "2019-05-05", "My cello is back. Hooray.", cello, quote="My cello")

    for year, city in {2020: "Porto", 2021: "Ghent", 2022: "Porto"}.items():
        said, fact = f"I moved to {city} in {year}.", f"Cho lives in {city}"
        state(cho, f"home-{year}", f"{year}-01-10", said, fact, key="home")

    locker = state(cho, "locker", "2022-02-01", "My locker is 14.", "Cho's locker is 14")
    cho.revise(locker.id, "Cho's locker is 41")
    scooter = state(cho, "scooter", "2022-03-01", "I have a scooter.", "Cho has a scooter")
    [sold] = note(cho, "sold", "2022-09-01", "I sold it.")
    cho.retract(scooter.id, at="2022-09-01", source=sold)

    cho.remember("Cho walks the Camino", on="2023-05-02", through="2023-05-20", at="2023-01-01")
    cho.remember("Cho's birthday", on="1990-03-04", yearly=True, at="2023-01-02")


def edges(cho):
    Path("compose.yaml").write_text(COMPOSE)
    # An edge keeps its manifest's path, which `ingest` would make absolute.
    with patch("keepwell_memory.records.validation.paths", lambda path: [Path(path)]):
        cho.ingest("compose.yaml", origin="deployment", at="2023-01-01")
    cho.relate("web", "DEPENDS_ON", "db", at="2023-02-01", confidence=0.7)
    cho.relate("checkout", "CALLS", "fax", at="2023-01-01")


def fact(quote, text, **more):
    return {"quote": quote, "text": text, "category": "other", **more}


def edge(quote, subject, object, **more):
    return {"quote": quote, "subject": subject, "relation": "CALLS", "object": object, **more}


def upkeep(memory, answer=lambda prompt: {}, judge=None):
    def reply(prompt):
        return call("Extraction", **{"facts": [], "relations": []} | answer(prompt[-1].text))

    graph = build_upkeep(memory, model=ScriptedModel(then=reply), judge=judge)
    return graph.invoke({"user_id": "cho"})


def extraction(memory, cho):
    state(cho, "dose-10", "2023-04-01", "I take 10mg of prednisone.", "Cho takes 10mg")
    upkeep(memory)
    note(cho, "dose-5", "2023-06-01", "The doctor cut me down to 5mg.", "clinic")
    note(cho, "calls", "2023-06-02", "We shipped. Now checkout calls payments.", "work")
    note(cho, "denial", "2023-06-03", "And checkout no longer calls fax.", "work")
    note(cho, "never", "2023-06-04", "Nor does checkout call telex any more.", "work")

    def answer(prompt):
        if not (dose := re.search(r"(?m)^(\d+)\. .*Cho takes 10mg", prompt)):
            return {}
        return {
            "facts": [fact("cut me down to 5mg", "Cho takes 5mg", replaces=int(dose[1]))],
            "relations": [
                edge("checkout calls payments", "checkout", "payments"),
                edge("checkout no longer calls fax", "checkout", "fax", ended=True),
                edge("Nor does checkout call telex", "checkout", "telex", ended=True),
            ],
            "titles": [{"conversation": 1, "title": "A lower dose"}],
        }

    upkeep(memory, answer)


def files(memory, cho):
    said = [{"id": "imported", "role": "user", "content": "Is rye hard?", "at": "2023-07-01"}]
    Path("chat.json").write_text(json.dumps([{"id": "bread", "title": "Rye", "messages": said}]))
    import_file(memory, "cho", "chat.json")
    for days in 25, 28:
        text = f"# Leave\nYou get {days} days.\n# Parking\nUse the north gate."
        cho.add_document(text, id="handbook", title="Handbook", metadata={"team": "people"})

    store = KeepwellStore(memory)
    store.put(("memories", "ana"), "drink", {"text": "Likes mate"})
    store.put(("ana", "memories"), "drink", {"text": "Likes cocoa"})


def repeats(memory, cho):
    for day in 1, 2, 3:
        note(cho, f"backup-{day}", f"2023-08-0{day}", "The nightly backup has finished.", "log")
    for count in range(1_000):  # Upkeep compresses only after so many writes.
        cho.update("backup-1", metadata={"count": count})
    assert upkeep(memory)["compressed"] == 3


def say(memory, saver, config, text, *calls, judge=None, **context):
    """Returns the config of the checkpoint at which the turn ends."""
    model = ScriptedModel(replies=calls, then="Noted.")
    graph = build_graph(memory, model=model, checkpointer=saver, judge=judge)
    messages = [{"role": "user", "content": text}]
    graph.invoke({"messages": messages}, config, context={"user_id": "cho", **context})
    return graph.get_state(thread(config["configurable"]["thread_id"])).config


def thread(id):
    return {"configurable": {"thread_id": id}}


def projects(memory, saver):
    for project, day in {"atlas": "Friday", "borealis": "Monday"}.items():
        text, only = f"We release on {day}", {"project": project}
        saves = call("save_fact", text=text, quote=text)
        say(memory, saver, thread(project), f"{text}.", saves, metadata=only, where=only)


def branches(memory, saver, cho):
    """Returns the id of the checkpoint at the end of the branch that is set aside."""
    cho.remember("Cho works at the mill", key="employer", at="2023-09-01")
    desk = cho.remember("Cho has a desk", at="2023-09-02")
    bus = cho.remember("Cho takes the bus", at="2023-09-03")
    start = say(memory, saver, thread("edited"), "Hello")
    end = say(
        memory,
        saver,
        thread("edited"),
        "I work at the bakery. I have no desk. I take the tram. The till calls the bank.",
        call("save_fact", text="Cho works at the bakery", quote="at the bakery", key="employer"),
        call("correct_memory", id=desk.id, quote="I have no desk"),
        call("correct_memory", id=bus.id, text="Cho takes the tram", quote="I take the tram"),
        call("relate_entities", subject="till", relation="CALLS", object="bank"),
    )
    say(memory, saver, start, "Never mind")
    return end["configurable"]["checkpoint_id"]


def waiting(memory, saver, cho):
    def down(claims):
        raise ConnectionError

    kayak = cho.remember("Cho has a kayak", at="2023-10-01")
    upkeep(memory)
    note(cho, "unjudged", "2023-11-01", "I keep a tortoise. Also, search calls index.", "pets")
    found = {
        "facts": [fact("I keep a tortoise", "Cho keeps a tortoise")],
        "relations": [edge("search calls index", "search", "index")],
    }
    upkeep(memory, lambda prompt: found, down)
    say(
        memory,
        saver,
        thread("unjudged"),
        "I gave the kayak away. I speak Welsh. Note that kiosk calls printer.",
        call("correct_memory", id=kayak.id, quote="I gave the kayak away"),
        call("save_fact", text="Cho speaks Welsh", quote="I speak Welsh", always=True),
        call("relate_entities", subject="kiosk", relation="CALLS", object="printer"),
        call("save_fact", text="The lake freezes in January"),
        judge=down,
        metadata={"project": "cymru"},
    )


def add(memory, saver):
    cho = memory.user("cho")
    facts(cho)
    edges(cho)
    extraction(memory, cho)
    files(memory, cho)
    repeats(memory, cho)
    projects(memory, saver)
    checkpoint = branches(memory, saver, cho)
    waiting(memory, saver, cho)
    return {"old_branch": checkpoint}


if __name__ == "__main__":
    run_path(str(Path(__file__).parent.parent / "1" / "make.py"))["main"](__file__, add)
