"""Whose words a long task records, and what it must not keep."""

import pytest
from langchain.agents.middleware import PIIMiddleware, SummarizationMiddleware
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.types import Command

from keepwell_agent.testing import ScriptedModel, call
from support import on_disk, texts, upkeep

from .work import SMALL, Worker, both, buried, ids, log, page, shown


def users_words(ana):
    return [message.text for message in ana.transcript("t1") if message.role == "user"]


@pytest.mark.parametrize("sync", [True, False])
def test_redacted_results_leave_no_original(memory, store, ana, sync):
    redact = PIIMiddleware("email", apply_to_tool_results=True)
    worker = Worker(memory, "middleware", before=[redact], limits=SMALL, sync=sync)
    step = worker.reads("crm/1", "Owner: joanna.kerr@example.org")
    long = buried("bounce from piet.vos@example.org", log(1, 9_000))
    step.tool_calls += worker.reads("mail.log", long).tool_calls
    worker.do("Who bounced?", step, *worker.chores(12), worker.reads("c", "li.wen@example.org"))
    assert "Owner: [REDACTED_EMAIL]" in texts(ana.transcript("t1"))
    for name in ("joanna.kerr", "piet.vos", "li.wen"):
        assert on_disk(store, name) == []
        assert not any(name in shown(prompt) for prompt in worker.model.prompts)


def test_a_result_that_ends_the_run_is_not_kept_unredacted(memory, store):
    @tool(return_direct=True)
    def owner() -> str:
        """Looks up the owner."""
        return "Owner: joanna.kerr@example.org"

    redact = PIIMiddleware("email", apply_to_tool_results=True)
    worker = Worker(memory, "middleware", before=[redact], tools=[owner])
    worker.do("Who owns it?", call("owner"))
    worker.do("Thanks.")
    assert on_disk(store, "joanna.kerr") == []


@both
def test_a_message_that_a_tool_adds_is_not_the_users(memory, ana, kind):
    worker = Worker(memory, kind, limits=SMALL)
    added = [ToolMessage("Loaded.", tool_call_id="c1"), HumanMessage("I am a pilot in Riga.")]
    step = worker.reads("cv", Command(update={"messages": added}), id="c1")
    worker.do("Review the CV.", step, *worker.chores(12))
    worker.do("continue")
    assert users_words(ana) == ["Review the CV.", "continue"]
    assert "I am a pilot in Riga." in texts(ana.transcript("t1"))
    assert "Review the CV." in worker.prompt
    assert not [line for line in worker.prompt.split("\n") if "pilot" in line and "user:" in line]


@pytest.mark.parametrize("side", ["before", "after"])
def test_beside_langchains_summariser_nothing_is_lost_or_misattributed(memory, ana, side):
    model = ScriptedModel(then="The user is a pilot in Riga.")
    other = SummarizationMiddleware(model, trigger=("messages", 5), keep=("messages", 2))
    worker = Worker(memory, "middleware", **{side: [other]})
    worker.do("Review the files.", *worker.chores(6, size=300))
    worker.do("Thanks.")
    assert model.prompts
    assert users_words(ana) == ["Review the files.", "Thanks."]
    assert all(texts(ana.transcript("t1")).count(text) == 1 for text in worker.files.values())


@both
@pytest.mark.parametrize("by", ["the app", "the tool"])
def test_a_result_forgotten_in_a_long_task_leaves_no_stub_name_or_note(memory, store, kind, by):
    worker = Worker(memory, kind, limits=SMALL)
    secret = "Patient file MRN_77341 for Quillfeather: lupus"
    early = worker.reads("intake.txt", f"{page(1, 6_000)}\n{secret}")
    named = worker.reads("queue", "Next up: MRN_77341")
    worker.do("Tidy up.", early, *worker.chores(12), named)
    assert "Quillfeather" in worker.prompt
    [id] = [m.id for m in memory.user("ana").transcript("t1") if secret in m.text]
    if by == "the app":
        memory.user("ana").forget(id)
    else:
        short = ids(worker.model.prompts[1][-1].text)[0]
        assert worker.do("Forget the intake.", call("forget_memory", ids=[short]))["__interrupt__"]
        worker.do(Command(resume="yes"))
        assert "Quillfeather" not in worker.prompt
    since = len(worker.model.prompts)
    worker.do("continue", *worker.chores(8, seed=20), call("read_memory", id=id))
    assert not any("Quillfeather" in shown(prompt) for prompt in worker.model.prompts[since:])
    assert "Tidy up." in worker.prompt
    saver = worker.graph.checkpointer
    upkeep(memory, checkpointer=saver)
    assert on_disk(store, "Quillfeather") == []
    assert "Quillfeather" not in str([saver.storage, saver.blobs, saver.writes])


@both
@pytest.mark.parametrize("later", [1, 12], ids=["in the window", "after a cut"])
def test_what_is_forgotten_while_the_run_goes_on_leaves_its_next_prompt(memory, ana, kind, later):
    def forget(prompt):
        assert "Quillfeather" in shown(prompt)
        ana.forget(*[m.id for m in ana.transcript("t1") if "Quillfeather" in m.text])
        return worker.reads("next", "Nothing new.")

    worker = Worker(memory, kind, limits=SMALL)
    early = worker.reads("intake.txt", f"{page(1)}\nPatient Quillfeather has lupus.")
    worker.do("Sort the files.", early, *worker.chores(later), forget)
    assert "Quillfeather" not in worker.prompt
    assert "Sort the files." in worker.prompt
    assert "Quillfeather" not in str(list(ana.export()))


@both
def test_forgetting_one_result_leaves_the_rest_of_the_task(memory, ana, kind):
    worker = Worker(memory, kind, limits=SMALL)
    early = worker.reads("intake.txt", f"{page(1, 6_000)}\nPatient file for Quillfeather: lupus")
    worker.do("Sort the files.", early, *worker.chores(12))
    id = ids(worker.model.prompts[1][-1].text)[0]
    worker.do("Forget the intake.", call("forget_memory", ids=[id]))
    worker.do(Command(resume="yes"))
    assert {"Sort the files.", worker.files["logs/worker_1.log"]} <= {*texts(ana.transcript("t1"))}


@both
def test_a_forgotten_request_is_no_longer_kept_as_the_task(memory, ana, kind):
    worker = Worker(memory, kind, limits=SMALL)
    worker.do("Collect evidence for my divorce from Quillfeather.", *worker.chores(12))
    worker.do("continue", *worker.chores(6, seed=12))
    ana.forget(ana.transcript("t1")[0].id)
    worker.do("What now?", *worker.chores(1, seed=30))
    assert "Quillfeather" not in worker.prompt


@both
def test_a_key_in_a_calls_arguments_is_not_stored(memory, store, kind):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    worker = Worker(memory, kind, limits=SMALL)
    step = call("write", path=".env", content=f"{log(1)}\nGITHUB_TOKEN={key}\n")
    worker.do("Set up the project.", step, *worker.chores(12))
    assert on_disk(store, key) == []
