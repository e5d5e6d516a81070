"""How often a restriction, said in passing, is in the prompt of a later request that it bears on.

uv run benchmarks/restrictions.py DATA

The configured model, or else the local one, extracts and judges. Other messages follow, which it
doesn't read. It also reads requests that state nothing, and must make no fact of those.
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


def after_upkeep(memory, upkeep, id, text):
    user = memory.user(id)
    user.record([{"id": "said", "role": "user", "content": text}])
    problems = upkeep.invoke({"user_id": id})["problems"]
    print(id, [(fact.text, fact.category) for fact in user.facts()], *problems, flush=True)
    return user


if __name__ == "__main__":
    data = json.loads((Path(sys.argv[1]) / "cases/restrictions.json").read_bytes())
    requests = data.get("unrelated", [])
    filler = {"en": [each["request"] for each in requests if each["lang"] == "en"]} | data["filler"]
    counts = Counter()
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        upkeep = build_upkeep(memory, model=chat_models(Settings.read())["model"])
        for case in data["cases"]:
            user = after_upkeep(memory, upkeep, case["id"], case["said"])
            others = filler.get(case["lang"], ())
            user.record({"role": "user", "content": text, "thread": text} for text in others)
            counts.update(profile=bool(user.profile()), prompt=reaches(memory, user, case))
        for each in requests:
            user = after_upkeep(memory, upkeep, each["id"], each["request"])
            counts.update(fact=bool(user.facts()))
    rows = [
        ["restrictions in the profile", counts["profile"], len(data["cases"])],
        ["restrictions in the request's prompt", counts["prompt"], len(data["cases"])],
        ["mere requests that became a fact", counts["fact"], len(requests)],
    ]
    sets.print_table(["", "count", "of"], [list(map(str, row)) for row in rows])
