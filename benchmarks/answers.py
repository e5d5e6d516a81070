"""How well the configured model answers questions about a long history, through the real graph.

uv run benchmarks/answers.py DATA [NAME ...] [--store FOLDER] [--every DAYS] [--no-questions]

Each history in DATA/lives and DATA/memora goes through upkeep, and its questions are asked on the
days that they give. Code grades the figures, and the model the rest, against the rubric.
With --store, what upkeep has read is kept for the next run, beside the answers and the last facts.
"""

import argparse
import json
import re
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import time_machine
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

import sets
from keepwell_agent.models.structured import Structured
from keepwell_graphs import build_graph, build_upkeep
from keepwell_graphs.models import chat_models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory, validation
from keepwell_memory.text import count_tokens

WEEKS = " (Count weeks from the 1st of the month.)"
"""As Memora does. It is added to that set's questions that take a sum."""
GRADE = (
    "You grade an assistant's reply. Answer each numbered question about it with true or false, "
    "in order. Go by meaning, not by wording."
)
FIGURE = re.compile(r"\d+(?:[,.\u202f\xa0]\d+)*")


class Grades(BaseModel):
    answers: list[bool]


class Meter(BaseCallbackHandler):
    """Counts calls, and estimates their tokens, schemas included.

    A schema and a system message that were sent before count as `cached` too.
    """

    def __init__(self):
        self.used = Counter()
        self._starts = set()

    def on_chat_model_start(self, serialized, messages, *, invocation_params=None, **_):
        given = invocation_params or {}
        shapes = [*(given.get("tools") or ()), *filter(None, [given.get("response_format")])]
        text = [f"{m.text}{getattr(m, 'tool_calls', '')}" for m in messages[0]]
        schemas = "".join(json.dumps(convert_to_openai_tool(shape)) for shape in shapes)
        self.used.update(calls=1, tokens=count_tokens(schemas + "".join(text)))
        start = schemas + text[0]
        if start in self._starts:
            self.used.update(cached=count_tokens(start))
        self._starts.add(start)

    def on_llm_end(self, response, **_):
        reply = response.generations[0][0].message
        self.used.update(output=count_tokens(f"{reply.text}{reply.tool_calls or ''}"))

    def take(self):
        used, self.used = self.used, Counter()
        return used


def read_history(memory, name, messages, model, every):
    """Upkeep runs after each so many days, on the last of them."""
    upkeep, first = build_upkeep(memory, model=model), validation.time(messages[0]["at"])
    for _, group in groupby(messages, lambda m: (validation.time(m["at"]) - first).days // every):
        said = list(group)
        with time_machine.travel(validation.time(said[-1]["at"]) + timedelta(hours=7)):
            memory.user(name).record(said)
            report = upkeep.invoke({"user_id": name})
        print(name, said[-1]["at"][:10], report, flush=True)


def ask(graph, user, question, number):
    """A life's turns are remembered, and a request to forget is confirmed as it is ticked."""
    text = question["question"] + WEEKS * (question.get("kind") == "reasoning")
    run = {
        "config": {"configurable": {"thread_id": question.get("thread", f"question {number}")}},
        "context": {"user_id": user.id, "remember": "thread" in question},
    }
    with time_machine.travel(validation.time(question["at"])):
        state = graph.invoke({"messages": [("user", text)]}, **run)
        while "__interrupt__" in state:
            state = graph.invoke(Command(resume="yes"), **run)
        turn = state["messages"][
            max(n for n, m in enumerate(state["messages"]) if m.type == "human") :
        ]
        calls = [call["name"] for message in turn for call in getattr(message, "tool_calls", ())]
        has_changed = {"forget_memory", "correct_memory", "save_fact"}.intersection(calls)
        left = all_that_holds(user) if has_changed else ""
        return {**question, "reply": turn[-1].text, "calls": calls, "left": left}


def all_that_holds(user):
    pages = [user.page(topic.name, budget=10**6) for topic in user.topics()]
    talks = [f"{each.title}: {each.digest}" for each in user.conversations(limit=10**6)]
    return "\n".join([user.profile(budget=10**6), *pages, *talks])


def check_totals(user, questions):
    """Prints, for each answer that is a sum, whether code has that total, as the pages give it."""
    totals = {
        abs(row.total): f"{topic.name}, {row.group or 'in all'}"
        for topic in user.topics()
        for by in ("month", "tag", None)
        for row in user.tally(topic.name, by=by)
        if row.count > 1
    }
    for question in questions:
        if leading := re.match(r"(\d[\d,.]{3,}):", question.get("answer", "")):
            place = totals.get(Decimal(leading[1].replace(",", "")), "is no page's total")
            print(f"{user.id}: {leading[1]} ({question['question']}): {place}")


def figures(text):
    """Each number in a text, read with a decimal point and with a decimal comma."""
    found = set()
    for number in FIGURE.findall(text):
        for point in ".,":
            if (digits := re.sub(rf"[^\d{point}]", "", number)).count(point) < 2:
                found.add(Decimal(digits.replace(",", ".")))
    return found


def has_figures(answer, wanted, day_before):
    """A mean may be rounded. What was bought the evening before the set began may be left out."""
    said = figures(answer["reply"])
    return all(
        any(
            abs(each - option) < (1 if option > 2_000 else 0.005)
            for each in said
            for option in (number, number - day_before)
        )
        for number in (Decimal(text.replace(",", "")) for text in wanted)
    )


def bought_the_day_before(history):
    """Memora dates a purchase by its message, also if that says "last night"."""
    said, start = {m.get("id"): m for m in history["messages"]}, history["messages"][0]["at"][:10]
    return sum(
        Decimal(str(change["item"]["amount"]))
        for change in history.get("changes", ())
        if change.get("category") == "food_expenses"
        and (message := said[change["said"][0]])["at"].startswith(start)
        and re.search("yesterday|last night", message["content"])
    )


def grade(answer, grader, day_before):
    """Which of its rubric's items it misses, and how many there are."""
    rubric = answer.get("rubric") or [
        {"ask": f"Is the outcome right, by this model answer? {answer['answer']}", "expect": "yes"}
    ]
    missed, for_the_model = [], []
    for item in rubric:
        wanted = re.findall(r"(?<=\$)\d+(?:\.\d+)?|\d[\d,]{3,}(?= steps)", item["ask"])
        if answer.get("kind") == "reasoning" and wanted and " mention " in item["ask"]:
            missed += [item["ask"]] * (not has_figures(answer, wanted, day_before))
        else:
            for_the_model.append(item)
    # A smaller number may be spelled out, so the model grades that.
    if leading := re.match(r"\W?(\d[\d,.]{2,})\W{0,2}[:=]", answer.get("answer", "")):
        missed += [leading[1]] * (not has_figures(answer, [leading[1]], 0))
    if for_the_model:
        lines = [f"The user: {answer['question']}", f"The reply: {answer['reply']}", ""]
        lines += [f"What is remembered afterwards:\n{answer['left']}\n"] * bool(answer["left"])
        lines += [f"{n}. {item['ask']}" for n, item in enumerate(for_the_model, 1)]
        said = grader.ask([SystemMessage(GRADE), HumanMessage("\n".join(lines))]).answers
        pairs = zip(for_the_model, said, strict=True)
        missed += [item["ask"] for item, yes in pairs if yes != (item["expect"] == "yes")]
    return missed[: len(rubric)], len(rubric)


def run(path, folder, model, meter, options):
    history, name = json.loads(path.read_bytes()), path.stem
    with Memory.open(folder / name) as memory:
        read_history(memory, name, history["messages"], model, options.every)
        upkeep, rows = meter.take(), list(memory.user(name).export())
        with time_machine.travel(validation.time(history["questions"][0]["at"])):
            (folder / f"{name}.facts.txt").write_text(all_that_holds(memory.user(name)), "utf-8")
            check_totals(memory.user(name), history["questions"])
    turns = sum(message["role"] == "user" for message in history["messages"])
    print(
        f"{name}: {turns:,} turns took upkeep {upkeep['calls']} calls, {upkeep['tokens']:,} tokens."
    )
    paid = upkeep["tokens"] - 0.9 * upkeep["cached"]
    print(f"Its input a turn, counting a cached token as a tenth: {paid / turns:,.0f}.")
    print(f"Its output a turn: {upkeep['output'] / turns:,.0f}.")
    if options.no_questions:
        return []
    with TemporaryDirectory() as copy, Memory.open(copy) as memory:
        (user := memory.user(name)).restore(rows)
        graph = build_graph(memory, model=model, checkpointer=InMemorySaver())
        answers = [ask(graph, user, each, n) for n, each in enumerate(history["questions"])]
    asked = meter.take()
    print(
        f"{name}: {len(answers)} questions took {asked['calls']} calls, {asked['tokens']:,} tokens."
    )
    return [
        {**each, "history": name, "day_before": bought_the_day_before(history)} for each in answers
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "names", nargs="*", help="Only the histories whose names have one of these."
    )
    parser.add_argument("--store", type=Path)
    parser.add_argument("--every", type=int, default=10**6, help="Days. By default, all at once.")
    parser.add_argument("--no-questions", action="store_true")
    options = parser.parse_args()
    paths = [
        p for kind in ("lives", "memora") for p in sorted((options.data / kind).glob("*.json"))
    ]
    paths = [p for p in paths if any(name in p.stem for name in options.names or [""])]
    if not paths:
        raise SystemExit(f"There is no such history in {options.data}/lives or /memora.")
    model, meter = chat_models(Settings.read())["model"], Meter()
    model.callbacks = [meter]
    with TemporaryDirectory() as scratch:
        (folder := options.store or Path(scratch)).mkdir(parents=True, exist_ok=True)
        answers = [each for path in paths for each in run(path, folder, model, meter, options)]
        # Only now, so that no request for an answer comes after one that has a rubric.
        for each in answers:
            each["missed"], each["items"] = grade(
                each, Structured(model, Grades), each["day_before"]
            )
            print(each["history"], each["question"], each["calls"], each["missed"], flush=True)
            with (folder / "answers.jsonl").open("a", encoding="utf-8") as file:
                print(json.dumps({**each, "truth": None}, default=str), file=file)
    rows = []
    for (name, kind), group in groupby(
        sorted(answers, key=(by := lambda each: (each["history"], each.get("kind", "all")))), by
    ):
        scores = [1 - len(each["missed"]) / each["items"] for each in group]
        whole = f"{scores.count(1)} of {len(scores)}"
        rows.append([name, kind, f"{100 * sum(scores) / len(scores):.0f}", whole])
    sets.print_table(["history", "questions", "score", "wholly right"], rows)
