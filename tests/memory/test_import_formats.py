"""The exports of other assistants, memory stores and messengers."""

import json
import zipfile
from datetime import UTC, datetime

import pytest

from keepwell_memory import InvalidInputError, WhichPersonError, import_file
from support import extracted, said, texts, upkeep


@pytest.fixture
def bring(memory, tmp_path):
    def bring(content, name="export.json", **options):
        file = tmp_path / name
        if isinstance(content, dict) and name.endswith(".zip"):
            with zipfile.ZipFile(file, "w") as archive:
                for path, inner in content.items():
                    archive.writestr(path, inner if isinstance(inner, str) else json.dumps(inner))
        else:
            file.write_text(content if isinstance(content, str) else json.dumps(content))
        return import_file(memory, "ana", file, **options)

    return bring


def transcript(user):
    said = [message for thread in user.threads() for message in user.transcript(thread)]
    return [(m.role, m.name, m.text) if m.name else (m.role, m.text) for m in said]


def test_open_webui_gives_the_kept_branch_without_reasoning(bring, ana):
    thinking = '<details type="reasoning" done="true">\n> Hmm\n</details>\nNoted.'
    said = {
        "a": {"parentId": None, "role": "user", "content": "I can't eat nuts", "timestamp": 17e8},
        "b": {"parentId": None, "role": "user", "content": "I can't eat soy", "timestamp": 17e8},
        "c": {"parentId": "a", "role": "assistant", "content": thinking, "timestamp": 17e8 + 5},
    }
    chat = {"title": "Food", "history": {"currentId": "c", "messages": said}, "messages": []}
    done = bring([{"id": "t1", "user_id": "u1", "chat": chat}])
    assert transcript(ana) == [("user", "I can't eat nuts"), ("assistant", "Noted.")]
    assert (ana.conversations()[0].title, sum(done.left_out.values())) == ("Food", 1)


@pytest.mark.parametrize("as_a_tree", [False, True])
def test_librechat_gives_the_latest_branch(bring, ana, as_a_tree):
    def said(id, parent, minute, **more):
        at = f"2024-03-01T10:0{minute}:00.000Z"
        who = {"isCreatedByUser": "text" in more, "sender": "User" if "text" in more else "GPT-4o"}
        return {"messageId": id, "parentMessageId": parent, "createdAt": at, **who, **more}

    old, new = said("a", "0", 1, text="Allergic to nuts"), said("b", "0", 2, text="Allergic to soy")
    parts = [{"type": "think", "think": "Hmm"}, {"type": "text", "text": "Noted."}]
    reply = said("c", "b", 3, content=parts)
    tree = {"messagesTree": [new | {"children": [reply]}, old]}
    bring({"conversationId": "t1", **(tree if as_a_tree else {"messages": [new, reply, old]})})
    assert transcript(ana) == [("user", "Allergic to soy"), ("assistant", "Noted.")]


def test_geminis_activity_comes_from_a_takeout_zip(bring, ana):
    def entry(title, minute, **more):
        return {"header": "Gemini Apps", "title": title, "time": f"2025-05-01T14:0{minute}Z"} | more

    activity = [
        entry("Prompted And in May?", 5),
        entry("Gave feedback: Good", 3),
        entry("Prompted When do figs ripen?", 1, safeHtmlItem=[{"html": "<p>In <b>August</b>"}]),
    ]
    done = bring({"Takeout/My Activity/Gemini Apps/MyActivity.json": activity}, "takeout.zip")
    wanted = [("user", "When do figs ripen?"), ("assistant", "In August"), ("user", "And in May?")]
    assert (transcript(ana), sum(done.left_out.values())) == (wanted, 1)


def test_mem0s_memories_are_one_users(bring, ana):
    results = [
        {"id": "1", "memory": "Keeps bees", "user_id": "ana", "created_at": "2024-07-20T01:00:00Z"},
        {"id": "2", "memory": "Has lupus", "user_id": "bo"},
    ]
    with pytest.raises(WhichPersonError, match="'ana', 'bo'"):
        bring({"results": results})
    assert bring({"results": results}, me="ana").facts == 1
    assert [(f.text, f.since.year, f.tags) for f in ana.facts()] == [
        ("Keeps bees", 2024, ("mem0",))
    ]


@pytest.mark.parametrize("as_lines", [True, False])
def test_the_mcp_servers_graph_comes_in_once(bring, ana, as_lines):
    entity = {"type": "entity", "name": "Ed_Ng", "entityType": "person", "observations": ["Sails"]}
    edge = {"type": "relation", "from": "Ed_Ng", "to": "Acme", "relationType": "works_at"}
    lines = f"{json.dumps(entity)}\n{json.dumps(edge)}"
    graph = lines if as_lines else {"entities": [entity], "relations": [edge]}
    assert bring(graph).new == 2
    assert texts(ana.facts()) == ["Ed Ng: Sails"]
    [stored] = ana.relations()
    assert (stored.subject, stored.relation, stored.object) == ("Ed Ng", "WORKS_AT", "Acme")
    ana.forget(stored.id)
    assert (bring(graph).new, ana.relations()) == (0, [])


CHAT = [("participant", "Ed Ng", "I'm vegan: no eggs\nor honey"), ("user", "Ana", "I keep bees")]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("13/03/2024, 09:05 - ", "13/03/2024, 14:05 - "),
        ("3/13/24, 9:05\u202fAM - ", "3/13/24, 2:05\u202fPM - "),
        ("[13.03.24, 09:05:00] ", "\u200e[13.03.24, 14:05:00] "),
        ("13/3/24, 9:05 a. m. - ", "13/3/24, 2:05 p. m. - "),
        ("[2024/3/13 上午9:05:00] ", "[2024/3/13 下午2:05:00] "),
        ("2024. 3. 13. 오전 9:05 - ", "2024. 3. 13. 오후 2:05 - "),
        ("13.03.24, 9:05 morgens - ", "13.03.24, 2:05 nachm. - "),
        ("13.03.2024,\xa009:05 – ", "13.03.2024,\xa014:05 – "),
        ("13/03/2024 à 09:05 - ", "13/03/2024 à 14:05 - "),
    ],
)
def test_whatsapp_as_phones_write_it(bring, ana, first, second):
    lines = [
        f"{first}Messages and calls are end-to-end encrypted.",
        f"{first}Ed Ng: I'm vegan: no eggs\nor honey",
        f"{first}Ed Ng: \u200eimage omitted",
        f"{second}Ana: <Media omitted>",
        f"{second}Ana: I keep bees <This message was edited>",
    ]
    export = {"_chat.txt": "\r\n".join(lines)}
    with pytest.raises(WhichPersonError) as asked:
        bring(export, "WhatsApp Chat - Ed Ng.zip")
    assert (asked.value.people, ana.threads()) == (["Ed Ng", "Ana"], [])
    done = bring(export, "WhatsApp Chat - Ed Ng.zip", me="ana")
    assert (transcript(ana), sum(done.left_out.values())) == (CHAT, 3)
    [chat] = ana.conversations()
    assert (chat.title, f"{chat.first:%m-%d %H}", chat.last.hour) == ("Ed Ng", "03-13 09", 14)
    assert bring("\n".join(lines), "ed.txt", me="Ana").new == 0


def test_days_that_could_be_months_are_asked_about(bring, ana):
    with pytest.raises(InvalidInputError, match="--day-first"):
        bring("04/03/2024, 09:05 - Ana: Hi", "chat.txt", me="Ana")
    bring("04/03/2024, 09:05 - Ana: Hi", "chat.txt", me="Ana", day_first=False)
    assert ana.conversations()[0].first.month == 4


def test_a_nickname_and_a_mark_of_direction_lose_nothing(bring, ana):
    lines = ['Ed changed the name to "Trip: Rome"', 'Ed "Bear" Ng: שלום \u200eRoom 4', "Ana: Hi"]
    bring("".join(f"14/03/2024, 09:05 - {line}\n" for line in lines), "chat.txt", me="Ana")
    assert transcript(ana) == [
        ("participant", 'Ed "Bear" Ng', "שלום Room 4"),
        ("user", "Ana", "Hi"),
    ]


def test_an_unknown_time_of_day_is_refused(bring):
    with pytest.raises(InvalidInputError, match="24-hour clock"):
        bring("14/03/2024, 9:05 jioni - Ana: Hi", "chat.txt", me="Ana")


def test_slack_has_names_for_ids(bring, ana):
    def said(user, text, second, **more):
        return {"type": "message", "user": user, "text": text, "ts": f"170000000{second}.1", **more}

    users = [
        {"id": "U1", "name": "ana", "profile": {"real_name": "Ana"}},
        {"id": "U2", "name": "ed", "profile": {"real_name": "Ed Ng"}},
    ]
    day = [
        said("U2", "<@U2> has joined", 1, subtype="channel_join"),
        said("U2", "<@U1> see <https://x.test|the plan> &amp; reply", 2),
        said("U1", "Done", 3),
    ]
    bring({"users.json": users, "channels.json": [], "ops/2023-11-14.json": day}, "s.zip", me="Ana")
    asked = ("participant", "Ed Ng", "@Ana see the plan (https://x.test) & reply")
    assert transcript(ana) == [asked, ("user", "Ana", "Done")]
    assert ana.conversations()[0].title == "#ops"


def telegram(*messages):
    said = (
        {"id": n, "type": "message", "date": f"2024-03-13T09:0{n}:00", "from": name, **more}
        | {"from_id": more.get("from_id", name), "text": text}
        for n, (name, text, more) in enumerate(messages)
    )
    return {"name": "Ed", "type": "personal_chat", "id": 7, "messages": list(said)}


@pytest.mark.parametrize("whole_account", [False, True])
def test_telegram_keeps_forwards_and_namesakes_apart(bring, ana, whole_account):
    chat = telegram(
        ("Ana", ["I keep ", {"type": "bold", "text": "bees"}], {"from_id": "user1"}),
        ("Ana", "I'm pregnant", {"from_id": "user1", "forwarded_from": "Zoe"}),
        ("Ana", "I smoke", {"from_id": "user2"}),
    )
    account = {"personal_information": {"user_id": 1}, "chats": {"list": [chat]}}
    bring(account) if whole_account else bring(chat, me="Ana (user1)")
    assert transcript(ana) == [
        ("user", "Ana (user1)", "I keep bees"),
        ("participant", "Zoe, forwarded by Ana (user1)", "I'm pregnant"),
        ("participant", "Ana (user2)", "I smoke"),
    ]


def test_only_the_users_own_words_make_facts(bring, memory, ana):
    bring(telegram(("Ed", "I'm vegan", {}), ("Ana", "I live in Leeds", {})), me="Ana")
    diet = {"quote": "I'm vegan", "text": "Eats no animal products"}
    upkeep(memory, extracted(diet, {"quote": "I live in Leeds", "text": "Home is Leeds"}))
    assert [each.text for each in ana.facts(findings=True)] == ["Home is Leeds"]
    assert "Ed (participant)" in ana.context("Who is vegan?")


def test_rows_of_several_users_are_kept_apart(bring, ana):
    rows = (
        "user_id,role,content\n1,user,I sail\nbot,assistant,Nice\n2,user,I smoke\n,assistant,Stop"
    )
    with pytest.raises(WhichPersonError):
        bring(rows, "rows.csv")
    assert ana.threads() == []
    assert sum(bring(rows, "rows.csv", me="1").left_out.values()) == 2
    assert transcript(ana) == [("user", "I sail"), ("assistant", "Nice")]


def test_a_coding_log_gives_only_what_was_typed(bring, ana):
    def line(text, **flags):
        message = {"role": "user", "content": text}
        return json.dumps({"type": "user", "isSidechain": False, "message": message, **flags})

    lines = [
        line("Caveat: DO NOT respond to these messages", isMeta=True),
        line("Search the repo for uses of tabs", isSidechain=True),
        line("<local-command-stdout>Set model</local-command-stdout>"),
        line("<system-reminder>Always be brief</system-reminder>\nRename the module"),
    ]
    assert sum(bring("\n".join(lines), "log.jsonl").left_out.values()) == 3
    assert transcript(ana) == [("user", "Rename the module")]


@pytest.mark.parametrize(
    "cells",
    [
        ["04.03.2024 12:00"],
        ["04/03/2024 12:00", "25/03/2024"],
        ["3/4/24 12:00", "3/25/24 9:30"],
        ["45355.5", "45356"],
        ["45355,5"],
    ],
)
def test_a_column_of_dates_that_leaves_no_doubt(bring, ana, cells):
    done = bring("date;role;text\n" + "".join(f"{c};user;At {c}\n" for c in cells), "a.csv")
    assert (done.new, f"{ana.conversations()[0].first:%F %H}") == (len(cells), "2024-03-04 12")


@pytest.mark.parametrize("form", ["a.csv", "a.json"])
@pytest.mark.parametrize(
    ("times", "day_first"),
    [
        (["04.03.2024 09:30"], None),
        (["04.03.2024 09:30"], True),
        (["04/03/2024 09:30"], True),
        (["03/04/24 9:30 AM"], False),
        (["04/03/2024 09:30", "25/03/2024"], None),
        (["04/03/2024 09:30", "03/25/2024"], True),
        (["04/03/2024 09:30", "25/03/2024", "26/03/2024", "03/27/2024"], None),
    ],
)
def test_json_and_csv_have_one_rule_for_times(bring, ana, form, times, day_first):
    rows = [{"date": time, "role": "user", "text": f"At {time}"} for time in times]
    table = "\n".join(map(",".join, [rows[0], *(row.values() for row in rows)]))
    done = bring(table if form == "a.csv" else rows, form, day_first=day_first)
    assert (done.new, f"{ana.conversations()[0].first:%F %R}") == (len(times), "2024-03-04 09:30")


@pytest.mark.parametrize(
    "times", [["04/03/2024"], ["24/01/25", "24/02/26"], ["04/03/2024", "25/03/2024", "03/25/2024"]]
)
def test_a_day_in_doubt_is_never_guessed(bring, times):
    rows = "".join(f"{time},user,At {time}\n" for time in ["2024-01-01", *times])
    done = bring(f"date,role,text\n{rows}", "a.csv")
    assert times[0] in done.problems[0]
    assert "--day-first" in done.problems[0]


def test_open_webui_has_a_replys_words_in_its_output(bring, ana):
    def item(kind, text):
        return {"type": kind, "content": [{"type": "output_text", "text": text}]}

    output = [item("reasoning", "Hmm"), item("message", "Wait."), None, item("message", "Noted.")]
    said = {
        "a": {"parentId": None, "role": "user", "content": "No nuts"},
        "b": {"parentId": "a", "role": "assistant", "content": "", "output": output},
    }
    bring([{"id": "t1", "chat": {"history": {"currentId": "b", "messages": said}}}])
    assert transcript(ana) == [("user", "No nuts"), ("assistant", "Wait.\nNoted.")]


def test_librechats_errors_are_no_replies(bring, ana):
    asked = {"messageId": "a", "isCreatedByUser": True, "text": "Tea?"}
    failed = {"messageId": "b", "parentMessageId": "a", "isCreatedByUser": False, "error": True}
    messages = [asked | {"children": [failed | {"text": "Invalid key"}]}]
    done = bring({"conversationId": "t1", "recursive": True, "messages": messages})
    assert (transcript(ana), sum(done.left_out.values())) == ([("user", "Tea?")], 1)


def prompted(text, *replies, chat=None):
    entry = {"header": "Gemini Apps", "title": f"Prompted {text}", "time": "2025-05-01T14:00Z"}
    details = [{"name": "From a Gem"}, {"url": f"https://gemini.google.com/{chat}"}]
    return entry | {"safeHtmlItem": [{"html": each} for each in replies], "details": details}


@pytest.mark.parametrize("name", ["MyActivity.json", "MeineAktivitäten.json"])
def test_gemini_gives_only_its_activity_by_chat(bring, ana, name):
    files = {
        name: [
            prompted("Figs?", "August", "Autumn", chat="app/a1"),
            prompted("Tea?", chat="gem/g/b2"),
        ],
        "notes-1f.json": [{"role": "user", "content": "I smoke"}],
        "conversations.json": [{"role": "user", "content": "I drink"}],
        "broken-2e.json": "{",
    }
    done = bring({f"Takeout/Activity/Gemini Apps/{k}": v for k, v in files.items()}, "takeout.zip")
    assert {thread: texts(ana.transcript(thread)) for thread in ana.threads()} == {
        "Gemini a1": ["Figs?", "August", "Autumn"],
        "Gemini b2": ["Tea?"],
    }
    assert done.problems == []


def test_a_gemini_prompt_that_came_in_under_its_day_stays_there(bring, ana):
    bring([prompted("I have gout"), prompted("Tea?")])
    ana.forget(ana.recall("gout")[0].id)
    assert bring([prompted("I have gout", chat="app/a"), prompted("Tea?", chat="app/b")]).new == 0


def test_mem0s_memories_expire_after_their_last_day(bring, ana):
    results = [
        {"memory": "Has a cold", "expiration_date": "2024-02-01"},
        {"memory": "Rents a flat", "expiration_date": "2999-01-31"},
        {"memory": "Keeps bees", "expiration_date": "never"},
    ]
    assert bring({"results": results}).left_out == {"saved memories that have expired": 1}
    assert {fact.text: fact.expires for fact in ana.facts()} == {
        "Rents a flat": datetime(2999, 2, 1, tzinfo=UTC),
        "Keeps bees": None,
    }


def test_mem0s_other_spellings_and_its_whole_messages(bring, ana):
    results = [
        {"memory": "I keep bees", "userId": "ana", "role": "user", "createdAt": "2024-07-20"},
        {"memory": "I am an assistant", "userId": "ana", "role": "assistant"},
        {"memory": "Has lupus", "userId": "bo"},
    ]
    assert bring({"results": results}, me="ana").problems == []
    assert [(fact.text, fact.since.year) for fact in ana.facts()] == [("I keep bees", 2024)]


@pytest.mark.parametrize("day_first", [None, True])
@pytest.mark.parametrize(
    "pasted",
    [
        "03/25/2024, 10:00 - Bo: I smoke",
        "3/4/24, 10:00 AM - Bo: I smoke",
        "[04/03/2024, 10:00:00] Bo: I smoke",
        "2024-03-04 10:00 - Bo: I smoke",
        "31/31/2024, 10:00 - Bo: I smoke",
    ],
)
def test_a_line_that_was_pasted_into_whatsapp_stays_in_its_message(bring, ana, pasted, day_first):
    chat = f"13/03/2024, 09:05 - Ed: Look\n{pasted}\n13/03/2024, 09:06 - Ana: Oh"
    bring(chat, "chat.txt", me="Ana", day_first=day_first)
    assert transcript(ana) == [("participant", "Ed", f"Look\n{pasted}"), ("user", "Ana", "Oh")]


def test_a_chat_in_the_other_order_is_not_taken_for_pasted_lines(bring):
    chat = "".join(f"03/{day}/2024, 09:05 - Ana: Hi\n" for day in (12, 13, 14))
    with pytest.raises(InvalidInputError, match="don't have the day first"):
        bring(chat, "chat.txt", me="Ana", day_first=True)


@pytest.mark.parametrize(
    "later",
    ["\ufeff14/03/2024, 09:{:02} - ", "[3/14/24, 9:{:02}:00 AM] ", "14/03/24 09:{:02}:00: "],
)
def test_whatsapp_exports_that_were_joined(bring, ana, later):
    lines = ["", "13/03/2024, 09:05 - Ana: Hi", *(f"{later.format(n)}Ed: {n}" for n in range(30))]
    bring("\n".join(lines), "chat.txt", me="Ana")
    of_ed = [("participant", "Ed", str(n)) for n in range(30)]
    assert transcript(ana) == [("user", "Ana", "Hi"), *of_ed]


def test_a_byte_order_mark_begins_another_phones_export(bring, ana):
    bring("13/03/2024, 09:05 - Ana: Hi\n\ufeff[3/14/24, 9:05:00 AM] Ed: I smoke", "a.txt", me="Ana")
    assert transcript(ana) == [("user", "Ana", "Hi"), ("participant", "Ed", "I smoke")]


def test_whatsapps_text_is_found_under_any_name(bring, ana):
    files = {"Conversa com Ed.txt": "13/03/2024, 09:05 - Ana: Olá", "lista.txt": "Leite"}
    assert bring(files, "ed.zip", me="Ana").problems == []
    assert transcript(ana) == [("user", "Ana", "Olá")]


def posted(text, second=1, **more):
    return {"type": "message", "text": text, "ts": f"170000000{second}.1", **more}


def test_the_slack_export_of_an_organisation(bring, ana):
    text = "<#C1> <#G1|> <!subteam^S1|@oncall> by <!date^1700000000^{date}|14 Nov>"
    files = {
        "org_users.json": [{"id": "U1", "name": "ana", "profile": {"real_name": "Ana"}}],
        "dms.json": [{"id": "D1"}],
        "D1/2023-11-14.json": [posted("Hi", user="U1")],
        "teams/acme/channels.json": [{"id": "C1", "name": "ops"}],
        "teams/acme/groups.json": [{"id": "G1", "name": "leads"}],
        "teams/acme/ops/2023-11-14.json": [posted(text, user="U1")],
    }
    bring(files, "org.zip", me="Ana")
    wanted = {("user", "Ana", "Hi"), ("user", "Ana", "#ops #leads @oncall by 14 Nov")}
    assert set(transcript(ana)) == wanted


def test_a_slack_bots_words_are_read_and_a_persons_previews_are_not(bring, ana):
    alert = {"title": "Disk", "text": "90% full", "fields": [{"title": "Host", "value": "db1"}]}
    blocks = [
        {"type": "section", "text": {"type": "mrkdwn", "text": "Deployed"}},
        {"type": "actions", "elements": [{"type": "button", "text": {"text": "Undo"}}]},
    ]
    day = [
        posted("", 1, bot_id="B1", username="Alerts", attachments=[alert, {"fallback": "A chart"}]),
        posted("", 2, bot_id="B2", bot_profile={"name": "CI"}, blocks=blocks),
        posted("Look", 3, user="Ana", attachments=[{"text": "I am pregnant"}]),
    ]
    bring({"users.json": [], "channels.json": [], "ops/2023-11-14.json": day}, "s.zip", me="Ana")
    assert transcript(ana) == [
        ("participant", "Alerts", "Disk\n90% full\nHost\ndb1\nA chart"),
        ("participant", "CI", "Deployed"),
        ("user", "Ana", "Look"),
    ]


def test_a_slack_message_that_came_in_with_a_channels_id_is_not_doubled(bring, ana):
    ana.record([said("See #C1", id="Slack ops 1700000001.1")], thread="Slack ops")
    day = [posted("See <#C1>", user="Ana")]
    files = {"users.json": [], "channels.json": [{"id": "C1", "name": "ops"}]}
    assert bring(files | {"ops/2023-11-14.json": day}, "s.zip", me="Ana").new == 0


@pytest.mark.parametrize("from_id", ["user1", 1, 2**32 + 1])
def test_telegrams_owner_is_known_by_any_form_of_their_id(bring, ana, from_id):
    chat = telegram(("Ana", "Hi", {"from_id": from_id}), ("Ed", "Hello", {"from_id": 2}))
    bring({"personal_information": {"user_id": 1}, "chats": {"list": [chat]}})
    assert transcript(ana) == [("user", "Ana", "Hi"), ("participant", "Ed", "Hello")]


def test_telegrams_rich_and_unsupported_messages(bring, ana):
    def words(text):
        return {"type": "plain", "text": text}

    link = {"type": "text_link", "href": "https://x.test", "text": words("this")}
    blocks = [
        {"type": "heading", "level": 2, "text": words("Trip")},
        {"type": "paragraph", "text": {"type": "concat", "text": [words("See "), link]}},
        {
            "type": "list",
            "items": [{"task_state": "checked", "content": "text", "text": words("Pack")}],
        },
        {"type": "table", "rows": [{"cells": [{"text": words("Ferry")}, {"text": words("9")}]}]},
    ]
    chat = telegram(("Ana", None, {"rich_message": {"blocks": blocks}}))
    del chat["messages"][0]["text"]
    chat["messages"].insert(0, {"id": 9, "type": "unsupported"})
    assert sum(bring(chat, me="Ana").left_out.values()) == 1
    assert transcript(ana) == [
        ("user", "Ana", "Trip\nSee this (https://x.test)\n[x] Pack\nFerry | 9")
    ]
