import json
import os
import subprocess
from pathlib import Path

import pytest

from command import keepwell
from endpoint import HANG
from support import BIN, on_disk, said, texts

pytestmark = pytest.mark.slow

LUPUS = {
    "facts": [{"quote": "I have lupus", "text": "Has lupus", "category": "health"}],
    "relations": [],
}


@pytest.fixture(autouse=True)
def _configured(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.extraction = LUPUS


def test_chat_extracts_and_forget_asks_then_leaves_nothing(store, endpoint):
    keepwell("chat", "--thread", "t", lines=f"I have lupus\nMy key is sk-{'a1B2' * 8}\n")
    assert on_disk(store, "a1B2") == []
    assert "threads.db" in on_disk(store, "lupus")
    (fact,) = json.loads(keepwell("facts", "--json").stdout)
    refused = keepwell("forget", fact["id"], lines="")
    assert refused.returncode == 1
    assert "I have lupus" in refused.stderr
    assert (
        json.loads(keepwell("forget", fact["id"], "--json", lines="yes\n").stdout)["pending"] == []
    )
    assert on_disk(store, "lupus") == []
    assert keepwell("chat", "--thread", "t", lines="Hello\n").stdout == "Noted.\n"
    assert keepwell("erase", "--yes").returncode == 0
    assert keepwell("export").stdout == ""
    assert on_disk(store, "Hello") == []


def test_chat_asks_before_the_model_forgets(memory, store, endpoint):
    memory.user("local").record([said("I have lupus", id="m1")])
    review = "Ticks", '{"numbers": []}', "tool_calls"
    endpoint.replies = [("forget_memory", '{"ids": ["m1"]}', "tool_calls"), review, "Gone."]
    ran = keepwell("chat", lines="Forget my lupus\nyes\n")
    assert ran.stdout == "Gone.\n"
    assert "I have lupus" in ran.stderr
    assert on_disk(store, "lupus") == []


def test_a_key_covers_old_and_new_checkpoints(store, endpoint):
    keepwell("chat", "--thread", "t", lines="I have lupus\n")
    assert "keepwell rekey" in keepwell("facts", KEEPWELL_KEY="one").stderr
    assert keepwell("rekey", KEEPWELL_KEY="one").returncode == 0
    assert "KEEPWELL_OLD_KEY" in keepwell("rekey", KEEPWELL_KEY="two").stderr
    assert keepwell("rekey", KEEPWELL_KEY="two", KEEPWELL_OLD_KEY="one").returncode == 0
    keepwell("chat", "--thread", "t", lines="And asthma\n", KEEPWELL_KEY="two")
    assert endpoint.prompt.endswith("And asthma")
    assert {"role": "user", "content": "I have lupus"} in endpoint.requests[-1]["messages"]
    assert on_disk(store, "lupus") == on_disk(store, "asthma") == []


def test_facts_export_and_import():
    keepwell("facts", "add", "Lives in Oporto", "--key", "home", "--user", "ana")
    id = json.loads(keepwell("facts", "--user", "ana", "--json").stdout)[0]["id"]
    assert (
        '"Lives in Porto 🏠"'
        in keepwell("facts", "--user", "ana", "edit", id, "Lives in Porto 🏠").stdout
    )
    exported = keepwell("export", "--user", "ana").stdout
    Path("ana.jsonl").write_text(exported.replace("\n", "\r\n\r\n"), encoding="utf-16")
    for new in (2, 0):
        assert f"{new} new" in keepwell("import", "ana.jsonl", KEEPWELL_URL="other").stderr
    assert keepwell("export", KEEPWELL_URL="other").stdout == exported


def test_upkeep_that_is_killed_skips_and_doubles_nothing(ana, endpoint):
    ana.record([said("I have lupus")])
    endpoint.extraction = HANG
    with subprocess.Popen([BIN / "keepwell", "upkeep"], env=os.environ) as worker:
        assert endpoint.hanging.wait(120)
        worker.kill()
    endpoint.extraction = LUPUS
    assert [json.loads(keepwell("upkeep", "--json").stdout)["read"] for _ in range(2)] == [1, 0]
    assert texts(ana.facts()) == ["Has lupus"]


def test_forget_lists_lets_the_user_tick_and_takes_a_thread(ana, endpoint):
    ana.record([said("I have lupus", id="m1"), said("Oh no.", "ai", id="r1")], thread="a")
    ana.record([said("Tips?"), said("With your illness, find shade.", "ai", id="r2")], thread="a")
    endpoint.extraction = {"numbers": [1]}
    ran = keepwell("forget", "m1", "--user", "ana", lines="what?\n2\nYes.\n")
    assert "3. [x] " in ran.stderr
    assert texts(ana.transcript("a")) == ["Oh no.", "Tips?"]
    assert keepwell("forget", "--thread", "a", "--user", "ana", lines="y\n").returncode == 0
    assert ana.threads() == []


def test_a_quote_in_a_thread_takes_one_sentence_also_when_nobody_is_asked(ana):
    ana.record([said("I take sertraline. The gate is blue."), said("Lunch is at one.")], thread="t")
    keepwell("forget", "--thread", "t", "--quote", "sertraline", "--yes", "--user", "ana")
    assert texts(ana.transcript("t")) == ["[forgotten] The gate is blue.", "Lunch is at one."]
