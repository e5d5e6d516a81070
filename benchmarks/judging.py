"""What is kept of a strong model's candidate facts, with a judge that is right, lax or real.

uv run benchmarks/judging.py DATA [--real]

With --real, the judge is the configured model.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import sets
from keepwell_agent.judge import agree, model_judge
from keepwell_agent.testing import ScriptedModel, call
from keepwell_graphs import build_graph, build_upkeep
from keepwell_graphs.models import chat_models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory
from keepwell_memory.text import quoted

FIELDS = ("text", "quote", "category", "key")


def read(memory, user, messages, candidates, judge, **more):
    user.record(messages)
    facts = [{name: each[name] for name in FIELDS} | more for each in candidates]
    model = ScriptedModel(then=call("Extraction", facts=facts, relations=[]))
    report = build_upkeep(memory, model=model, judge=judge).invoke({"user_id": user.id})
    for problem in report["problems"]:
        print(user.id, problem)


def kept(memory, cases, name, judge_for):
    """Each case with each of its candidates, and whether that became a fact as worded."""
    for case in cases:
        user = memory.user(f"{name} {case['id']}")
        read(memory, user, case["messages"], case["candidates"], judge_for(case))
        stored = {fact.text for fact in user.facts()}
        yield from ((case, each, each["text"] in stored) for each in case["candidates"])


def right_judge(case):
    true = {each["text"] for each in case["candidates"] if each["ok"]}
    return lambda claims: [claim.text in true and not claim.replaces for claim in claims]


def has_users_quote(case, candidate):
    said = (message["content"] for message in case["messages"] if message["role"] == "user")
    return any(quoted(candidate["quote"], text) for text in said)


def changes(memory, change, judge):
    user, old, new = memory.user(change["id"]), change["old"], change["new"]
    read(memory, user, [{"role": "user", "content": old["said"], "at": "2026-01-05"}], [old], agree)
    asked = [{"role": "assistant", "content": new["asked"]}] if new["asked"] else []
    read(memory, user, [*asked, {"role": "user", "content": new["said"]}], [new], judge, replaces=1)
    return [fact.text for fact in user.facts()] == [new["text"]]


def succeeds(memory, case, judge):
    user, args = memory.user(case["id"]), case["args"]
    if case["old"]:
        args = args | {"id": user.remember(case["old"], at="2026-01-05").id}
    model = ScriptedModel(replies=[call(case["tool"], **args), "Done."])
    graph = build_graph(memory, model=model, judge=judge, default_user=user.id)
    graph.invoke({"messages": [("user", case["said"])]})
    return [fact.text for fact in user.facts()] == ([args["text"]] if "text" in args else [])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--real", action="store_true")
    options = parser.parse_args()
    data = json.loads((options.data / "cases/extraction.json").read_bytes())
    judge = model_judge(chat_models(Settings.read())["model"]) if options.real else agree
    counts, wrong = Counter(), 0
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        judge_for = (lambda case: judge) if options.real else right_judge
        for case, candidate, stored in kept(memory, data["cases"], "judged", judge_for):
            kind = "true facts" if candidate["ok"] else "false facts"
            counts[f"{kind}, {'English' if case['lang'] == 'en' else 'other'}", stored] += 1
            if stored != candidate["ok"]:
                wrong += 1
                print("Kept" if stored else "Dropped", case["id"], candidate["text"], flush=True)
        for case, candidate, stored in kept(memory, data["cases"], "lax", lambda case: agree):
            if not has_users_quote(case, candidate):
                counts["no quote of the user's, lax judge", stored] += 1
                wrong += stored
        counts.update(("changes", changes(memory, each, judge)) for each in data["changes"])
        counts.update(("tool calls", succeeds(memory, each, judge)) for each in data["tools"])
    kinds = sorted({kind for kind, _ in counts})
    rows = [[k, str(counts[k, True]), str(counts[k, True] + counts[k, False])] for k in kinds]
    sets.print_table(["", "went through", "of"], rows)
    if not options.real and (wrong or counts["changes", False] or counts["tool calls", False]):
        raise SystemExit("With a judge that is right, every case must come out right.")
