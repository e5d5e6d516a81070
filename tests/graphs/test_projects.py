"""Each project has its own facts, and a run in one reads nothing of another."""

import pytest
from langchain_core.messages import HumanMessage

from keepwell_agent.testing import call
from support import Agent, edge, extracted, said, texts, upkeep

ATLAS, BIRCH = {"project": "atlas"}, {"project": "birch"}


def within(project, **more):
    return {"thread": project["project"], "metadata": project | more, "where": project}


def looking_into(project):
    """The context of a run in a new thread of the project, which records nothing."""
    return within(project) | {"thread": "new", "remember": False}


def prompt_in(memory, project):
    (agent := Agent(memory)).say("Hello", **looking_into(project))
    return agent.prompt


def use(memory, request, project=ATLAS, **options):
    agent = Agent(memory, request, **options)
    return agent.say("Please.", **looking_into(project))["messages"][-2].text


def save_deadline(memory, day, **context):
    saving = call("save_fact", text=f"Is due on {day}", quote=f"by {day}", key="deadline")
    Agent(memory, saving).say(f"We must ship by {day}", **context)


def test_a_key_has_a_value_in_each_project(memory, ana):
    save_deadline(memory, "Friday", **within(ATLAS))
    save_deadline(memory, "Monday", **within(BIRCH))
    assert texts(ana.facts()) == ["Is due on Friday", "Is due on Monday"]
    save_deadline(memory, "Sunday", **within(BIRCH) | {"thread": "later"})
    assert texts(ana.facts()) == ["Is due on Friday", "Is due on Sunday"]


def test_forgetting_one_projects_value_leaves_the_others_message(memory, ana):
    save_deadline(memory, "Friday", **within(ATLAS))
    save_deadline(memory, "Monday", **within(BIRCH))
    ana.forget(ana.facts()[-1].id)
    assert texts(ana.transcript("atlas")) == ["We must ship by Friday", "Noted."]
    assert texts(ana.facts()) == ["Is due on Friday"]


def test_metadata_that_the_filter_does_not_name_keeps_nothing_apart(memory, ana):
    save_deadline(memory, "Friday", **within(ATLAS, request=1))
    save_deadline(memory, "Monday", **within(ATLAS, request=2) | {"thread": "later"})
    assert texts(ana.facts()) == ["Is due on Monday"]


def test_the_library_keeps_projects_apart_too(memory, ana):
    for text, project in [("Frist: Freitag", ATLAS), ("Frist: Montag", BIRCH)]:
        ana.remember(text, key="deadline", importance=0.9, within=project)
    assert [fact.metadata for fact in ana.facts()] == [ATLAS, BIRCH]
    assert [day in prompt_in(memory, ATLAS) for day in ("Freitag", "Montag")] == [True, False]


def test_upkeep_ends_no_fact_of_another_project(memory, ana):
    for project, firm in [(ATLAS, "Initech"), (BIRCH, "Globex")]:
        Agent(memory).say(words := f"Here I work for {firm}", **within(project))
        found = {"quote": words, "text": f"Works for {firm}", "key": "employer", "replaces": 1}
        upkeep(memory, extracted(found))
    assert texts(ana.facts()) == ["Works for Initech", "Works for Globex"]


@pytest.mark.parametrize("how", ["tool", "upkeep"])
def test_an_allergy_said_in_two_projects_is_in_both_profiles(memory, how):
    for project, words in [(ATLAS, "I'm allergic to sesame"), (BIRCH, "I have a sesame allergy")]:
        fact = {"text": "Cannot eat sesame", "quote": words, "category": "health"}
        saving = [call("save_fact", **fact, always=True)] * (how == "tool")
        Agent(memory, *saving).say(words, **within(project))
        if how == "upkeep":
            upkeep(memory, extracted(fact | {"standing": "health", "restates": 1}))
    assert "Cannot eat sesame" in prompt_in(memory, ATLAS)
    assert "Cannot eat sesame" in prompt_in(memory, BIRCH)


def test_what_belongs_to_no_project_stays_in_all_when_one_repeats_it(memory, ana):
    ana.remember("Cannot eat sesame", category="health", importance=0.9)
    saving = call("save_fact", text="Cannot eat sesame", quote="allergic to sesame", always=True)
    Agent(memory, saving).say("I'm allergic to sesame", **within(BIRCH))
    assert "Cannot eat sesame" in prompt_in(memory, ATLAS)


def test_a_projects_value_does_not_end_one_that_belongs_to_none(memory, ana):
    ana.remember("Is due at Easter", key="deadline", importance=0.9)
    save_deadline(memory, "Monday", **within(BIRCH))
    assert "Is due at Easter" in prompt_in(memory, ATLAS)


@pytest.fixture
def billing(memory, ana):
    """Both projects speak of one service, and birch has a secret about it."""
    ana.relate("checkout", "CALLS", "billing")
    ana.record([said("billing needs a new logo", metadata=ATLAS)], thread="a")
    secret = said("Quillon reads from billing before the takeover", id="secret")
    Agent(memory).say({"messages": [secret]}, **within(BIRCH))
    found = edge("Quillon reads from billing", "Quillon", "READS_FROM", "billing")
    upkeep(memory, then=extracted(relations=[found]))
    ana.add_document("# Takeover\nQuillon pays in May.", id="memo", metadata=BIRCH)
    assert len(ana.relations()) == 2


def test_exploring_an_entity_shows_no_other_projects_messages(memory, billing):
    shown = use(memory, call("explore_entity", name="billing"))
    assert "new logo" in shown
    assert "takeover" not in shown


@pytest.mark.parametrize("tool", ["explore_entity", "find_dependants"])
def test_an_edge_shows_in_its_own_project_or_in_all(memory, billing, tool):
    atlas, birch = (use(memory, call(tool, name="billing"), each) for each in (ATLAS, BIRCH))
    assert "checkout CALLS billing" in atlas
    assert "checkout CALLS billing" in birch
    assert "Quillon READS_FROM billing" in birch
    assert "Quillon" not in atlas


@pytest.mark.parametrize("item", ["message", "document", "passage"])
def test_reading_by_id_opens_nothing_of_another_project(memory, ana, billing, item):
    id = {"message": "secret", "document": "memo", "passage": ana.documents()[0].passages[0]}[item]
    assert "Quillon" in use(memory, call("read_memory", id=id), BIRCH)
    assert "Quillon" not in use(memory, call("read_memory", id=id), ATLAS)


READS = {
    "recall": lambda user: user.recall("billing takeover"),
    "context": lambda user: user.context("Who reads from billing before the takeover?"),
    "transcript": lambda user: user.transcript("birch"),
    "mentions": lambda user: user.mentions("billing"),
    "relations": lambda user: user.relations(),
    "get": lambda user: user.get(["secret"]),
}


@pytest.mark.parametrize("read", READS)
def test_an_apps_own_tool_is_filtered_too(memory, ana, billing, read):
    def look() -> str:
        """Looks into memory."""
        return f"Found: {READS[read](memory.user('ana'))}"

    atlas, birch = (use(memory, call("look"), each, tools=[look]) for each in (ATLAS, BIRCH))
    assert "Quillon" in birch
    assert atlas.startswith("Found:")
    assert "Quillon" not in atlas
    assert "Quillon" in str(READS[read](ana))


@pytest.mark.parametrize("how", ["update_state", "input"])
def test_an_edited_message_stays_in_its_project(memory, ana, how):
    agent = Agent(memory)
    agent.say({"messages": [HumanMessage("Our budget is 500", id="1")]}, **within(ATLAS))
    edit = {"messages": [HumanMessage("Our budget is 900", id="1")]}
    if how == "input":
        agent.say(edit, **within(ATLAS))
    else:
        agent.graph.update_state({"configurable": {"thread_id": "atlas"}}, edit)
    first = ana.transcript("atlas")[0]
    assert (first.text, first.metadata) == ("Our budget is 900", ATLAS)
    found = {"quote": "Our budget is 900", "text": "Can spend 900", "standing": "money"}
    upkeep(memory, extracted(found))
    assert "Can spend 900" in prompt_in(memory, ATLAS)
    assert "Can spend 900" not in prompt_in(memory, BIRCH)


def test_an_edited_messages_key_ends_nothing_in_another_project(memory, ana):
    def read(firm):
        found = {"quote": f"I work for {firm}", "text": f"Works for {firm}", "key": "employer"}
        upkeep(memory, extracted(found))

    agent = Agent(memory)
    agent.say("I work for Globex", **within(BIRCH))
    read("Globex")
    agent.say({"messages": [HumanMessage("I work for Inotech", id="1")]}, **within(ATLAS))
    edit = {"messages": [HumanMessage("I work for Initech", id="1")]}
    agent.graph.update_state({"configurable": {"thread_id": "atlas"}}, edit)
    read("Initech")
    assert [fact.metadata for fact in ana.facts()] == [BIRCH, ATLAS]
