"""What is forgotten leaves no trace in facts, sources, documents or threads, and stays gone."""

import json
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from keepwell_agent.testing import call
from keepwell_agent.upkeep.purge import purge
from keepwell_memory import Memory
from support import Agent, extracted, on_disk, said, texts, upkeep

EVE, THREAD = "eve@example.org", "clinic-visit"


@pytest.fixture
def saver(memory, store):
    with closing(sqlite3.connect(store / "app.db", check_same_thread=False)) as connection:
        connection.execute("PRAGMA secure_delete = OFF")
        yield SqliteSaver(connection)


def tell(memory, words, fact, metadata=None, **fields):
    """Records a message in a thread of its own, which upkeep reads as the fact. Returns its id."""
    [id] = memory.user("ana").record([said(words, metadata=metadata or {})], thread=uuid4().hex)
    upkeep(memory, extracted({"quote": words, "text": fact, **fields}))
    return id


@pytest.mark.parametrize(
    ("first", "again", "fact", "reworded"),
    [
        ("I live in Porto", "I live in Porto", "Lives in Porto", "Lives in Porto"),
        ("I live in Porto", "Porto is home for me", "Lives in Porto", "Their home is in Porto"),
        ("Moro no Porto", "Como disse, moro no Porto", "Mora no Porto", "Vive no Porto"),
    ],
    ids=["same", "paraphrase", "pt"],
)
def test_an_unread_repeat_brings_no_forgotten_fact_back(memory, ana, first, again, fact, reworded):
    tell(memory, first, fact, key="home")
    ana.record([said(again), said("I play the oboe")], thread="later")
    ana.forget(ana.facts()[0].id)
    home = {"quote": again, "text": reworded, "key": "home"}
    upkeep(memory, then=extracted(home, {"quote": "I play the oboe", "text": "Plays the oboe"}))
    assert texts(ana.facts()) == ["Plays the oboe"]
    tell(memory, first, fact, key="home")
    assert texts(ana.facts()) == ["Plays the oboe", fact]


@pytest.mark.parametrize(
    ("secret", "fact", "vague", "vague_fact", "left"),
    [
        (
            "I take Benlysta for my lupus",
            "Takes Benlysta for lupus",
            "I still take my medication",
            "Still takes their medication",
            "medication",
        ),
        (
            "Je prends du Benlysta pour mon lupus",
            "Prend du Benlysta contre un lupus",
            "Je prends toujours mon traitement",
            "Suit toujours son traitement",
            "traitement",
        ),
    ],
    ids=["en", "fr"],
)
def test_a_restated_fact_keeps_only_what_the_other_message_said(
    memory, ana, store, secret, fact, vague, vague_fact, left
):
    first = tell(memory, secret, fact, {"ward": "rheumatology"}, standing="health")
    second = tell(memory, vague, vague_fact, {"via": "web"}, standing="health", restates=1)
    [known] = ana.facts()
    receipt = ana.forget(first)
    assert "Benlysta" not in ana.profile()
    [stays] = ana.facts()
    assert left in stays.text
    assert (stays.sources, stays.metadata) == ((second,), {"via": "web"})
    assert known.id in receipt.edited
    assert not any(on_disk(store, word) for word in ("Benlysta", "lupus", "rheumatology"))


def test_a_fact_said_twice_loses_the_forgotten_messages_metadata(memory, ana, store):
    first = tell(memory, "I have given up wine", "Drinks no wine", {"form": "rehab-intake"})
    tell(memory, "No wine for me", "Drinks no wine", restates=1)
    ana.forget(first)
    assert [(fact.text, fact.metadata) for fact in ana.facts()] == [("Drinks no wine", {})]
    assert on_disk(store, "rehab-intake") == []


@pytest.mark.parametrize("chosen", ["message", "fact"])
def test_a_call_that_had_the_secret_is_no_longer_a_findings_source(memory, ana, chosen):
    def web(q: str) -> str:
        """Searches the web."""
        return "The Santo António clinic opens at eight on weekdays."

    secret = tell(memory, "I have lupus", "Has lupus")
    agent = Agent(memory, call("web", q="lupus clinic Porto"), "It opens at eight.", tools=[web])
    agent.say("Find me a clinic for my condition")
    hours = {"quote": "clinic opens at eight on weekdays", "text": "Santo António opens at 8"}
    upkeep(memory, extracted(hours))
    fact, finding = ana.facts(findings=True)
    assert "lupus" in finding.source

    receipt = ana.forget(secret if chosen == "message" else fact.id)
    agent.say("When does Santo António open?", thread="t2")
    assert hours["text"] in agent.prompt
    assert "lupus" not in agent.prompt + str(list(ana.export()))
    assert finding.id in receipt.edited


@pytest.mark.parametrize("tool", ["search_memory", "my_facts"])
@pytest.mark.parametrize("elsewhere", [True, False], ids=["elsewhere", "here"])
def test_a_forgotten_thread_that_reads_a_fact_again_is_purged(
    memory, ana, store, saver, tool, elsewhere
):
    def my_facts(query: str) -> str:
        """Lists the user's facts."""
        return "\n".join(texts(memory.user("ana").facts()))

    fact, read = ana.remember("My diagnosis is lupus"), lambda _: call(tool, query="diagnosis")
    agent = Agent(memory, read, "Done.", read, "Done.", tools=[my_facts], checkpointer=saver)
    agent.say("Go")
    ana.forget_thread("t1")
    upkeep(memory, checkpointer=saver)
    agent.say("Once more")
    assert "lupus" in agent.prompt
    with Memory.open(store) as other:
        receipt = (other if elsewhere else memory).user("ana").forget(fact.id)
    agent.say("And now?")
    assert "lupus" not in agent.prompt
    assert receipt.pending == ["t1"]
    upkeep(memory, checkpointer=saver)
    assert on_disk(store, "lupus") == []


@pytest.mark.parametrize("retired", [False, True])
def test_a_document_goes_with_all_its_versions(ana, store, retired):
    ana.add_document("# Bins\nThey go out on Monday.", id="other")
    for section in ("# Debts\nI owe Quentin 9,000.", "# Dettes\nJe dois 500 à Ysolde.", ""):
        ana.add_document(f"# Garden\nPrune the roses.\n{section}", id="notes")
    if retired:
        ana.remove_document("notes")
    ana.forget("notes")
    assert not any(on_disk(store, word) for word in ("Quentin", "Ysolde", "roses"))
    assert [document.id for document in ana.documents()] == ["other"]


@pytest.mark.parametrize("besides", [False, True], ids=["alone", "beside-a-remembered-thread"])
def test_erasing_reaches_a_thread_that_was_never_remembered(memory, store, saver, besides):
    agent = Agent(memory, checkpointer=saver)
    if besides:
        agent.say("Hello", user=EVE)
    agent.say("Off the record: I have lupus", user=EVE, thread=THREAD, remember=False)
    memory.user(EVE).erase()
    upkeep(memory, checkpointer=saver)
    assert "lupus" not in str(agent.state(THREAD))
    assert not any(on_disk(store, word) for word in ("lupus", EVE, THREAD))


def test_erasing_leaves_no_id_or_thread_name_once_upkeep_has_run(memory, store, saver):
    agent = Agent(memory, checkpointer=saver)
    agent.say("I have lupus", user=EVE, thread=THREAD)
    agent.say("I like tea", user="bo", thread="tea")
    upkeep(memory, checkpointer=saver)
    memory.user(EVE).erase()
    upkeep(memory, checkpointer=saver)
    assert [word for word in ("lupus", EVE, THREAD) if on_disk(store, word)] == []
    assert texts(agent.state("tea")["messages"]) == ["I like tea", "Noted."]


@pytest.mark.parametrize("forgot", [False, True], ids=["plain", "after-forgetting"])
def test_erasing_what_was_only_recorded_leaves_no_id_or_thread_name(memory, store, forgot):
    eve = memory.user(EVE)
    ids = eve.record([said("I have lupus"), said("I like tea")], thread=THREAD)
    upkeep(memory, extracted({"quote": "I like tea", "text": "Likes tea"}))
    if forgot:
        eve.forget(ids[0])
    eve.erase()
    assert [word for word in ("lupus", EVE, THREAD) if on_disk(store, word)] == []


@pytest.mark.parametrize(
    ("message", "quote", "left"),
    [
        ("I take sertraline. My boss is Meera.", "sertraline", "[forgotten] My boss is Meera."),
        ("Hi. I take sertraline daily. Bye.", "take sertraline", "Hi. [forgotten] Bye."),
        ("我在吃舍曲林。我的老板是米拉。", "舍曲林", "[forgotten]我的老板是米拉。"),
    ],
    ids=["first", "middle", "zh"],
)
def test_a_quote_takes_only_its_sentences(ana, store, message, quote, left):
    ana.record([said(message, id="m1")])
    receipt = ana.forget("m1", quote=quote)
    assert (receipt.ids, receipt.edited) == ([], ["m1"])
    assert texts(ana.transcript("default")) == [left]
    assert on_disk(store, quote) == []


@pytest.mark.parametrize("how", ["message", "thread"])
def test_forking_where_all_was_forgotten_sets_the_old_branch_aside(memory, ana, how):
    (agent := Agent(memory)).say("I have lupus")
    fork = agent.graph.get_state(agent.run("")["config"]).config
    if how == "thread":
        ana.forget_thread("t1")
    agent.say("I'm allergic to peanuts")
    if how == "message":
        ana.forget(ana.transcript("t1")[0].id)
    upkeep(memory, extracted({"quote": "allergic to peanuts", "text": "Has a peanut allergy"}))
    agent.graph.invoke(**agent.run("I'm allergic to shellfish") | {"config": fork})
    assert texts(ana.transcript("t1")) == ["I'm allergic to shellfish", "Noted."]
    assert ana.facts() == []


def test_a_quote_takes_only_its_sentence_of_a_document(ana):
    ana.add_document("# Leave\nIt is 28 days.\n# Cases\nZielinski is on leave. Ask HR.", id="hr")
    with pytest.raises(ValueError, match="has those words"):
        ana.forget("hr", quote="Kowalski")
    ana.forget("hr", quote="Zielinski")
    assert "28 days" in ana.read("hr")
    assert "Zielinski" not in ana.read("hr")


@pytest.mark.parametrize("format", [2, 3])
@pytest.mark.parametrize("erased_again", [False, True])
def test_an_erasure_that_awaits_its_purge_moves_too(memory, ana, tmp_path, erased_again, format):
    agent = Agent(memory)
    agent.say("I have lupus")
    ana.erase()
    first, head = json.loads(json.dumps(list(memory.export())))
    if format == 2:
        head = {key: head[key] for key in ("user", "kind", "forgotten", "purge")} | {"format": 2}
    with Memory.open(tmp_path / "new") as moved:
        moved.restore([first, head])
        if erased_again:
            moved.user("ana").erase()
        assert not purge(moved, agent.graph.checkpointer).problems
    assert not agent.state()
