"""How often a restriction, said in passing, is in the prompt of a later request that it bears on.

uv run benchmarks/restrictions.py DATA

The configured model, or else the local one, extracts and judges.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import sets
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import build_graph, build_upkeep
from keepwell_graphs.models import chat_models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory


def reaches(memory, user, case):
    """As the message itself, or as a fact that came from it."""
    model = ScriptedModel(then="Here you are.")
    graph = build_graph(memory, model=model, default_user=user.id)
    graph.invoke({"messages": [("user", case["request"])]}, context={"remember": False})
    prompt = "\n".join(message.text for message in model.prompts[0])
    forms = [case["said"], *(fact.text for fact in user.facts() if "said" in fact.sources)]
    return any(json.dumps(form, ensure_ascii=False) in prompt for form in forms)


if __name__ == "__main__":
    data = json.loads((Path(sys.argv[1]) / "cases/restrictions.json").read_bytes())
    counts = Counter()
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        upkeep = build_upkeep(memory, model=chat_models(Settings.read())["model"])
        for case in data["cases"]:
            user = memory.user(case["id"])
            user.record([{"id": "said", "role": "user", "content": case["said"]}])
            problems = upkeep.invoke({"user_id": user.id})["problems"]
            filler = data["filler"].get(case["lang"], ())
            user.record({"role": "user", "content": text, "thread": text} for text in filler)
            reached = reaches(memory, user, case)
            counts.update(cases=1, prompt=reached, profile=bool(user.profile()))
            print(case["id"], reached, [fact.text for fact in user.facts()], *problems, flush=True)
    columns = ["cases", "profile", "prompt"]
    sets.print_table(
        ["cases", "in the profile", "in the prompt"], [[str(counts[c]) for c in columns]]
    )
