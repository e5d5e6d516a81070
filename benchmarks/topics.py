"""Topics with no model: facts are made from Memora's labels, as a faultless extractor would.

uv run benchmarks/topics.py DATA

It checks each total, and that each question's topic is in its context, and times `tally`.
"""

import json
import re
import sys
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import time_machine

import sets
from keepwell_memory import Memory, validation
from keepwell_memory.text import quote

FOOD, STEPS, TASKS, GOALS = "Food spending", "Daily steps", "To-do list", "Goals and budgets"
TASTES = {
    "Film tastes": "movies actors directors already_watched_list",
    "Book tastes": "books authors topics already_read_list",
    "Music tastes": "music artists decades already_listened_list",
    "Travel tastes": "travel regions destination_types climates already_visited_list",
}


def taste(word, said=""):
    """The labels don't say whether a genre is of films or of music."""
    word = word.replace("genres", "music" if re.search("music|listen|song", said) else "movies")
    return next(topic for topic, words in TASTES.items() if word in words.split())


def document(content):
    """Its topic, by the first field that names it."""
    field = next(f for f in content if re.search("title|purpose|message", f))
    return f"{field.split('_')[0].capitalize()}: {content[field][:60]}"


def facts_of(change, said):
    """The topic, all of what the change is about, and what now holds of that."""
    item, kept = change["item"], change["operation"] != "delete"
    if content := change.get("content_data"):
        entries = (
            (f, v) for f, its in content.items() for v in (its if type(its) is list else [its])
        )
        return (
            document(content),
            item,
            [{"text": f"{f.replace('_', ' ')}: {v}"} for f, v in entries],
        )
    if change["type"] == "preference":
        kind = change["subcategory"]
        text = f"User {change['preference']}s {item} ({kind.replace('_', ' ')})"
        return taste(kind, said), change.get("old_item", item), [{"text": text}] * kept
    if change["type"] == "goal":
        kind = change["subcategory"]
        text = f"Aims at {item} steps a day" if "steps" in kind else f"The {kind} budget is ${item}"
        return GOALS, None, [{"text": text, "key": kind, "value": item}]
    if "amount" in item:
        kind, amount = item["expense_type"], item["amount"]
        return (
            FOOD,
            None,
            [
                {
                    "text": f"Spent ${amount} on {kind}",
                    "value": amount,
                    "unit": "USD",
                    "tags": [kind],
                }
            ],
        )
    if count := item.get("step_count"):
        return STEPS, None, [{"text": f"Walked {count} steps", "value": count, "unit": "steps"}]
    if task := item.get("description"):
        return TASKS, task, [{"text": task}] * kept
    day = validation.time(item["created_at"]) + timedelta(int(item["date"].split()[0]))
    return "Calendar", item["event_name"], [{"text": item["event_name"], "on": day.date()}] * kept


def fill(user, history):
    """Of the messages, it records only those that the labels cite."""
    messages, held = {message["id"]: message for message in history["messages"]}, {}
    user.record(messages[id] for change in history["changes"] for id in change["said"])
    for change in (change for change in history["changes"] if change["said"]):
        source = messages[change["said"][0]]
        topic, about, facts = facts_of(change, source["content"])
        said = {"topic": topic, "at": source["at"], "sources": [source["id"]]}
        ids = {user.remember(**fact, **said).id for fact in facts}
        for id in held.pop((topic, about), set()) - ids if about else ():
            user.retract(id, at=source["at"])
        held[topic, change["item"] if "old_item" in change else about] = ids


def topic_of(question):
    """None for the calendar, whose events come by their dates."""
    kind = question["type"]
    if content := question["truth"].get("content_data"):
        return document(content)
    if kind.startswith("pref"):
        return taste(kind.split("_")[1])
    return {"activity_todos": TASKS, "activity_calendar": None}.get(
        kind, STEPS if "step" in kind else FOOD
    )


def totals(user, question):
    """Each that the labels have, beside ours."""
    truth, kind = question["truth"], question["type"]
    tag = truth.get("expense_type") or ("coffee" if "coffee" in kind else None)
    for name in truth.keys() & {"total_amount", "category_total", "total_steps"}:
        yield truth[name], user.tally(topic_of(question), tag=tag)[0].total
    length = timedelta(7 if kind.endswith("week") else 30)  # The set's months have 30 days.
    for number, period in truth.get("period_breakdown", {}).items():
        since = validation.time("2025-06-01T00:00Z") + (int(number) - 1) * length
        [row] = user.tally(topic_of(question), tag=tag, since=since, until=since + length)
        yield period.get("total_amount") or period["total_steps"], row.total


def check(user, history):
    counts = Counter()
    for question in history["questions"]:
        with time_machine.travel(validation.time(question["at"])):
            for wanted, total in totals(user, question):
                counts.update(totals=1, exact=round(Decimal(wanted), 2) == total)
            context = user.context(question["question"], budget=2_500)
        events = [each["value"] for each in question["truth"].get("calendar_events", ())]
        topic = topic_of(question)
        has = (
            f"The topic {quote(topic.strip())}" in context
            if topic
            else all(e in context for e in events)
        )
        counts.update(questions=1, found=has)
        if not has:
            print(user.id, question["question"][:70], re.findall('The topic "(.*?)"', context))
    return counts


def timed(user):
    """A tally over 10,000 amounts, as a share of a recall among them."""
    at = validation.time("2025-01-01")
    first = user.remember(
        "Spent $1 on coffee", topic=FOOD, value=1, unit="USD", tags=["coffee"], at=at
    )
    [row] = user.export()
    days = ((n, str((at + timedelta(hours=n)).date())) for n in range(9_999))
    user.restore(
        row
        | {
            "id": f"{first.id}{n}",
            "occasion": str(n),
            "text": f"Spent ${n % 500}.25 on coffee",
            "value": n % 500 + 0.25,
            "on": day,
        }
        for n, day in days
    )
    works = {
        "recall": lambda n: user.recall(f"what did the coffee on day {n} cost?"),
        "tally": lambda n: user.tally(FOOD),
        "tally by week": lambda n: user.tally(FOOD, by="week"),
        "tally of a tag": lambda n: user.tally(FOOD, tag="coffee"),
        "tally by tag": lambda n: user.tally(FOOD, by="tag"),
        "context": lambda n: user.context(f"what did I spend on coffee {n}?", budget=2_500),
    }
    times = {name: median(sets.seconds(work, n) for n in range(30)) for name, work in works.items()}
    rows = [
        [name, f"{1000 * each:.1f}", f"{each / times['recall']:.2f}"]
        for name, each in times.items()
    ]
    sets.print_table(["among 10,000 facts", "ms", "times a recall"], rows)


if __name__ == "__main__":
    rows, counts = [], Counter()
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        for path in sorted((Path(sys.argv[1]) / "memora").glob("*.json")):
            history, user = json.loads(path.read_bytes()), memory.user(path.stem)
            fill(user, history)
            counts += (its := check(user, history))
            rows.append(
                [
                    user.id,
                    f"{its['exact']} of {its['totals']}",
                    f"{its['found']} of {its['questions']}",
                ]
            )
        sets.print_table(["history", "exact totals", "questions with their topic's page"], rows)
        timed(memory.user("many"))
    if counts["exact"] < counts["totals"] or counts["found"] < counts["questions"]:
        raise SystemExit("Every total must be exact, and every question must have its topic.")
