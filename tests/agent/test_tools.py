import re

from keepwell_agent.testing import call
from keepwell_agent.tools import OUTPUT_TOKENS, TOOLS
from keepwell_memory.text.strings import count_tokens
from support import Agent, believing, said, texts


def use(memory, request, says="Please.", **context):
    agent = Agent(memory, request)
    return agent.say(says, **context)["messages"][-2].text


def test_no_tool_takes_a_user(memory):
    offered = Agent(memory).model.tools
    assert {tool["name"] for tool in offered} == {function.__name__ for function in TOOLS}
    arguments = {name for tool in offered for name in tool["parameters"]["properties"]}
    assert arguments == set(
        """query text quote key category always date id subject relation object name as_of
        ids since until offset find formula repeats starts due skip
        page topic value unit tag by changes_since""".split()
    )


def test_search_results_are_not_recorded_again(memory, ana):
    ana.record([said("My locker is 41")])
    assert "My locker is 41" in use(memory, call("search_memory", query="locker"))
    assert texts(ana.transcript("t1")) == ["Please.", "Noted."]


def test_a_search_gives_only_matches_and_says_how_to_get_more(memory, ana):
    ana.remember("Call me Ana", importance=0.9)
    ana.record([said(f"Locker {n} holds skis", thread=str(n)) for n in range(200)])
    agent = Agent(memory, *(call("search_memory", query="locker skis", page=n) for n in (1, 2)))
    first, second = (m.text for m in agent.say("Please.")["messages"] if m.type == "tool")
    assert "Call me Ana" not in first
    assert "page=2" in first
    lockers = [set(re.findall(r"Locker \d+", page)) for page in (first, second)]
    assert all(lockers)
    assert set.isdisjoint(*lockers)


def test_a_fact_needs_the_users_words(memory, ana):
    request = call("save_fact", text="The user is a nurse", quote="I'm a nurse")
    assert "didn't say" in use(memory, request, says="I work nights")
    assert ana.facts() == []
    use(memory, request, says="Well, I'm a nurse.", thread="t2")
    (fact,) = ana.facts()
    assert not (fact.finding)
    assert fact.sources == (ana.transcript("t2")[0].id,)


def test_a_finding_is_shown_as_one(memory, ana):
    use(memory, call("save_fact", text="The ferry leaves at nine"))
    assert re.search(r'finding since .*"The ferry', ana.context("When does the ferry leave?"))


def test_correcting_and_retracting(memory, ana):
    fact = ana.remember("My locker is 14")
    assert fact.id in use(memory, call("search_memory", query="locker"))
    assert "Only the user" in use(memory, call("correct_memory", id=fact.id, text="Is a nurse"))
    use(memory, call("correct_memory", id=fact.id, text="My locker is 41", quote="41"), "It's 41")
    assert texts(ana.facts()) == ["My locker is 41"]
    use(memory, call("correct_memory", id=ana.facts()[0].id, quote="no locker"), "I have no locker")
    assert ana.facts() == []


def test_the_graph_tools(memory, ana):
    use(memory, call("relate_entities", subject="web", relation="calls", object="auth"))
    assert ana.relations()[0].id in use(memory, call("explore_entity", name="Auth"))
    assert "- web: web CALLS auth" in use(memory, call("find_dependants", name="auth"))
    assert "Nearest: auth" in use(memory, call("find_dependants", name="oauth"))


def test_the_graph_tools_look_back_and_show_what_was_said(memory, ana):
    ana.record([said("auth fell over again", at="2024-02-01")])
    ana.retract(ana.relate("web", "CALLS", "auth", at="2024-01-01").id, at="2024-06-01")
    assert "web" not in use(memory, call("find_dependants", name="auth"))
    assert "web" in use(memory, call("find_dependants", name="auth", as_of="2024-05-31"))
    explored = use(memory, call("explore_entity", name="auth", as_of="2024-05-31"))
    assert "web CALLS auth" in explored
    assert "fell over" in explored


def test_output_is_bounded(memory, ana):
    for n in range(400):
        ana.relate(f"worker-{n}", "CALLS", "hub")
    for tool in ("explore_entity", "find_dependants"):
        output = use(memory, call(tool, name="hub"))
        assert count_tokens(output) <= OUTPUT_TOKENS
        assert "more left out" in output


def test_a_run_that_does_not_remember_cannot_save(memory, ana):
    assert "read-only" in use(memory, call("save_fact", text="x"), remember=False)
    assert ana.facts() == ana.threads() == []


def test_the_model_ends_and_makes_nothing_on_its_own_word(memory, ana):
    fact, edge = ana.remember("Allergic to nuts"), ana.relate("web", "CALLS", "auth")
    for id in (fact.id, edge.id):
        assert "Only the user" in use(memory, call("correct_memory", id=id))
        Agent(memory, call("correct_memory", id=id, quote="Hi"), judge=believing()).say("Hi")
    banks = call("relate_entities", subject="user", relation="BANKS_AT", object="Acme")
    Agent(memory, banks, judge=believing()).say("Hi")
    assert ana.relations() == [edge]
    use(memory, call("relate_entities", subject="job", relation="CALLS", object="web"))
    ending = call("correct_memory", id=edge.id, quote="no longer calls auth")
    use(memory, ending, "web no longer calls auth", thread="t2")
    assert ana.facts() == [fact]
    assert [r.origins for r in ana.relations()] == [{"model": 0.6}]
