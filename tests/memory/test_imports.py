import json
import threading
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from keepwell_memory import imports
from keepwell_memory.imports import files, import_file
from keepwell_memory.process import background
from support import said, texts


def node(parent, role, *parts, at=None, **fields):
    content = {"content_type": "text", "parts": list(parts)}
    message = {"author": {"role": role}, "content": content, "create_time": at, **fields}
    return {"parent": parent, "message": message}


MARKED_UP = (
    '\ue200entity\ue202["place","Ginkaku-ji","a temple"]\ue201.\ue200cite\ue202t0\ue201 【1†x】'
)
CHATGPT = {
    "conversation_id": "c1",
    "create_time": 1683540000.5,
    "current_node": "kept",
    "mapping": {
        "root": {"parent": None, "message": None},
        "system": node("root", "system", ""),
        "profile": node(
            "system", "user", "x", metadata={"is_visually_hidden_from_conversation": True}
        ),
        "asked": node("profile", "user", {"asset_pointer": "file://1"}, "Which temple?"),
        "call": node("asked", "assistant", "search('temples')", recipient="web"),
        "result": node("call", "tool", "pages"),
        "kept": node("result", "assistant", MARKED_UP, at=1683626400),
        "dropped": node("asked", "assistant", "Another answer", at=1683626500),
    },
}
CLAUDE = {
    "uuid": "c1",
    "chat_messages": [
        {
            "uuid": "a",
            "sender": "human",
            "text": "Which temple?",
            "content": [],
            "created_at": "2023-05-08T10:00:00.000000Z",
        },
        {
            "uuid": "b",
            "sender": "assistant",
            "text": "Hmm. Ginkaku-ji.",
            "content": [
                {"type": "thinking", "thinking": "Hmm."},
                {"type": "text", "text": "Ginkaku-ji."},
            ],
            "created_at": "2023-05-09T10:00:00Z",
        },
    ],
}
PLAIN = [
    {"role": "User", "content": "Which temple?", "timestamp": 1683540000000, "thread_id": "c1"},
    {"role": "assistant", "content": None, "tool_calls": [{}], "thread": "c1"},
    said("Ginkaku-ji.", "assistant", thread="c1", at="2023-05-09 10:00"),
]


def save(data, form):
    if form == "zip":
        with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("export/conversations-000.json", json.dumps(data))
            archive.writestr("export/users.json", "[1]")
        return "export.zip"
    text = (
        json.dumps(data, indent=1)
        if "lines" not in form
        else "\r\n\r\n".join(map(json.dumps, data))
    )
    Path("conversations.json").write_text(text, encoding=form.partition(" ")[2] or "utf-8")
    return "." if form == "folder" else "conversations.json"


@pytest.mark.parametrize("data", [[CHATGPT], [CLAUDE], PLAIN, [{"messages": PLAIN}]])
@pytest.mark.parametrize("form", ["zip", "folder", "json utf-8-sig", "json utf-16", "lines utf-16"])
def test_a_history_keeps_its_dates_and_threads_and_comes_in_once(memory, ana, data, form):
    assert [import_file(memory, "ana", save(data, form)).new for _ in range(2)] == [2, 0]
    assert [(m.role, m.text, str(m.at.date())) for m in ana.transcript("c1")] == [
        ("user", "Which temple?", "2023-05-08"),
        ("assistant", "Ginkaku-ji.", "2023-05-09"),
    ]


def test_repeats_and_reused_ids_all_come_in(memory, ana):
    chats = [
        {"id": name, "messages": [said(name, id=1), said("ok", id=2), said("ok"), said("ok")]}
        for name in "ab"
    ]
    assert [import_file(memory, "ana", save(chats, "lines")).new for _ in range(2)] == [8, 0]
    assert texts(ana.transcript("b")) == ["b", "ok", "ok", "ok"]


def test_an_import_goes_on_after_an_interruption(memory, ana, monkeypatch):
    monkeypatch.setattr(imports, "BATCH", 2)
    history = [said(f"note {n % 2}") for n in range(7)]
    Path("cut.json").write_text(json.dumps(history[:6])[:-9])
    with pytest.raises(ValueError, match="record 6"):
        import_file(memory, "ana", "cut.json")
    assert import_file(memory, "ana", save(history, "json")).new == 3
    assert texts(ana.transcript(*ana.threads())) == [message["content"] for message in history]


def test_a_bad_message_is_named_and_comes_in_alone_once_mended(memory):
    history = [said("ok"), said("b"), said("ok")]
    done = import_file(memory, "ana", save([history[0], {"role": "user"}, history[2]], "lines"))
    assert done.problems == ["conversations.json, record 2 (line 3): It lacks 'content'."]
    assert done.new == 2
    assert import_file(memory, "ana", save(history, "json")).new == 1


@pytest.mark.parametrize("data", [[{"role": "user"}], [1, 2], [{"name": "x"}] * 200])
def test_a_file_of_something_else_is_refused(memory, data):
    with pytest.raises(ValueError, match=r"record 1 .* The import stopped"):
        import_file(memory, "ana", save(data, "json"))


@pytest.mark.parametrize("as_a_conversation", [False, True])
def test_a_bad_first_message_costs_only_itself_also_once_mended(memory, ana, as_a_conversation):
    def bring(first):
        messages = [first, said("I have gout"), said("I like tea")]
        data = [{"messages": messages}] if as_a_conversation else messages
        return import_file(memory, "ana", save(data, "json"))

    done = bring({"role": "user"})
    assert (done.new, len(done.problems)) == (2, 1)
    ana.forget(ana.recall("gout")[0].id)
    assert [bring(said("Hello")).new for _ in range(2)] == [1, 0]
    assert sorted(texts(ana.recall("gout"))) == ["Hello", "I like tea"]


@pytest.mark.parametrize("id", [None, "a"])
def test_a_longer_or_renamed_file_neither_doubles_nor_brings_back(memory, ana, id):
    rules, other = said("Be brief", "system"), {"messages": [said("Other")]}
    chat = {"id": id, "messages": [rules, said("I have gout"), said("I like tea")]}
    import_file(memory, "ana", save([chat, other], "json"))
    ana.forget(ana.recall("gout")[0].id)
    chat["messages"].append(said("More"))
    newest = {"messages": [rules, said("Newest")]}
    renamed = Path(save([newest, chat, other], "json")).rename("chat (1).json")
    assert import_file(memory, "ana", renamed).new == 3
    assert len(ana.threads()) == 3
    assert "I have gout" not in texts(ana.recall("gout"))


def test_a_forgotten_id_hides_no_message_of_another_thread(memory, ana):
    january, february = said("secret", id=1, thread="jan"), said("hello", id=1, thread="feb")
    import_file(memory, "ana", save([january], "json"))
    ana.forget("1")
    import_file(memory, "ana", save([february, january], "json"))
    assert texts(ana.recall("secret")) == ["hello"]


def test_a_reply_follows_its_question_whatever_their_clocks(memory, ana):
    nodes = {"q": node(None, "user", "Q", at=1.7e9), "a": node("q", "assistant", "A", at=1.6e9)}
    data = [{"id": "c", "mapping": nodes}, said("B", thread="c", date=20240105)]
    import_file(memory, "ana", save(data, "json"))
    assert [(m.text, m.at.year) for m in ana.transcript("c")] == [
        ("Q", 2023),
        ("A", 2023),
        ("B", 2024),
    ]


@pytest.mark.parametrize(
    ("bad", "cause", "new"),
    [
        ({"mapping": 5}, "It isn't", 2),
        (None, "It isn't", 2),
        ({"uuid": "d"}, "It lacks", 2),
        ({"messages": [said("a"), {"role": "user"}]}, "message 2: It lacks", 3),
    ],
)
def test_a_bad_conversation_is_named_and_the_rest_come_in(memory, bad, cause, new):
    done = import_file(memory, "ana", save([bad, CHATGPT], "json"))
    assert done.problems[0].startswith(f"conversations.json, record 1 (line 2): {cause}")
    assert done.new == new


def test_a_file_that_is_cut_off_is_named(memory):
    Path("cut.json").write_text(json.dumps(PLAIN)[:-20])
    with pytest.raises(ValueError, match=r"cut\.json, record 3 \(line 1\): it can't be read"):
        import_file(memory, "ana", "cut.json")


def test_half_an_emoji_stops_nothing(memory, ana):
    import_file(memory, "ana", save([said("a \ud83d b"), said("c \ude00 d 🙂")], "json"))
    assert [(m.text[0], m.text[-1]) for m in ana.transcript(*ana.threads())] == [
        ("a", "b"),
        ("c", "🙂"),
    ]


@pytest.mark.parametrize("shape", ["[{}]", '{{"messages": [{}]}}'])
def test_a_large_file_is_streamed(monkeypatch, shape):
    monkeypatch.setattr(files, "LARGEST", 100_000)
    Path("big.json").write_text(shape.format(",".join([json.dumps(said("x" * 2000))] * 10_000)))
    idle = threading.Event()
    background.later(idle.set)  # Other tests' background jobs would count too.
    idle.wait()
    tracemalloc.start()
    count = sum(1 for _ in files.records(Path("big.json"), None, lambda done, total: None))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10_000
    assert peak < 2_000_000
