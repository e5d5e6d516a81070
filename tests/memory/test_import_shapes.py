import io
import json
import zipfile
from pathlib import Path

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, messages_to_dict

from keepwell_graphs.cli import jobs
from keepwell_memory import InvalidInputError, import_file
from support import said, texts

CHAT = [HumanMessage("Tea?"), AIMessage("Yes.")]


def save(data, name="history.json"):
    Path(name).write_text(data if isinstance(data, str) else json.dumps(data), encoding="utf-8")
    return name


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data if isinstance(data, bytes) else json.dumps(data))
    return buffer.getvalue()


def turn(role, text, **fields):
    return {"author": {"role": role}, "content": {"parts": [text]}, **fields}


def chatgpt(*turns, id="c", at=1.7e9, **fields):
    nodes = {
        f"{id}{n}": {"parent": f"{id}{n - 1}", "message": {"create_time": at + n, **message}}
        for n, message in enumerate(turns)
    }
    return {"id": id, "mapping": nodes, **fields}


def claude(*blocks, **fields):
    message = {"uuid": "m", "sender": "human", "content": blocks, "created_at": "2024-01-05"}
    return {"uuid": "c", "chat_messages": [message], **fields}


def everything(user):
    return [message for thread in user.threads() for message in user.transcript(thread)]


@pytest.mark.parametrize(
    "data",
    [
        messages_to_dict(CHAT),
        [chatgpt(turn("User", "Tea?"), turn("assistant ", "Yes."))],
        [message.model_dump() for message in CHAT],
        [dumpd(message) for message in CHAT],
        [{"conversations": [{"from": "human", "value": "Tea?"}, {"from": "gpt", "value": "Yes."}]}],
        {"conversations": [{"messages": [said("Tea?"), said("Yes.", "assistant")]}]},
        [said([{"text": "Tea?"}]), said([{"type": "text", "text": {"value": "Yes."}}], "ai")],
        [
            {"type": "summary", "summary": "Drinks"},
            {"type": "user", "uuid": "a", "sessionId": "s", "message": said("Tea?")},
            {"uuid": "b", "sessionId": "s", "message": said("Yes.", "assistant")},
        ],
        json.dumps([said("Tea?")]) + "\n" + json.dumps(said("Yes.", "assistant")),
    ],
)
def test_the_shapes_that_apps_write(memory, ana, data):
    assert [import_file(memory, "ana", save(data)).new for _ in range(2)] == [2, 0]
    assert [(m.role, m.text) for m in everything(ana)] == [("user", "Tea?"), ("assistant", "Yes.")]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_as_a_spreadsheet_saves_it(memory, ana, delimiter):
    text = '\ufeffChats\r\n\r\nRole|Text|Date|Time\r\nUser|"a, ""b""\nc"|5 Jan 2024|9:30\r\n|||\r\n'
    table = f"{text}user|too|many|cells|here".replace("|", delimiter)
    [problem] = import_file(memory, "ana", save(table, "chats.csv")).problems
    assert problem.startswith("chats.csv, line 7: It has more cells")
    assert [(m.text, f"{m.at:%F %R}") for m in everything(ana)] == [
        ('a, "b"\nc', "2024-01-05 09:30")
    ]


@pytest.mark.parametrize("data", [[{"a": 1}] * 100, [{"type": "Feature"}], "Me: hello"])
def test_an_unknown_shape_is_told_what_is_read(memory, data):
    with pytest.raises(InvalidInputError, match=r"ChatGPT.*ShareGPT.*CSV"):
        import_file(memory, "ana", save(data))


@pytest.mark.parametrize(
    "time", ["2024-01-25T09:00Z", "25/01/2024 9:00 UTC", "Jan 25 2024 11:00 GMT+0200", 1706173200e6]
)
def test_a_time_that_is_clear_is_read(memory, ana, time):
    assert import_file(memory, "ana", save([said("a", createdAt=time)])).undated == 0
    assert everything(ana)[0].at.timestamp() == 1706173200


@pytest.mark.parametrize("time", ["01/02/2024", "24/01/25", "May 5", "soon", "5 May 2024 9:00 CST"])
def test_a_time_that_is_unclear_is_named(memory, time):
    done = import_file(memory, "ana", save([said("a"), said("b", at=time)]))
    assert done.new == 1
    assert repr(time) in done.problems[0]


def test_the_command_counts_what_is_left_out_or_undated(memory, ana, capsys):
    private = chatgpt(turn("user", "secret"), is_do_not_remember=True)
    data = [said("a", at="2024-01-05"), said("b"), said([{"type": "image"}]), private]
    assert jobs.import_files(memory, "ana", [Path(save(data))])
    assert [(m.text, m.at.year) for m in everything(ana)] == [("a", 2024), ("b", 2024)]
    printed = capsys.readouterr().err
    assert "not to be remembered: 1." in printed
    assert "no text: 1." in printed
    assert "no date in the file: 1." in printed


@pytest.mark.parametrize(
    "text",
    [
        "\ue203See Oslo.\ue204\ue200cite\ue202turn0search1\ue201",
        "See Oslo. :contentReference[oaicite:0]{index=0}",
        'See \ue200entity\ue202["city","\\u004fslo",0]\ue201.\ue200memcite\ue201',
        "See \ue200url\ue202Oslo\ue202https://example.com\ue201.\ue200cite\ue202tur",
    ],
)
def test_markers_leave_only_the_words(memory, ana, text):
    assert import_file(memory, "ana", save([chatgpt(turn("assistant", text))])).new == 1
    assert texts(everything(ana)) == ["See Oslo."]


def test_a_message_that_is_stored_with_markers_is_not_doubled(memory, ana):
    ana.record([said("\ue203Oslo\ue204", id="c0")], thread="c")
    assert import_file(memory, "ana", save([chatgpt(turn("user", "\ue203Oslo\ue204"))])).new == 0


def test_a_zip_in_a_zip_is_read_but_not_an_upload(memory, ana):
    inner = {"conversations-000.json": [chatgpt(turn("user", "Tea?"))], "file-1.zip": b"junk"}
    Path("export.zip").write_bytes(zipped({"Activity/part-1.zip": zipped(inner)}))
    import_file(memory, "ana", "export.zip")
    assert texts(everything(ana)) == ["Tea?"]


def test_claudes_folder_of_zips(memory, ana):
    notes = {
        "conversations_memory": "**Work**\n\nAna is a vet.\nShe likes it.\n\n*Lately*\n\nAna rows.",
        "project_memories": {"p": "The shed is oak."},
        "memory_files": [
            {"content": "---\nname: a\n---\n# Pets\n- [stated] Has a cat\n- Has bees"}
        ],
    }
    chats = [claude({"type": "voice_note", "text": "Tea?"}, name="Drinks")]
    Path("conversations-000.zip").write_bytes(zipped({"conversations.json": chats}))
    Path("memories-000.zip").write_bytes(zipped({"memories/u.json": notes}))
    with pytest.raises(InvalidInputError, match="Download its zips"):
        import_file(memory, "ana", save({}, "manifest-0123abcd-1.json"))
    assert [import_file(memory, "ana", ".").new for _ in range(2)] == [6, 0]
    assert texts(everything(ana)) == ["Tea?"]
    assert [chat.title for chat in ana.conversations()] == ["Drinks"]
    assert set(texts(ana.facts())) == {
        "Ana is a vet. She likes it.",
        "Ana rows.",
        "The shed is oak.",
        "Has a cat",
        "Has bees",
    }


def test_a_title_does_not_return_after_a_forget(memory, ana):
    file = save([chatgpt(turn("user", "Hello"), turn("user", "I have gout"), title="Gout diet")])
    import_file(memory, "ana", file)
    assert ana.conversations()[0].title == "Gout diet"
    ana.forget("c1")
    import_file(memory, "ana", file)
    assert ana.conversations()[0].title != "Gout diet"


def test_chatgpts_memories_are_its_last_list_and_later_writes(memory, ana):
    def bio(text):
        return turn("assistant", text, recipient="bio")

    listed = "1. [2023-01-05]. Keeps bees.\n\n2. [2023-02-01]. Lives in Oslo."
    shown = turn("assistant", "", content={"model_set_context": listed})
    later = chatgpt(shown, bio("Forget that the user lives in Oslo."), bio("Rows."), id="d")
    done = import_file(memory, "ana", save([later, chatgpt(bio("Smokes."), at=1.6e9)]))
    assert {(f.text, str(f.since.date())) for f in ana.facts()} == {
        ("Keeps bees.", "2023-01-05"),
        ("Rows.", "2023-11-14"),
    }
    assert done.left_out["saved memories that were deleted or replaced"] == 2


@pytest.mark.parametrize("how", ["fact", "message", "own fact"])
def test_a_forgotten_memory_stays_forgotten(memory, ana, how):
    if how == "own fact":
        ana.remember("Has gout.")
    saved = turn("assistant", "Has gout.", recipient="bio")
    file = save([chatgpt(turn("user", "I have gout"), saved)])
    import_file(memory, "ana", file)
    [fact] = ana.facts()
    ana.forget("c0" if how == "message" else fact.id)
    assert import_file(memory, "ana", file).new == 0
    assert ana.facts() == []
