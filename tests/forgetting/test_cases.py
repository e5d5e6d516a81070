"""Forgetting and the screen take all that they should, and nothing that they shouldn't."""

import json
import re
from decimal import Decimal

import httpx
import pytest
from bs4 import BeautifulSoup
from fastapi.testclient import TestClient
from langgraph.prebuilt import ToolRuntime

from command import keepwell
from keepwell_agent import Context, client_tools
from keepwell_agent.testing import ScriptedModel, call
from keepwell_agent.toolbox.review import reviewed
from keepwell_graphs import KeepwellStore, build_api
from keepwell_graphs.browse import serve
from keepwell_memory import Checklist, LimitError, Memory
from support import Agent, edge, extracted, on_disk, said, texts, upkeep

pytestmark = pytest.mark.conformance


def everything(user):
    return json.dumps(list(user.export()), ensure_ascii=False)


def topics(user):
    return {topic.name: topic.count for topic in user.topics()}


def totals(user, topic):
    return [(row.count, row.total, row.unit) for row in user.tally(topic)]


def results(agent):
    return [message.text for message in agent.model.prompts[-1] if message.type == "tool"]


# What is to be kept


@pytest.fixture
def epilepsy(ana):
    """A secret with its reply, and a suspect with a reply and a fact, whose id this gives."""
    ana.record(
        [said("I have epilepsy", id="secret"), said("Thanks for telling me.", "ai", id="thanks")],
        thread="health",
    )
    ana.record(
        [said("Can people with epilepsy dive?", id="dive"), said("Ask a doctor.", "ai", id="ask")],
        thread="holiday",
    )
    return ana.remember("Would like to try scuba", sources=["dive"]).id


@pytest.fixture
def api(memory):
    return TestClient(build_api(memory, user_of=lambda request: "ana"), "http://testserver/memory")


@pytest.mark.parametrize("kept", ["thanks", "ask"], ids=["of the request", "of the suspect"])
def test_the_command_spares_what_is_kept_in_a_second_list(ana, store, epilepsy, kept):
    number = Checklist.of(ana, ["secret"], keep=[kept]).lines(ana)["dive"].partition(".")[0]
    arguments = ("secret", "--keep", kept, "--user", "ana")
    ran = keepwell("forget", *arguments, lines=f"{number}\nyes\nyes\n", KEEPWELL_URL=str(store))
    assert ran.returncode == 0, ran.stderr
    assert re.search(r"\[x\] .*scuba", ran.stderr)
    assert list(ana.get(["secret", "thanks", "dive", "ask", epilepsy])) == [kept]


@pytest.mark.parametrize("kept", ["thanks", "ask"], ids=["of the request", "of the suspect"])
def test_http_spares_what_is_kept_in_a_second_list(api, ana, epilepsy, kept):
    first = api.post("forget", json={"ids": ["secret"], "keep": [kept], "dry_run": True}).json()
    ticked = [id for id, line in first["lines"].items() if "[x]" in line]
    second = api.post("forget", json={"checklist": first["checklist"], "ticked": [*ticked, "dive"]})
    assert not second.json()["done"]
    assert "[x]" not in second.json()["lines"].get(kept, "")
    assert api.post("forget", json={"checklist": second.json()["checklist"]}).json()["done"]
    assert list(ana.get(["secret", "thanks", "dive", "ask", epilepsy])) == [kept]


@pytest.mark.parametrize(
    "field",
    [{"keep": ["thanks"]}, {"quote": "have"}, {"ids": ["dive"]}, {"thread": "a"}, {"topic": "b"}],
    ids=lambda field: next(iter(field)),
)
def test_http_refuses_a_checklist_beside_a_field_of_a_request(api, ana, epilepsy, field):
    listed = api.post("forget", json={"ids": ["secret"], "dry_run": True}).json()
    before = everything(ana)
    response = api.post("forget", json={"checklist": listed["checklist"], **field})
    assert response.status_code == 400
    assert next(iter(field)) in response.text
    assert everything(ana) == before


@pytest.mark.parametrize("ticked", [["secret"], []], ids=["one", "none"])
def test_http_refuses_ticks_without_a_checklist(api, ana, epilepsy, ticked):
    before = everything(ana)
    response = api.post("forget", json={"ids": ["secret"], "ticked": ticked})
    assert response.status_code == 400
    assert "ticked" in response.text
    assert everything(ana) == before


# Where else a secret may be


def test_an_amount_goes_with_the_words_that_gave_it(memory, ana, store):
    first, again = "I borrowed 6291 pounds from Ilse", "I haven't paid Ilse back yet"
    ana.record([said(first, id="first")], thread="march")
    loan = {"quote": first, "text": "Borrowed 6291 pounds from Ilse", "topic": "Loans"}
    upkeep(memory, extracted(loan | {"value": 6291, "unit": "GBP"}))
    ana.record([said(again, id="again")], thread="june")
    upkeep(memory, extracted(loan | {"quote": again, "restates": 1}))
    [fact] = ana.facts()
    assert (fact.value, set(fact.sources)) == (6291, {"first", "again"})

    ana.forget("first")

    [fact] = ana.facts()
    assert (fact.text, fact.value, fact.unit) == (again, None, None)
    assert not re.search("6,?291|GBP", ana.context("How much do I owe Ilse?"))
    assert on_disk(store, "6291 ") == []


def test_the_metadata_of_a_cut_message_goes_or_is_listed(ana):
    text, fields = "I started on methotrexate. The boiler is fixed.", {"subject": "methotrexate"}
    ana.record([said(text, id="m1", metadata=fields)])
    receipt = ana.forget("m1", quote="methotrexate")
    assert texts(ana.transcript("default")) == ["[forgotten] The boiler is fixed."]
    assert "methotrexate" not in everything(ana) or "m1" in receipt.suspects


def test_a_field_that_has_changed_since_the_last_list_is_searched(ana):
    ana.record([said("I started on methotrexate", id="m1")])
    fact = ana.remember("The car needs new tyres")
    assert fact.id not in ana.forget("m1", dry_run=True).suspects
    ana.remember("The car needs new tyres", tags=["methotrexate"])
    assert fact.id in ana.forget("m1", dry_run=True).suspects


@pytest.mark.parametrize("namer", ["model", "app"])
def test_the_topic_of_an_older_statement_goes_or_is_listed(memory, ana, store, namer):
    job = "I work at Okafor Mills"
    ana.record([said("I was diagnosed with psoriasis", id="secret")], thread="a")
    for thread, topic in [("b", "Psoriasis leave"), ("c", "Career")]:
        sources = ana.record([said(job)], thread=thread)
        if namer == "model":
            upkeep(memory, extracted({"quote": job, "topic": topic, "key": "employer"}))
        else:
            ana.remember(job, topic=topic, key="employer", sources=sources)
    assert topics(ana) == {"Career": 1}
    assert "Psoriasis leave" in everything(ana)

    ana.forget("secret", *ana.forget("secret", dry_run=True).suspects)

    assert texts(ana.facts(topic="Career")) == [job]
    assert on_disk(store, "soriasis") == []


def test_a_tag_that_a_model_gave_another_fact_goes_or_is_listed(memory, ana):
    bought = "I paid 18 euros at the pharmacy"
    ana.record([said("I was diagnosed with psoriasis", id="secret"), said(bought)])
    spent = {"quote": bought, "topic": "Spending", "value": 18, "unit": "EUR", "tag": "psoriasis"}
    upkeep(memory, extracted(spent))
    [fact] = ana.facts()
    assert fact.tags == ("psoriasis",)

    receipt = ana.forget("secret")

    assert totals(ana, "Spending") == [(1, 18, "EUR")]
    assert "psoriasis" not in everything(ana) or fact.id in receipt.suspects


def test_an_edge_goes_with_the_fact_whose_message_was_its_only_source(memory, ana, store):
    words = "I take warfarin"
    ana.record([said(words, id="m1")])
    upkeep(memory, extracted({"quote": words, "text": "Takes warfarin"}))
    [fact] = ana.facts()
    relation = ana.relate("Ana", "TAKES", "warfarin", sources=["m1"])

    receipt = ana.forget(fact.id)

    assert {fact.id, "m1", relation.id} <= set(receipt.ids)
    assert ana.relations() == ana.past_relations() == []
    assert on_disk(store, "warfarin") == []


# Topics


def test_a_models_log_keeps_its_name_when_its_first_entry_goes(memory, ana):
    def spend(words, value, project):
        scope = {"metadata": {"project": project}, "where": {"project": project}}
        Agent(memory).say(words, thread=words, **scope)
        entry = {"quote": words, "topic": "Outgoings", "value": value, "unit": "EUR"}
        upkeep(memory, extracted(entry))

    spend("Croissant 3", 3, "home")
    spend("Parking 7", 7, "home")
    spend("Toner 40", 40, "office")
    assert totals(ana, "Outgoings") == [(3, Decimal(50), "EUR")]

    ana.forget(ana.facts()[0].id)

    assert topics(ana) == {"Outgoings": 2}
    assert totals(ana, "Outgoings") == [(2, Decimal(47), "EUR")]
    spend("Stamps 5", 5, "home")
    assert topics(ana) == {"Outgoings": 3}


def test_the_users_own_name_for_a_topic_is_on_the_list_and_can_go(ana, store):
    secret = ana.remember("The scan confirmed endometriosis", topic="Endometriosis")
    ana.remember("The clinic shuts at five", topic="Endometriosis")
    listed = Checklist.of(ana, [secret.id])
    [(name, line)] = [each for each in listed.lines(ana).items() if each[0].startswith("topic-")]
    assert "Endometriosis" in line

    listed.with_ticks([secret.id, name]).confirm(ana)

    assert texts(ana.facts()) == ["The clinic shuts at five"]
    assert on_disk(store, "ndometriosis") == []


def test_a_topic_goes_with_its_superseded_and_finished_facts(ana, store):
    ana.remember("The solicitor is Mr Abara", key="solicitor", topic="Custody", at="2024-01-01")
    ana.remember("The solicitor is Ms Lindqvist", key="solicitor", topic="Custody")
    ana.revise(ana.remember("The hearing is in Leeds", topic="Custody").id, "It is in Bradford")
    ana.retract(ana.remember("Sign the affidavit", topic="Custody").id)
    ana.remember("Prune the roses", topic="Garden")

    ana.forget_topic("custody")

    assert [texts(history) for history in ana.histories()] == [["Prune the roses"]]
    assert topics(ana) == {"Garden": 1}
    for word in ("ustody", "Abara", "Lindqvist", "Leeds", "Bradford", "affidavit"):
        assert on_disk(store, word) == []


def test_merging_a_list_with_a_finished_item_leaves_the_same_item_open(ana):
    ana.remember("Descale the kettle", topic="Chores", at="2024-03-01")
    done = ana.remember("Descale the kettle", topic="Weekend", at="2024-03-02")
    ana.remember("Wash the car", topic="Weekend", at="2024-03-02")
    ana.retract(done.id, at="2024-03-03")

    ana.rename_topic("Weekend", "Chores")

    assert sorted(texts(ana.facts(topic="Chores"))) == ["Descale the kettle", "Wash the car"]
    assert topics(ana) == {"Chores": 2}


# The list, and what is left afterwards


def test_the_page_tells_a_models_ticks_from_the_persons_choice(ana):
    for id, text in [
        ("secret", "I am filing for bankruptcy"),
        ("forms", "Which forms does a bankruptcy need?"),
        ("house", "Does bankruptcy cost you your house?"),
    ]:
        ana.record([said(text, id=id)], thread=id)
    model = ScriptedModel(ticks=[1, 2])
    server, link = serve(ana, 0, 100, lambda listed: reviewed(listed, ana, model), lambda it: it)
    with server, httpx.Client(transport=httpx.WSGITransport(server.app), base_url=link) as web:
        page = BeautifulSoup(web.get("forget", params={"id": "secret"}).text, "html.parser")

    boxes = {box["value"]: box for box in page.select("[name=ticked][checked]")}
    assert boxes.keys() == {"secret", "forms", "house"}
    for id, box in boxes.items():
        assert (box.find_previous("h2").text == "You chose") == (id == "secret")
        assert ("The model ticked it" in box.parent.text) == (id != "secret")


def test_a_full_store_forgets_in_a_thread_with_a_digest_and_no_title(memory, ana, store):
    ana.record([said("Plan a walk in the Dales"), said("I have angina", id="secret")], thread="a")
    upkeep(memory, extracted(titles=[{"conversation": 1, "digest": "A walk, despite angina."}]))
    [chat] = ana.conversations()
    assert (chat.digest, chat.title_id) == ("A walk, despite angina.", None)

    with Memory.open(store, max_items=1) as full:
        with pytest.raises(LimitError):
            full.user("ana").record([said("One more thing")])
        full.user("ana").forget("secret")

    assert texts(ana.transcript("a")) == ["Plan a walk in the Dales"]
    assert on_disk(store, "angina") == []


def test_a_new_question_with_a_forgotten_id_reaches_the_model(memory, ana):
    agent = Agent(memory, checkpointer=None)

    def ask(text):
        agent.graph.invoke({"messages": [said(text, id="1")]}, context={"user_id": "ana"})

    ask("I have shingles")
    ana.forget("1")
    ask("When does the market open?")

    assert agent.model.prompts[-1][-1].text.endswith("When does the market open?")
    assert not re.search("shingles|Removed", agent.prompt)


def test_erasing_after_a_clients_search_queues_nothing(memory, store):
    user = memory.user("wilhelmina")
    user.remember("Keeps bees")
    assert "Keeps bees" in client_tools(memory, user.id)["search_memory"](query="bees")

    assert user.erase().pending == []

    assert memory.purges() == []
    assert on_disk(store, "wilhelmina") == []


# The screen


def rule(text):
    return None if "asthma" in text.lower() else re.sub(r"\S+@\S+\w", "[email]", text)


@pytest.fixture
def screened(store):
    with Memory.open(store, screen=rule) as memory:
        yield memory


@pytest.mark.parametrize("field", ["unit", "key", "category", "topic"])
def test_the_screen_sees_each_field_that_the_model_saves(screened, store, field):
    words = "I take 2 puffs a day"
    saving = call("save_fact", text="Takes 2 puffs a day", quote=words, value=2, always=True)
    saving.tool_calls[0]["args"][field] = "asthma"
    Agent(screened, saving).say(words)

    (later := Agent(screened)).say("How many puffs do I take?", thread="t2")
    assert texts(screened.user("ana").facts()) == ["Takes 2 puffs a day"]
    assert "asthma" not in later.prompt.lower()
    assert on_disk(store, "asthma") == on_disk(store, "Asthma") == []


def test_the_screen_sees_the_unit_tag_and_entity_types_that_upkeep_finds(screened, store):
    ana, dose, maker = screened.user("ana"), "I take 2 puffs a day", "Glaxo makes Ventolin"
    ana.record([said(f"{dose}. {maker}.")])
    types = {"subject_type": "asthma firm", "object_type": "asthma drug"}
    upkeep(
        screened,
        extracted(
            {"quote": dose, "value": 2, "unit": "asthma puffs", "tag": "asthma"},
            relations=[edge(maker, "Glaxo", "MAKES", "Ventolin", **types)],
        ),
    )

    assert texts(ana.facts()) == [dose]
    assert [(each.subject, each.object) for each in ana.relations()] == [("Glaxo", "Ventolin")]
    assert on_disk(store, "asthma") == []


def test_a_quote_that_the_screen_redacts_still_saves_its_fact(screened, store):
    words = "Send my invoices to ana@example.org from now on"
    saving = call("save_fact", text="Invoices go to ana@example.org", quote=words)
    Agent(screened, saving).say(words, thread="billing")

    ana = screened.user("ana")
    [fact] = ana.facts()
    assert fact.text == "Invoices go to [email]"
    assert fact.sources == (ana.transcript("billing")[0].id,)
    assert on_disk(store, "ana@example.org") == []


# Other ways to the same memory


def test_a_newer_export_brings_an_older_store_up_to_date(ana, tmp_path):
    errand = ana.remember("Return the library books", topic="To-do list")
    dentist = ana.remember("The dentist is on Tuesday")
    with Memory.open(tmp_path / "laptop") as laptop:
        copy = laptop.user("ana")
        copy.restore(list(ana.export()))
        ana.retract(errand.id)
        ana.revise(dentist.id, "The dentist is on Thursday")

        copy.restore(json.loads(everything(ana)))

        assert texts(copy.facts()) == ["The dentist is on Thursday"]
        assert list(map(texts, copy.histories())) == list(map(texts, ana.histories()))


def test_a_runs_filter_holds_for_the_store_in_a_tool(memory):
    values, notes = KeepwellStore(memory), ("notes", "ana")

    def jot(key: str, text: str, runtime: ToolRuntime[Context]) -> str:
        """Keeps a note."""
        runtime.store.put(notes, key, {"text": text})
        return "Kept."

    def look(runtime: ToolRuntime[Context]) -> str:
        """Reads the notes."""
        store = runtime.store
        found = [*store.search(notes), *store.search(notes, query="budget")]
        return str([item.value for item in [*found, store.get(notes, "birch")] if item])

    def run(project, reply):
        agent = Agent(memory, reply, tools=[jot, look], store=values)
        scope = {"metadata": {"project": project}, "where": {"project": project}}
        agent.say("Go on", thread=reply.tool_calls[0]["id"], **scope)
        return results(agent)[0]

    run("atlas", call("jot", key="atlas", text="The budget is tight"))
    run("birch", call("jot", key="birch", text="The budget is generous"))

    seen = run("atlas", call("look"))
    assert "tight" in seen
    assert "generous" not in seen
    assert len(values.search(notes)) == 2
