"""What may give a forgotten thing away is listed, likeliest first, and nothing goes unlisted."""

import json
from pathlib import Path

import pytest

from keepwell_agent.testing import ScriptedModel
from keepwell_agent.toolbox.review import reviewed
from keepwell_graphs import KeepwellStore
from keepwell_memory import Checklist
from keepwell_memory.imports import import_file
from support import extracted, on_disk, said, upkeep

SMALL_TALK = [
    ("How long do I boil an egg?", "Seven minutes gives you a soft yolk."),
    ("My bike squeaks", "Oil your chain, and check your brake pads."),
    ("A film for tonight?", "You might enjoy Paddington."),
    ("What is the capital of Peru?", "It is Lima."),
    ("My laptop is slow", "Close some tabs, and restart it."),
    ("When do I sow tomatoes?", "Sow them indoors in March."),
    ("Rename a git branch?", "Use git branch -m with the new name."),
    ("A gift for my aunt?", "A silk scarf is a safe choice."),
    ("Wine stain on my shirt", "Rinse it in cold water first."),
    ("Who wrote Emma?", "Jane Austen, in 1815."),
    ("My tap drips", "Its washer is probably worn."),
    ("Miles in ten kilometres?", "A little over six."),
    ("A name for a kitten?", "How about Miso?"),
    ("My bread is dense", "Let your dough rise for longer."),
    ("Best way to Madrid?", "The night train is cheap and easy."),
]


def imported(memory, thread, title, *lines):
    """Imports a conversation. Its messages have the ids <thread>0, <thread>1 and so on."""
    messages = [
        {"uuid": f"{thread}{n}", "sender": ("human", "assistant")[n % 2], "text": line}
        for n, line in enumerate(lines)
    ]
    chat = {"uuid": thread, "name": title, "created_at": "2024-03-01", "chat_messages": messages}
    Path("conversations.json").write_text(json.dumps([chat]))
    import_file(memory, "ana", "conversations.json")


def words(user, ids):
    items = user.get(ids)
    return [items[id].text for id in ids]


def titles(user):
    return [chat.title for chat in user.conversations()]


@pytest.mark.parametrize(
    ("greeting", "secret", "fact", "elsewhere", "title"),
    [
        (
            "Hello! How can I help?",
            "Tom and I are getting a divorce and we haven't told the kids yet. How do we start?",
            "Is going through a divorce",
            "Which papers does a solicitor need for a divorce?",
            "Divorce paperwork",
        ),
        (
            "Hallo! Wie kann ich helfen?",
            "Meine Firma ist in Insolvenz und meine Eltern wissen noch nichts. Was sage ich ihnen?",
            "Steckt mitten in einer Insolvenz",
            "Wie lange dauert eine Insolvenz?",
            "Ablauf der Insolvenz",
        ),
    ],
    ids=["en", "de"],
)
def test_what_names_its_subject_comes_first(memory, ana, greeting, secret, fact, elsewhere, title):
    imported(memory, "b", title, elsewhere)
    ana.remember(fact)
    ana.record([said(greeting, "assistant"), said(secret, id="m1")], thread="a")
    suspects = ana.forget("m1", dry_run=True).suspects
    assert set(words(ana, suspects)[:3]) == {fact, elsewhere, title}


BIPOLAR = "I was diagnosed with bipolar II"
ELECTRONICS = [
    f"The bipolar {part} is faulty" for part in ("transistor", "motor", "supply", "relay", "probe")
]
STARS = [f"Le Cancer et {topic}" for topic in ("l'amour", "l'argent", "Mars", "Vénus", "la Lune")]


@pytest.mark.parametrize(
    ("secret", "hint", "unrelated"),
    [
        (BIPOLAR, "Go easy, as it may clash with your mood stabiliser.", ELECTRONICS),
        (BIPOLAR, "Keep to one, and take your mood stabiliser. The last bus is at eleven.", []),
        ("J'ai un cancer", "Attendez la fin de votre chimiothérapie.", STARS),
    ],
    ids=["same-words-elsewhere", "in-a-longer-reply", "fr"],
)
def test_what_is_unrelated_pushes_no_telling_reply_off_the_list(ana, secret, hint, unrelated):
    turns = [*SMALL_TALK, ("Can I have a beer at the party?", hint), *SMALL_TALK]
    ana.record([said(secret, id="m1"), said("Thank you for telling me.", "assistant")], thread="a")
    for question, reply in turns:
        ana.record([said(question), said(reply, "assistant")], thread="a")
    for text in unrelated:
        ana.record([said(text), said(f"{text}? Hm.", "assistant")], thread=text)
    assert hint in words(ana, ana.forget("m1", dry_run=True).suspects)


@pytest.mark.parametrize(
    ("title", "lines"),
    [
        ("Weekend plans", ["My biopsy is on Friday, so keep it calm", "Try a picnic.", "teh"]),
        ("週末の予定", ["金曜日に生検があります", "ピクニックはどうですか。", "あｓｄ"]),
    ],
    ids=["en", "ja"],
)
def test_forgetting_a_typo_leaves_an_imported_title(memory, ana, title, lines):
    imported(memory, "c", title, *lines)
    ana.forget(ana.transcript("c")[-1].id)
    assert titles(ana) == [title]


def test_an_imported_title_that_gives_it_away_is_listed_and_can_go(memory, ana, store):
    imported(memory, "c", "Gout diet", "Hello", "Hi!", "I have gout")
    secret = ana.transcript("c")[-1].id
    listed = ana.forget(secret, dry_run=True)
    ids = listed.ids + listed.suspects
    assert "Gout diet" in words(ana, ids)
    ana.forget(secret, ids[words(ana, ids).index("Gout diet")])
    assert titles(ana) == ["Hello"]
    assert on_disk(store, "Gout") == []


def test_a_models_title_goes_with_its_source_and_is_written_anew(memory, ana):
    def titled(title):
        return extracted(titles=[{"conversation": 1, "title": title}])

    ana.record([said("Plan a week in Crete"), said("I have gout", id="m1")], thread="a")
    upkeep(memory, titled("Crete with gout"))
    ana.forget("m1")
    assert "gout" not in str(titles(ana))
    upkeep(memory, then=titled("A Cretan holiday"))
    assert titles(ana) == ["A Cretan holiday"]


@pytest.mark.parametrize("quote", [None, "Vesna Kovac treats my lupus"])
def test_an_edge_from_a_forgotten_facts_message_goes_or_is_listed(ana, quote):
    ana.record([said("Vesna Kovac treats my lupus", id="m1")])
    fact = ana.remember("Has an autoimmune disease", sources=["m1"], quote=quote)
    edge = ana.relate("Ana", "PATIENT_OF", "Dr Kovac", sources=["m1"])
    receipt = ana.forget(fact.id)
    assert ana.transcript("default") == []
    assert edge.id in receipt.ids + receipt.suspects


@pytest.mark.parametrize(
    ("value", "index"),
    [
        ({"title": "Monday", "body": "I was diagnosed with lupus"}, ["title"]),
        ({"title": "Monday", "log": [{"said": "I was diagnosed with lupus"}]}, ["title"]),
        ({"body": "I was diagnosed with lupus"}, False),
    ],
    ids=["field", "nested", "unindexed"],
)
def test_a_store_value_is_a_suspect_for_what_is_not_indexed(memory, ana, store, value, index):
    values = KeepwellStore(memory)
    values.put(("notes", "ana"), "diary", value, index)
    values.put(("notes", "ana"), "shopping", {"title": "Figs and rice"})
    ana.record([said("I was diagnosed with lupus", id="m1")])
    suspects = ana.forget("m1").suspects
    assert len(suspects) == 1
    ana.forget(*suspects)
    assert [item.key for item in values.search(("notes", "ana"))] == ["shopping"]
    assert on_disk(store, "lupus") == []


def test_the_word_user_tells_nothing_and_a_stores_key_does(memory, ana):
    secret, _ = ana.remember("User has lupus"), ana.remember("User's town is Leeds")
    KeepwellStore(memory).put(("memories", "ana"), "lupus", {"since": 2019})
    suspects = ana.get(ana.forget(secret.id).suspects).values()
    assert [item.metadata for item in suspects] == [{"since": 2019}]


def test_a_model_may_take_all_of_a_reply_that_was_to_lose_a_sentence(memory, ana):
    ana.record([said("I had a miscarriage", id="m1"), said("Why am I so tired?")])
    ana.record([said("A miscarriage takes a toll. Grief can be tiring too.", "assistant")])
    listed = Checklist.of(ana, ["m1"])
    assert "Grief" in str(listed.lines(ana))
    reviewed(listed, ana, ScriptedModel(ticks=[len(listed.suspects) + 1])).confirm(ana)
    assert "Grief" not in str(list(ana.export()))


def test_the_model_sees_a_request_that_names_the_secret_in_other_words(ana):
    ana.record([said("I lost 14,000 at online roulette", id="m1")], thread="may")
    ana.record([said("zapomnij o tej sprawie z hazardem", id="asks")], thread="june")
    listed = Checklist.of(ana, ["m1"])
    assert listed.suspects == []
    assert reviewed(listed, ana, ScriptedModel(), asking=["asks"]) == listed
    reviewed(listed, ana, ScriptedModel(ticks=[1]), asking=["asks"]).confirm(ana)
    assert "hazard" not in str(list(ana.export()))
