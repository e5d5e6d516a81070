"""What a long task's prompts hold: they grow, are cut seldom, and keep the task."""

import pytest
from langchain_core.messages import ToolMessage

from keepwell_agent import prompts
from keepwell_agent.testing import call
from support import assert_acceptable, said

from .work import SMALL, Worker, both, buried, code, log, page, shown

TASK = "Move the shop to PostgreSQL 16. Never touch the audit schema, and keep the old ids."


def notes(worker, count, seed=0):
    """Steps in which the model says so much that stubs alone can't make room."""
    return [
        worker.reads(f"notes/{n}.txt", log(n, 200), words=page(n, 1_200))
        for n in range(seed, seed + count)
    ]


@both
@pytest.mark.parametrize("sync", [True, False])
def test_each_request_begins_with_the_last_also_across_turns(memory, ana, kind, sync):
    ana.record([said("Our staging database is called heron, and it runs PostgreSQL 12.")])
    worker = Worker(memory, kind, sync=sync)
    worker.do("Move our staging database to PostgreSQL 16.", *worker.chores(4))
    assert "heron" in worker.prompt
    worker.do("Now check the logs.", *worker.chores(3, seed=4))
    worker.do("Thanks. What was the staging database called?")
    assert worker.breaks == []


@both
def test_saving_a_fact_in_a_turn_leaves_its_prompt_growing(memory, kind):
    worker = Worker(memory, kind)
    save = call("save_fact", text="The orders table has 40,000 rows")
    worker.do(TASK, *worker.chores(2), save, *worker.chores(2, seed=2))
    assert worker.breaks == []


@both
def test_forty_short_messages_are_not_cut(memory, kind):
    worker = Worker(memory, kind)
    for n in range(20):
        worker.do(f"Where is parcel PX-{7100 + n}?", f"Parcel PX-{7100 + n} is at depot {n}.")
    assert all(f"Where is parcel PX-{7100 + n}?" in worker.prompt for n in range(20))
    assert (worker.breaks, worker.summaries.prompts) == ([], [])


@both
def test_a_run_of_73_steps_finishes_with_few_cuts_and_no_summary(memory, kind):
    worker = Worker(memory, kind)
    result = worker.do(TASK, *worker.chores(73, size=2_500), "All moved.")
    assert result["messages"][-1].text == "All moved."
    assert 1 <= len(worker.breaks) <= 3
    assert worker.summaries.prompts == []
    for prompt in worker.model.prompts:
        assert_acceptable(prompt)
        assert TASK in shown(prompt)


@both
def test_a_cut_leaves_stubs_the_agents_words_and_names(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    ran = log(1, 2_000) + "\n3 failed, 41 passed"
    source = buried("from shop.legacy import OrderBridge", code(2))
    words = "The failures all come from the rounding of refunds."
    first = worker.reads("ci/run_17.log", ran), worker.reads("src/bridge.py", source, words)
    worker.do(TASK, *first, *worker.chores(12))
    assert ran[:200] not in worker.prompt
    for kept in (TASK, words, "ci/run_17.log", "3 failed, 41 passed", "OrderBridge"):
        assert kept in worker.prompt
    assert f"{len(ran):,}" in worker.prompt
    assert worker.summaries.prompts == []


@both
def test_a_stub_says_that_its_call_failed(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    trace = "PermissionError: role deploy may not alter orders\n" + log(1, 900)
    step = worker.reads("db/orders", ToolMessage(trace, tool_call_id="c1", status="error"), id="c1")
    worker.do(TASK, step, *worker.chores(12))
    [stub] = [line for line in worker.prompt.split("\n") if "db/orders" in line and "id " in line]
    assert "fail" in stub.lower() or "error" in stub.lower()


@both
def test_identifiers_are_not_crowded_out_by_a_logs_numbers(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    source = buried("from shop.legacy import OrderBridge, rebuild_order_index", code(2))
    logs = [worker.reads(f"logs/{n}.log", log(n, 2_000)) for n in range(16)]
    worker.do(TASK, worker.reads("src/bridge.py", source), *logs)
    assert "rebuild_order_index" in worker.prompt


@pytest.mark.parametrize(("kind", "sync"), [("graph", True), ("middleware", False)])
def test_the_task_survives_continue_and_several_summaries(memory, kind, sync):
    worker = Worker(memory, kind, limits=SMALL, sync=sync)
    worker.do(TASK, *notes(worker, 14))
    for turn in (1, 2):
        worker.do("continue", *notes(worker, 14, seed=14 * turn))
    assert len(worker.summaries.prompts) >= 2
    assert all(TASK in shown(prompt) for prompt in worker.summaries.prompts)
    assert all(TASK in shown(prompt) for prompt in worker.model.prompts)


@both
def test_the_end_of_a_long_request_survives_continue(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    rule = "Whatever you do, leave the audit schema alone."
    worker.do(f"Turn these minutes into tickets.\n{page(99, 1_800)}\n{rule}", *notes(worker, 6))
    worker.do("continue", *notes(worker, 24, seed=6))
    assert rule in worker.prompt


@both
def test_a_task_given_after_small_talk_survives_many_short_turns(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    for opening in ("Hello", "Are you there?", TASK):
        worker.do(opening)
    for turn in range(12):
        worker.do(["continue", "yes", "go on"][turn % 3], *notes(worker, 3, seed=3 * turn))
    assert worker.summaries.prompts
    assert TASK in worker.prompt


@both
def test_a_task_goes_on_when_the_summariser_is_down(memory, kind):
    worker = Worker(memory, kind, limits=SMALL)
    worker.summaries.then = RuntimeError("overloaded")
    assert worker.do(TASK, *notes(worker, 30), "Moved.")["messages"][-1].text == "Moved."
    assert all(TASK in shown(prompt) for prompt in worker.model.prompts)
    assert len(worker.prompt) < 5 * SMALL["tokens"]


@both
def test_one_limit_leaves_the_others_to_the_model(memory, kind):
    worker = Worker(memory, kind, limits={"steps": 200})
    text = page(1, 15_000)
    worker.do(TASK, worker.reads("minutes.txt", text), *worker.chores(18))
    assert text in worker.prompt
    assert worker.breaks == []


def test_an_apps_instructions_keep_the_advice_on_memory(memory):
    (graph := Worker(memory, "graph")).do("Hello", system_prompt="Be terse.")
    (middleware := Worker(memory, "middleware", system_prompt="Be terse.")).do("Hi", thread="t2")
    for worker in (graph, middleware):
        assert "Be terse." in worker.prompt
        assert prompts.MEMORY in worker.prompt
