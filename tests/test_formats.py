"""Stores and exports of each format open whole. formats/*/make.py say what is in them.

Only documented names are used here, so that these tests outlast any change to the internals.
"""

import json
import re
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt

from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import KeepwellStore, build_graph, build_upkeep
from keepwell_graphs.threads import serializer
from keepwell_memory import Memory
from support import edge, extracted, names, on_disk, said, texts

KEYS = {"plain": None, "encrypted": "a key for tests"}
SUMMARY = "Ana is planning a walk along the coast."
TOKEN = "9f86d081884c7d65" * 2
THREADS = {
    "tool": "ana",
    "long": "ana",
    "private": "ana",
    "reuse": "ana",
    "code": "ana",
    "queued": "ana",
    "bens": "ben",
}


@pytest.fixture(params=KEYS)
def kind(request):
    return request.param


@pytest.fixture(params=["1", "2", "3"])
def version(request):
    return request.param


@pytest.fixture
def old(version, kind, tmp_path):
    with ZipFile(Path(__file__).parent / "formats" / version / f"{kind}.zip") as archive:
        archive.extractall(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def made(old):
    return json.loads((old / "made.json").read_text())


@pytest.fixture
def memory(old, kind):
    with Memory.open(old / "store", key=KEYS[kind]) as opened:
        yield opened


@pytest.fixture
def empty(tmp_path, kind):
    with Memory.open(tmp_path / "new", key=KEYS[kind]) as opened:
        yield opened


@pytest.fixture
def saver(old, memory):
    with closing(sqlite3.connect(old / "store" / "threads.db", check_same_thread=False)) as db:
        yield SqliteSaver(db, serde=serializer(memory))


def transcript(user, thread):
    return [{"id": m.id, "role": m.role, "text": m.text} for m in user.transcript(thread)]


def go_on(memory, saver, thread, text="And then?", **options):
    """Takes one more turn, and returns the prompt that the model was sent."""
    model, summaries = ScriptedModel(replies=["That is all."]), ScriptedModel(then="They talked.")
    graph = build_graph(memory, model=model, summary_model=summaries, checkpointer=saver, **options)
    config = {"configurable": {"thread_id": thread}}
    graph.invoke({"messages": [said(text)]}, config, context={"user_id": THREADS[thread]})
    return "\n".join(texts(model.prompts[-1]))


def purge(memory, saver):
    upkeep = build_upkeep(memory, model=ScriptedModel(then=extracted()), checkpointer=saver)
    return upkeep.invoke({})["purged"]


def checkpoints(saver, thread):
    return str(list(saver.list({"configurable": {"thread_id": thread}})))


def test_every_transcript_is_whole_and_in_order(memory, made):
    assert sorted(memory.users()) == list(made["transcripts"])
    for user, threads in made["transcripts"].items():
        assert memory.user(user).threads() == list(threads)
        for thread, messages in threads.items():
            assert transcript(memory.user(user), thread) == messages


def test_facts_keep_their_history_and_sources(ana):
    allergy, permit = "Ana is allergic to shellfish", "Ana has a parking permit"
    assert texts(ana.facts()) == [allergy, "Ana lives in Porto"]
    assert texts(ana.facts(as_of="2023-06-01")) == ["Ana lives in Lisbon", allergy, permit]
    assert [fact.text for fact in ana.facts(findings=True) if fact.finding] == [
        "The ferry leaves at noon"
    ]
    [home] = ana.facts(category="place")
    assert texts(ana.get(home.sources).values()) == ["I moved to Porto."]


def test_a_new_fact_supersedes_an_old_one(ana):
    ana.remember("Ana lives in Braga", key="home", category="place")
    assert texts(ana.facts(category="place")) == ["Ana lives in Braga"]


def test_edges_keep_their_retraction_and_merge(memory, ana):
    assert names(ana.impact("mailer")) == set()
    assert names(ana.impact("mailer", as_of="2024-05-01")) == {"billing"}
    assert names(ana.impact("pg-main")) == {"billing", "reports"}
    assert ana.entity("primary").properties == {"version": "16"}
    assert [edge.subject for edge in memory.user("ben").relations()] == ["hive-monitor"]

    ana.unmerge("primary")
    assert names(ana.impact("pg-main")) == {"reports"}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("Which woodwind can I perform on?", "I play the oboe."),
        ("shellfish", "Ana is allergic to shellfish"),
        ("How do we fail over?", "Failover\nPromote the replica, then rotate the pager."),
    ],
)
def test_recall_finds_a_users_own_items(memory, ana, query, found):
    assert found in texts(ana.recall(query, limit=3))
    assert found not in texts(memory.user("ben").recall(query))


def test_ingesting_an_origin_again_retires_its_old_passage(ana, tmp_path):
    (tmp_path / "runbook.md").write_text("# Failover\n\nIt is automatic now.\n")
    ana.ingest(tmp_path / "runbook.md", origin="runbooks")
    assert "Promote the replica" not in str(texts(ana.recall("failover replica")))


@pytest.mark.parametrize("thread", THREADS)
@pytest.mark.parametrize("limits", [Limits(), Limits(messages=4)], ids=["roomy", "cut"])
def test_a_thread_goes_on_with_nothing_lost_or_recorded_twice(memory, saver, made, thread, limits):
    user = memory.user(THREADS[thread])
    before = made["transcripts"][user.id][thread]
    go_on(memory, saver, thread, limits=limits)
    after = transcript(user, thread)
    assert after[: len(before)] == before
    assert [message["text"] for message in after[len(before) :]] == ["And then?", "That is all."]


@pytest.mark.parametrize(
    ("thread", "kept"),
    [
        ("long", SUMMARY),
        ("long", "Stage 6 is 16 km."),
        ("tool", "Fog and 11 degrees in Porto"),
        ("private", "I am buying Rui a telescope."),
        ("reuse", "My bicycle is green."),
        ("queued", "Which tea suits the evening?"),
    ],
)
def test_the_model_still_sees_the_summary_and_the_window(memory, saver, thread, kept):
    assert kept in go_on(memory, saver, thread)


def test_a_thread_that_awaits_its_purge_shows_nothing_forgotten(memory, saver):
    assert "lupus" not in go_on(memory, saver, "queued")


def test_the_queued_purge_completes(old, memory, saver):
    assert "lupus" in checkpoints(saver, "queued")
    assert purge(memory, saver) == 1
    assert "lupus" not in checkpoints(saver, "queued")
    assert on_disk(old / "store", "lupus") == []
    assert purge(memory, saver) == 0
    assert "Rooibos." in go_on(memory, saver, "queued")


def test_forgetting_finds_the_thread_that_was_shown_a_fact(memory, ana, saver):
    [home] = ana.facts(category="place")
    ana.forget(home.id)
    purge(memory, saver)
    history = saver.list({"configurable": {"thread_id": "tool"}})
    assert len(list(history)) == 1


def test_forgetting_finds_a_message_whose_id_was_reused(memory, ana, saver):
    ana.forget(ana.transcript("reuse")[0].id)
    assert "bicycle" not in go_on(memory, saver, "reuse")
    assert "bicycle" not in str(texts(ana.transcript("reuse")))


def assert_stays_forgotten(user, ids):
    user.record([said("My diagnosis is lupus.", id=id) for id in ids], thread="queued")
    assert user.get(ids) == {}
    assert "lupus" not in str(texts(user.recall("lupus")))


def test_a_forgotten_id_stays_forgotten(ana, made):
    assert_stays_forgotten(ana, made["forgotten"])


def rows_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def assert_kept(old_rows, new_rows):
    """Every field of every row has its value. A later format may add rows and fields.

    A claim that waits for the judge must only take effect, and a summary only be said.
    """

    def identity(row):
        return row.get("user"), row["kind"], row.get("id")

    exported = {identity(row): row for row in json.loads(json.dumps(list(new_rows)))}
    claims = [row.get("statement", row) for row in old_rows if row["kind"] == "proposal"]
    to_read_again = {id for claim in claims for id in claim.get("sources", ())}
    summarised = {row["id"]: row["sources"] for row in old_rows if row["kind"] == "message"}
    for row in old_rows:
        if row["kind"] == "proposal" or (row["kind"] == "message" and row["sources"]):
            continue
        expected = {field: value for field, value in row.items() if field != "format"}
        if row.get("id") in to_read_again:
            expected["due"] = 0
        for field in {"recalled", "ids"} & row.keys():  # Whoever saw a summary saw its messages.
            originals = [one for id in row[field] for one in summarised.get(id, ())]
            expected[field] = [*row[field], *originals]
        assert {field: exported[identity(row)][field] for field in expected} == expected


def as_restored(rows):
    """Restoring masks the one credential that 0.1.0 let through."""
    return json.loads(json.dumps(rows).replace(TOKEN, "[credential removed]"))


def test_the_store_exports_what_it_did(old, memory):
    assert_kept(rows_of(old / "all.jsonl"), memory.export())


def test_a_users_export_restores(old, empty):
    rows, ana = rows_of(old / "ana.jsonl"), empty.user("ana")
    assert ana.restore(rows) == len(rows)
    assert_kept(as_restored(rows), ana.export())
    assert ana.restore(rows) == 0


def test_the_whole_stores_export_restores(old, empty, made):
    rows = rows_of(old / "all.jsonl")
    empty.restore(rows)
    assert_kept(as_restored(rows), empty.export())
    assert_stays_forgotten(empty.user("ana"), made["forgotten"])


# What format 2 added

format_2 = pytest.mark.parametrize("version", ["2", "3"])

TEA, CELLO = "Cho drinks green tea", "Cho plays the cello"
PORTO, GHENT = "Cho lives in Porto", "Cho lives in Ghent"
BEFORE_THE_EDIT = {"Cho works at the mill", "Cho has a desk", "Cho takes the bus"}
EDITED_AWAY = {"Cho works at the bakery", "Cho takes the tram"}
EVENTS = {"Cho walks the Camino", "Cho's birthday"}
FACTS = {
    *(TEA, CELLO, PORTO, "Cho's locker is 41", "Cho takes 5mg", "Cho has a kayak"),
    *("We release on Friday", "We release on Monday", *EVENTS, *BEFORE_THE_EDIT),
}
EARLIER_FACTS = {
    "2019-02-01": {TEA},
    "2020-06-01": {TEA, CELLO, PORTO},
    "2021-06-01": {TEA, CELLO, GHENT},
    "2022-06-01": {TEA, CELLO, PORTO, "Cho's locker is 14", "Cho has a scooter"},
    "2023-05-01": {TEA, CELLO, PORTO, "Cho's locker is 14", "Cho takes 10mg", *EVENTS},
}
HISTORIES = [
    ["Cho's locker is 41", "Cho's locker is 14"],
    ["Cho takes 5mg", "Cho takes 10mg"],
    [PORTO, GHENT, PORTO],
]
EDGES = {("web", "db"), ("web", "cache"), ("checkout", "payments")}


@pytest.fixture(params=["opened", "restored"])
def carried(request, old):
    """The old store itself, or a new one that has taken in its export."""
    if request.param == "opened":
        return request.getfixturevalue("memory")
    empty = request.getfixturevalue("empty")
    empty.restore(rows_of(old / "all.jsonl"))
    return empty


@pytest.fixture
def cho(carried):
    return carried.user("cho")


def facts(user, **options):
    return {fact.text: fact for fact in user.facts(**options)}


def edges(user, **options):
    return {(edge.subject, edge.object): edge for edge in user.relations(**options)}


def assert_as_made(cho):
    assert sorted(texts(cho.facts(findings=True))) == sorted(FACTS)
    assert {day: set(facts(cho, as_of=day)) for day in EARLIER_FACTS} == EARLIER_FACTS
    assert [texts(history) for history in cho.histories() if history[1:]] == HISTORIES
    assert set(edges(cho)) == EDGES
    assert set(edges(cho, as_of="2023-05-01")) == {
        ("web", "db"),
        ("web", "cache"),
        ("checkout", "fax"),
    }


@format_2
def test_facts_and_edges_are_as_they_were(cho):
    assert_as_made(cho)
    held, linked = facts(cho), edges(cho)
    assert held[TEA].quotes == dict.fromkeys(["tea-1", "tea-2"], "I drink green tea")
    assert [time.month for time in held[TEA].stated] == [1, 2, 3]
    assert TEA in cho.profile()
    walk, birthday = held["Cho walks the Camino"], held["Cho's birthday"]
    assert (walk.on, walk.through) == (date(2023, 5, 2), date(2023, 5, 20))
    assert (birthday.on, birthday.yearly) == (date(1990, 3, 4), True)
    assert facts(cho, as_of="2022-06-01")["Cho has a scooter"].ended_by == "sold"
    assert linked["web", "db"].origins == {"deployment": 1.0, "relate": 0.7}
    assert linked["checkout", "payments"].quotes == {"calls": "checkout calls payments"}


@format_2
def test_restating_changes_no_id_and_no_history(cho):
    for fact in cho.facts():
        event = {"on": fact.on, "through": fact.through, "yearly": fact.yearly}
        place = {"metadata": fact.metadata, "within": fact.project}
        again = cho.remember(fact.text, key=fact.key, **place, **event)
        kept = "id", "since", "sources", "quotes", "importance", "tags", "category", "metadata"
        assert [getattr(again, name) for name in kept] == [getattr(fact, name) for name in kept]
    for link in cho.relations():
        again = cho.relate(link.subject, link.relation, link.object)
        assert (again.id, again.since, again.quotes) == (link.id, link.since, link.quotes)
        assert again.origins == {**link.origins, "relate": 1.0}
    assert_as_made(cho)


@format_2
def test_touching_every_version_changes_no_history(cho):
    for fact in (fact for history in cho.histories() for fact in history):
        cho.update(fact.id, metadata={"seen": True})
    for item in (*cho.facts(), *cho.relations()):
        cho.retract(item.id)
        cho.reinstate(item.id)
    assert_as_made(cho)
    assert all(fact.metadata["seen"] for history in cho.histories() for fact in history)


@format_2
def test_an_earlier_statement_brings_back_nothing_that_has_ended(cho):
    cho.remember(GHENT, key="home", at="2021-03-01")
    cho.remember("Cho has a scooter", at="2022-04-01")
    cho.remember("Cho's locker is 14", at="2022-04-01")
    cho.remember("Cho takes 10mg", at="2023-04-15")
    cho.relate("checkout", "CALLS", "fax", at="2023-03-01")
    cho.relate("checkout", "CALLS", "telex", at="2023-05-15")
    assert_as_made(cho)
    assert ("checkout", "telex") in edges(cho, as_of="2023-05-20")


@format_2
def test_a_fact_lasts_as_long_as_any_statement_of_it(cho):
    cho.forget("tea-1", "tea-2", "cello-1")
    assert set(facts(cho)) == FACTS - {CELLO} | {left := "My cello is back."}
    assert facts(cho)[left].quotes == {"cello-2": "My cello"}
    cho.forget("cello-2")
    assert set(facts(cho)) == FACTS - {CELLO}


@format_2
def test_forgetting_a_fact_takes_the_sentences_that_it_quotes(cho):
    cho.forget(facts(cho)[CELLO].id)
    left = cho.get(["cello-1", "cello-2"])
    assert sorted(texts(left.values())) == ["Hello. [forgotten]", "[forgotten] Hooray."]


@format_2
def test_what_a_message_ended_holds_again_once_that_is_edited(cho):
    cho.record([said("I washed it.", id="sold")], thread="diary")
    cho.record([said("Busy day.", id="denial")], thread="work")
    cho.record([said("I saw the doctor.", id="dose-5")], thread="clinic")
    assert set(facts(cho)) == FACTS - {"Cho takes 5mg"} | {"Cho has a scooter", "Cho takes 10mg"}
    assert set(edges(cho)) == EDGES | {("checkout", "fax")}


@format_2
def test_an_edge_outlasts_its_manifest_if_another_origin_holds_it(cho, tmp_path):
    (tmp_path / "compose.yaml").write_text("services: {web: {image: web}}")
    cho.ingest(tmp_path / "compose.yaml", origin="deployment")
    assert set(edges(cho)) == EDGES - {("web", "cache")}
    assert edges(cho)["web", "db"].origins == {"relate": 0.7}


@format_2
def test_going_back_to_the_old_branch_brings_its_facts_back(memory, saver, made):
    cho, thread = memory.user("cho"), {"thread_id": "edited"}
    graph = build_graph(memory, model=ScriptedModel(then="Noted."), checkpointer=saver)
    edited = graph.get_state({"configurable": thread}).config
    original = {"configurable": {**thread, "checkpoint_id": made["old_branch"]}}

    graph.invoke({"messages": [said("Back again")]}, original, context={"user_id": "cho"})
    assert set(facts(cho)) == FACTS - BEFORE_THE_EDIT | EDITED_AWAY
    assert set(facts(cho, as_of="2024-01-01")) >= BEFORE_THE_EDIT
    assert set(edges(cho)) == EDGES | {("till", "bank")}

    graph.invoke({"messages": [said("And away")]}, edited, context={"user_id": "cho"})
    assert_as_made(cho)


WAITING = {
    "I keep a tortoise": {"text": "Cho keeps a tortoise"},
    "I speak Welsh": {"text": "Cho speaks Welsh", "standing": "identity"},
    "The lake freezes in January": {},
    "The mirror was 60 euros": {"topic": "Bathroom costs", "value": 60, "unit": "EUR"},
    "I ran 5 km": {"text": "Dee ran 5 km", "topic": "Runs", "value": 5, "unit": "km"},
    "The pool opens at seven": {},
}
ENDINGS = {"I gave the kayak away": "Cho has a kayak", "I rang the plumber": "Ring the plumber"}


def read_what_waits(prompt):
    """A model that finds again, in the messages that it is shown, what had waited for the judge."""
    known, _, messages = prompt[-1].text.rpartition("Messages:")
    found = [{"quote": quote, **more} for quote, more in WAITING.items() if quote in messages]
    links = [re.search(r"(\w+) calls (\w+)", line) for line in messages.splitlines()]
    links = [edge(link[0], link[1], "CALLS", link[2]) for link in links if link]
    endings = [
        {"quote": quote, "ends": int(re.search(rf'(\d+)\. since \S+ "{fact}', known)[1])}
        for quote, fact in ENDINGS.items()
        if quote in messages
    ]
    return extracted(*found, relations=links, endings=endings, decisions=[])  # Also for a review.


def judge_what_waits(memory, agrees, user="cho"):
    model = ScriptedModel(then=read_what_waits, agrees=agrees)
    assert not build_upkeep(memory, model=model).invoke({"user_id": user})["problems"]


@format_2
def test_waiting_claims_take_effect_at_the_next_upkeep(carried, cho):
    judge_what_waits(carried, agrees=True)
    held, linked = facts(cho, findings=True), edges(cho)
    tortoise, welsh = "Cho keeps a tortoise", "Cho speaks Welsh"
    lake = "The lake freezes in January"
    assert set(held) == FACTS - {"Cho has a kayak"} | {tortoise, welsh, lake}
    assert [text for text, fact in held.items() if fact.finding] == [lake]
    assert held[tortoise].quotes == {"unjudged": "I keep a tortoise"}
    assert held[tortoise].since.date() == date(2023, 11, 1)
    assert held[welsh].metadata == held[lake].metadata == {"project": "cymru"}
    assert welsh in cho.profile()
    assert set(linked) == EDGES | {("search", "index"), ("kiosk", "printer")}
    assert linked["search", "index"].origins == linked["kiosk", "printer"].origins == {"model": 0.6}


@format_2
def test_waiting_claims_are_still_put_to_the_judge_and_only_once(carried, cho):
    judge_what_waits(carried, agrees=False)
    judge_what_waits(carried, agrees=True)
    assert_as_made(cho)


@format_2
def test_a_waiting_claim_is_forgotten_with_its_message(carried, cho):
    cho.forget("unjudged")
    assert "tortoise" not in str(list(cho.export()))
    judge_what_waits(carried, agrees=True)
    assert "Cho keeps a tortoise" not in facts(cho)


@format_2
def test_a_projects_facts_stay_its_own(cho):
    found = cho.recall("release", where={"project": "atlas"}, roles=["fact"])
    assert texts(found) == ["We release on Friday"]


@format_2
def test_titles_documents_and_summaries_are_kept(cho):
    titles = {each.id: each.title for each in cho.conversations()}
    assert (titles["clinic"], titles["bread"]) == ("A lower dose", "Rye")
    assert cho.read("handbook") == "Leave\nYou get 28 days.\n\nParking\nUse the north gate."
    assert "25 days" not in str(texts(cho.recall("days of leave")))
    assert "said 3 times" in cho.recall("nightly backup")[0].text
    cho.forget("backup-1")
    assert "said 3 times" not in str(texts(cho.recall("nightly backup")))


@format_2
def test_a_stores_values_are_found_under_their_namespaces(carried):
    store = KeepwellStore(carried)
    for namespace, text in {("memories", "ana"): "mate", ("ana", "memories"): "cocoa"}.items():
        value = {"text": f"Likes {text}"}
        assert store.get(namespace, "drink").value == value
        assert [item.value for item in store.search(namespace, query="drink")] == [value]


@format_2
def test_a_users_export_restores_all_that_format_2_added(old, empty):
    rows = [row for row in rows_of(old / "all.jsonl") if row.get("user") == "cho"][1:]
    assert empty.user("cho").restore(rows) == len(rows)
    assert_as_made(empty.user("cho"))
    assert empty.user("cho").restore(rows) == 0


# What format 3 added

format_3 = pytest.mark.parametrize("version", ["3"])

TOPICS = {
    "To-do list": ["Ring the vet"],
    "Food": ["Had a bagel", "Had a coffee", "Had a coffee", "Lunch was 12 euros"],
    "Bathroom costs": ["Taps cost 80 euros", "Tiles cost 405 euros"],
    "Bathroom jobs": ["Ring the plumber"],
    "Other": ["Dee edits in Emacs", "Dee edits in Vim", "Dee is on the pro plan"],
}
DEBT = "I like rowing. I owe Fay money. I bake on Sundays."


@pytest.fixture
def dee(carried):
    return carried.user("dee")


def topics(user):
    return {topic.name: sorted(texts(user.facts(topic=topic.name))) for topic in user.topics()}


def totals(user, topic, **options):
    return {row.unit: (row.count, row.total) for row in user.tally(topic, **options)}


@format_3
def test_topics_have_their_facts_and_totals(dee):
    assert topics(dee) == TOPICS
    assert totals(dee, "Food") == {"EUR": (3, Decimal("19.10")), "USD": (1, 4)}
    assert totals(dee, "Food", tag="coffee") == {"EUR": (2, Decimal("7.10"))}
    assert totals(dee, "Bathroom costs") == {"EUR": (2, 485)}
    assert "19.10 EUR" in dee.page("Food")
    assert facts(dee)["Dee is on the pro plan"].value == "pro"


@format_3
def test_a_corrected_amount_keeps_its_day_and_its_history(dee):
    assert totals(dee, "Food", since="2024-02-04", until="2024-02-05") == {"EUR": (1, 12)}
    corrected = [[fact.value for fact in history] for history in dee.histories() if history[1:]]
    assert sorted(corrected) == [[12, 21], [405, 450]]


@format_3
def test_a_finished_to_do_is_history(dee):
    assert "Buy milk" in facts(dee, as_of="2024-01-02")
    assert facts(dee, as_of="2024-03-05")["Order grout"].ended_by == "refit"
    assert not {"Buy milk", "Order grout"} & set(facts(dee))


@format_3
def test_a_new_amount_joins_an_old_topic(dee):
    dee.remember("Had a coffee", topic="food", value=3.55, unit="EUR")
    assert totals(dee, "Food")["EUR"] == (4, Decimal("22.65"))


@format_3
def test_a_topic_that_a_model_named_goes_with_its_messages(dee):
    dee.forget_thread("bathroom")
    dee.forget_thread("refit")
    dee.forget_thread("mirror")
    assert set(topics(dee)) == {"To-do list", "Food", "Other"}
    assert "Bathroom" not in str(list(dee.export()))


@format_3
def test_digests_and_titles_are_kept(dee):
    listed = {each.id: (each.title, each.digest) for each in dee.conversations()}
    assert listed["bathroom"] == ("The bathroom", "Dee bought tiles.")
    assert listed["refit"] == ("Receipts", "The grout is on order.")
    best = dee.recall("Who bought tiles?", roles=["digest"])[0]
    assert (best.role, best.thread, best.text) == ("digest", "bathroom", "Dee bought tiles.")


@format_3
def test_a_digest_and_a_models_title_go_with_a_message(dee):
    dee.forget("tiles")
    exported = str(list(dee.export()))
    assert "Dee bought tiles." not in exported
    assert "The bathroom" not in exported
    assert "Receipts" in exported


@format_3
def test_each_project_keeps_its_own_key(dee):
    dee.remember("Dee edits in Helix", key="editor", within={"project": "atlas"})
    editors = [(fact.project["project"], fact.text) for fact in dee.facts() if fact.key == "editor"]
    assert sorted(editors) == [("atlas", "Dee edits in Helix"), ("borealis", "Dee edits in Emacs")]


@format_3
def test_a_participants_words_stay_another_persons(dee):
    best = dee.recall("canoe")[0]
    assert (best.id, best.role, best.name) == ("elis", "participant", "Eli")


@format_3
def test_a_withheld_message_stays_in_its_window_and_out_of_memory(memory, saver):
    model = ScriptedModel(then="Noted.")
    graph = build_graph(memory, model=model, checkpointer=saver)
    graph.invoke({"messages": [said("And then?")]}, on("screened"), context={"user_id": "dee"})
    assert "I get a migraine most Mondays." in texts(model.prompts[-1])
    dee = memory.user("dee")
    assert texts(dee.transcript("screened")) == ["I am sorry to hear it.", "And then?", "Noted."]
    assert "migraine" not in str(list(dee.export()))


@format_3
def test_a_document_keeps_its_title_source_and_metadata(dee):
    assert dee.read("manual") == "Boiler\nBleed the radiators each autumn."
    [hit] = dee.recall("radiators", where={"room": "cellar"})
    assert (hit.role, hit.name) == ("document", "House manual")
    assert hit.source == "https://example.com/manual"
    dee.add_document("# Boiler\nIt bleeds itself.", id="manual")
    assert "radiators" not in str(texts(dee.recall("radiators")))


@format_3
def test_keyed_values_keep_their_keys_and_times(carried):
    store, namespace = KeepwellStore(carried), ("dee", "settings")
    theme = store.get(namespace, "theme")
    assert theme.value == {"text": "Likes a dark theme", "contrast": 7}
    assert theme.created_at < theme.updated_at
    assert store.search(namespace, query="large type")[0].key == "font"
    store.put(namespace, "theme", {"text": "Likes sepia"})
    assert sorted(item.key for item in store.search(namespace)) == ["font", "theme"]


@format_3
def test_repeats_are_recalled_once_and_keep_their_originals(dee):
    [found] = [text for text in texts(dee.recall("greenhouse tomatoes")) if "tomatoes" in text]
    assert "said 4 times" in found
    assert len(dee.transcript("plants")) == 4
    dee.forget("plants-1")
    assert "said 4 times" not in str(texts(dee.recall("greenhouse tomatoes")))


@format_3
def test_waiting_amounts_endings_and_findings_take_effect(carried, dee):
    judge_what_waits(carried, agrees=True, user="dee")
    assert totals(dee, "Bathroom costs") == {"EUR": (3, 545)}
    assert totals(dee, "Runs") == {"km": (1, 5)}
    held = facts(dee, findings=True)
    assert "Ring the plumber" not in held
    assert held["Dee ran 5 km"].quotes == {"ran": "I ran 5 km"}
    assert [text for text, fact in held.items() if fact.finding] == ["The pool opens at seven"]


@format_3
def test_waiting_amounts_endings_and_findings_need_the_judge(carried, dee):
    judge_what_waits(carried, agrees=False, user="dee")
    assert topics(dee) == TOPICS
    assert "The pool opens at seven" not in facts(dee, findings=True)


def book_table(place: str) -> str:
    """Books a table, once the user has chosen a time."""
    time = interrupt(f"At what time at {place}?")
    return f"Booked {place} for {time}."


def on(thread):
    return {"configurable": {"thread_id": thread}}


def resume(memory, saver, thread, answer):
    """Answers the thread's interrupt after a run of upkeep, and returns the tool's result."""
    purge(memory, saver)
    model = ScriptedModel(replies=["Done."])
    graph = build_graph(memory, model=model, tools=[book_table], checkpointer=saver)
    assert graph.get_state(on(thread)).interrupts
    result = graph.invoke(Command(resume=answer), on(thread), context={"user_id": "dee"})
    assert "__interrupt__" not in result
    assert result["messages"][-1].text == "Done."
    return next(message.text for message in reversed(model.prompts[0]) if message.type == "tool")


@format_3
def test_a_waiting_yes_forgets_the_whole_message(old, memory, saver):
    dee = memory.user("dee")
    assert resume(memory, saver, "whole", "yes").startswith("Forgotten")
    assert dee.get(["safe"]) == {}
    assert dee.get(["debt"])["debt"].text == DEBT
    purge(memory, saver)
    assert "painting" not in checkpoints(saver, "whole")
    assert on_disk(old / "store", "painting") == []


@format_3
def test_a_waiting_yes_forgets_only_the_quoted_sentence(old, memory, saver):
    dee = memory.user("dee")
    assert resume(memory, saver, "quoted", "yes").startswith("Forgotten")
    assert dee.get(["debt"])["debt"].text == "I like rowing. [forgotten] I bake on Sundays."
    assert dee.get(["safe"])
    purge(memory, saver)
    assert "owe Fay" not in checkpoints(saver, "quoted")
    assert on_disk(old / "store", "owe Fay") == []


@format_3
@pytest.mark.parametrize("thread", ["whole", "quoted"])
def test_a_waiting_no_forgets_nothing(memory, saver, made, thread):
    assert "Nothing was forgotten" in resume(memory, saver, thread, "no")
    before = made["transcripts"]["dee"][thread]
    assert transcript(memory.user("dee"), thread)[: len(before)] == before


@format_3
def test_an_apps_tool_goes_on_from_its_own_interrupt(memory, saver):
    booked = "Booked Luigi's for eight."
    assert resume(memory, saver, "booking", "eight") == booked
    recorded = texts(memory.user("dee").transcript("booking"))
    assert recorded == ["Book a table at Luigi's.", booked, "Done."]
