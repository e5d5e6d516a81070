"""One odd entry is counted and left out, and the rest of its file comes in."""

import json
import zipfile
from itertools import count
from pathlib import Path

import pytest

from keepwell_memory import InvalidInputError, Memory, import_file
from keepwell_memory.imports import MOST_PROBLEMS, UNREADABLE
from support import Counting, said

WORDS = ("Alpha", "Bravo", "Charlie")
AT = "2024-03-13T09:00:00Z"


def each(make):
    return [make(n, word) for n, word in enumerate(WORDS)]


def by_id(entries):
    return {f"m{n}": entry for n, entry in enumerate(entries)}


def chatgpt(n, word):
    message = {"author": {"role": "user"}, "content": {"parts": [word]}, "create_time": 1.7e9}
    return {"parent": f"m{n - 1}", "message": message}


def claude(n, word):
    links = {"uuid": f"m{n}", "parent_message_uuid": f"m{n - 1}"}
    return links | {"sender": "human", "text": word, "created_at": AT, "attachments": []}


def open_webui(n, word):
    return {"parentId": f"m{n - 1}", "role": "user", "content": word, "timestamp": 1.7e9}


def librechat(n, word):
    links = {"messageId": f"m{n}", "parentMessageId": f"m{n - 1}", "children": []}
    return links | {"isCreatedByUser": True, "text": word, "createdAt": AT}


def gemini(n, word):
    more = {"safeHtmlItem": [{"html": "Yes"}], "details": [{"url": "gemini.google.com/app/a"}]}
    return {"header": "Gemini Apps", "title": f"Prompted {word}", "time": AT} | more


def telegram(n, word):
    return {"id": n, "type": "message", "date": AT, "from": "Ana", "from_id": "user1", "text": word}


def account(messages):
    chat = {"id": 7, "type": "personal_chat", "messages": messages}
    return {"personal_information": {"user_id": 1}, "chats": {"list": [None, chat]}}


def slack(n, word):
    return {"type": "message", "user": "Ana", "text": word, "ts": f"170000000{n}.1"}


def mem0(n, word):
    return {"memory": word, "created_at": AT, "expiration_date": "2999-01-01"}


def plain(n, word):
    return said(word, id=n, at=AT, thread="t", name="Ana", title="Chat")


FORMATS = {
    "ChatGPT": (chatgpt, lambda m: [{"id": "c", "mapping": by_id(m), "current_node": "m2"}]),
    "Claude": (claude, lambda m: [{"uuid": "c", "chat_messages": m}]),
    "Claude's memories": (lambda n, word: {"content": word}, lambda m: {"memory_files": m}),
    "Open WebUI": (open_webui, lambda m: {"history": {"messages": by_id(m), "currentId": "m2"}}),
    "LibreChat": (librechat, lambda m: {"conversationId": "c", "messages": m}),
    "Gemini": (gemini, list),
    "Telegram": (telegram, account),
    "Slack": (slack, list),
    "mem0": (mem0, lambda m: {"results": m}),
    "MCP observations": (lambda n, word: word, lambda m: {"name": "Ed", "observations": m}),
    "MCP relations": (lambda n, w: {"from": w, "to": "Acme", "relationType": "owns"}, list),
    "messages": (plain, list),
    "a conversation": (plain, lambda m: {"messages": m}),
    "conversations": (lambda n, w: {"messages": [said(w)]}, lambda m: {"conversations": m}),
}
ODD = ([[]], {"a": 1}, 1e300)
LINKS = ("parent", "parent_message_uuid", "parentId", "parentMessageId")


def spoiled(entry):
    """An entry in many wrong forms: with a field missing or of another type, or as no object."""
    yield from (None, [[]], 1e300)
    for key in entry if isinstance(entry, dict) else ():
        yield from (entry | {key: odd} for odd in ODD)
        if key not in LINKS:  # With no parent, a message rightly begins another branch.
            yield {name: value for name, value in entry.items() if name != key}
            yield entry | {key: ""}


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("name", FORMATS)
def test_no_odd_entry_costs_another(store, name, position):
    make, wrap = FORMATS[name]
    others = [word for n, word in enumerate(WORDS) if n != position]
    users = map(str, count())
    with Memory.open(store, embedder=Counting()) as memory:
        for odd in spoiled(each(make)[position]):
            entries = each(make)
            entries[position] = odd
            Path("export.json").write_text(json.dumps(wrap(entries)))
            done = import_file(memory, user := next(users), "export.json", me="Ana")
            stored = str(list(memory.user(user).export()))
            assert all(word in stored for word in others), odd
            if WORDS[position] in str(odd) or not isinstance(odd, dict):
                assert WORDS[position] in stored or done.left_out, odd


def bring(memory, name, text, **options):
    Path(name).write_text(text)
    return import_file(memory, "ana", name, **options)


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize(
    ("name", "header", "line", "odd"),
    [
        ("a.jsonl", [], '{{"role": "user", "content": "{}"}}', '{"role": "user", "content": "cut'),
        ("a.jsonl", [], '{{"role": "user", "content": "{}"}}', "2024-03-13 09:05 - INFO: started"),
        ("a.csv", ["role,text"], "user,{}", 'user,"never closed'),
        ("a.csv", ["role,text"], 'user,"{}"', 'user,"a"b'),
        ("a.csv", ["date,role,text"], "45355.5,user,{}", "soon,user,a"),
        ("a.csv", ["date,role,text"], "04.03.2024,user,{}", "31.31.2024,user,a"),
        ("a.txt", [], "13/03/24, 9:05 am - Ana: {}", "13/03/24, 9:05 jioni - Ana: a"),
        ("a.txt", [], "13/03/24, 09:05 - Ana: {}", "13/03/24, 29:05 - Ana: a"),
    ],
)
def test_a_broken_line_costs_no_other(memory, name, header, line, odd, position):
    lines = [line.format(word) for word in WORDS[:2]]
    lines.insert(position, odd)
    done = bring(memory, name, "\n".join(header + lines), me="Ana")
    assert (done.new, done.left_out) == (2, {UNREADABLE: 1})
    assert f"line {len(header) + position + 1}" in done.problems[0]


def test_many_odd_entries_are_counted_and_some_are_listed(memory):
    done = bring(memory, "a.json", json.dumps([{"role": "user"}] * 150 + [said("Last")]))
    assert (done.new, done.left_out, len(done.problems)) == (1, {UNREADABLE: 150}, MOST_PROBLEMS)


@pytest.mark.parametrize("broken", [b'[{"type": "mess', b"[\xff\xff\xff\xff]"])
def test_a_broken_file_of_an_export_costs_no_other(memory, broken):
    with zipfile.ZipFile("slack.zip", "w") as archive:
        archive.writestr("users.json", '[null, {"id": "U1"}]')
        archive.writestr("channels.json", "[7]")
        archive.writestr("ops/2023-11-13.json", broken)
        archive.writestr("ops/2023-11-14.json", json.dumps(each(slack)))
    done = import_file(memory, "ana", "slack.zip", me="Ana")
    assert (done.new, done.left_out) == (3, {UNREADABLE: 1})
    assert "2023-11-13.json" in done.problems[0]


@pytest.mark.parametrize("position", [0, 1])
def test_keepwells_own_export_goes_in_whole_or_not_at_all(memory, ana, position):
    memory.user("bo").record(map(said, WORDS))
    lines = [json.dumps(row) for row in memory.user("bo").export()]
    lines[position] = lines[position][:30]
    with pytest.raises(InvalidInputError, match=f"line {position + 1}"):
        bring(memory, "bo.jsonl", "\n".join(lines))
    assert ana.threads() == []
