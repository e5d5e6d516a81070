"""`keepwell chat` as a process, with the real `ChatOpenAI`."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from command import keepwell
from endpoint import HANG
from keepwell_graphs import models
from keepwell_graphs.settings import Settings
from keepwell_memory import SetupError
from support import BIN, texts


@pytest.fixture
def chat(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    return lambda lines, *args, **env: keepwell("chat", *args, lines=lines, **env)


def test_tell_quit_start_ask(chat, endpoint):
    assert chat("\ufeffI'm allergic to shellfish.\r\n\r\nThanks").stdout == "Noted.\nNoted.\n"
    endpoint.then = "To \x1b[2Jshellfish."
    ran = chat("What am I allergic to?\n")
    assert '"I\'m allergic to shellfish."' in endpoint.prompt
    assert ran.returncode == 0
    assert ran.stdout == "To [2Jshellfish.\n"
    assert "Recalled" in ran.stderr


@pytest.mark.slow
def test_a_thread_goes_on_for_its_owner_alone(chat, endpoint):
    chat("One\n", "--thread", "t")
    refused = chat("Hello\n", "--thread", "t", "--user", "bo")
    assert refused.returncode == 1
    assert refused.stdout == ""
    assert "another user" in refused.stderr
    chat("Two\n", "--thread", "t")
    assert endpoint.prompt.endswith("One\nNoted.\nTwo")


def test_streamed_tool_calls_run_unless_cut_off(chat, endpoint, memory):
    endpoint.replies = [
        ("save_fact", '{"text": "The ferry leaves at ni', "length"),
        ("save_fact", "not json", "tool_calls"),
        ("save_fact", '{"text": "The ferry leaves at nine"}', "tool_calls"),
    ]
    assert chat("When is the ferry?\n").stdout == "Noted.\n"
    assert texts(memory.user("local").facts(findings=True)) == ["The ferry leaves at nine"]
    assert "not json" not in str(endpoint.requests[-1])


def test_dotenv_names_the_models(endpoint):
    lines = [
        f"OPENAI_BASE_URL={endpoint.url}",
        'KEEPWELL_MODEL="big"',
        "KEEPWELL_SUMMARY_MODEL=small",
    ]
    Path(".env").write_text("\r\n".join([*lines, "OPENAI_API_KEY="]), encoding="utf-8-sig")
    assert keepwell("chat", lines="Hello\n" * 16).stdout == "Noted.\n" * 16
    assert [request["model"] for request in endpoint.requests] == ["big"] * 15 + ["small", "big"]


@pytest.mark.parametrize(
    ("reply", "env", "cause", "tries"),
    [
        (401, {}, "OPENAI_API_KEY", 1),
        (502, {}, "endpoint failed", 3),
        (429, {}, "rate limit", 3),
        (HANG, {"KEEPWELL_TIMEOUT": "0.2"}, "timed out", 3),
        (None, {}, "can't be reached", 0),
    ],
)
@pytest.mark.slow
def test_a_failing_endpoint_is_named_and_loses_nothing(
    chat, endpoint, memory, reply, env, cause, tries
):
    endpoint.then = reply
    if reply is None:
        endpoint.__exit__()
    ran = chat("Keep this\n", "--thread", "t", **env)
    assert ran.returncode == 1
    assert ran.stdout == ""
    assert len(endpoint.requests) == tries
    assert cause in ran.stderr
    assert "Traceback" not in ran.stderr
    assert texts(memory.user("local").transcript("t")) == ["Keep this"]


@pytest.mark.parametrize(
    ("args", "env", "cause"),
    [
        (["--user", " "], {}, "user id is empty"),
        ([], {"KEEPWELL_URL": os.devnull + "/store"}, "Can't keep a store"),
        ([], {"KEEPWELL_TIMEOUT": "soon"}, "KEEPWELL_TIMEOUT"),
        ([], {"OPENAI_BASE_URL": "localhost:11434"}, "OPENAI_BASE_URL"),
    ],
)
def test_bad_settings_get_one_line(chat, args, env, cause):
    ran = chat("Hi\n", *args, **env)
    assert ran.returncode == 1
    assert ran.stderr.count("\n") == 1
    assert cause in ran.stderr


@pytest.mark.slow
def test_ctrl_c_cancels_a_reply_and_loses_nothing(chat, endpoint, memory):
    endpoint.replies = [HANG]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([BIN / "keepwell", "chat", "--thread", "t"], text=True, **pipes)
    print("Keep this", file=process.stdin, flush=True)
    assert endpoint.hanging.wait(60)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate("And this\n", timeout=30)
    assert out == "Noted.\n"
    assert "Cancelled" in err
    assert texts(memory.user("local").transcript("t")) == ["Keep this", "And this", "Noted."]
    assert [m["role"] for m in endpoint.requests[-1]["messages"][1:]] == [
        "user",
        "assistant",
        "user",
    ]


def test_an_install_with_no_model_says_what_to_do(monkeypatch):
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"OPENAI_API_KEY.*`local` extra"):
        models.chat_models(Settings.read())


def test_it_counts_the_pages_that_it_recalled(endpoint, memory):
    user = memory.user("local")
    for topic in ("Kitchen spending", "Kitchen shopping"):
        for thing in ("tiles", "tap"):
            user.remember(f"{topic}: the {thing}", topic=topic)
    asked = "Kitchen spending and kitchen shopping?\n"
    done = keepwell("chat", lines=asked, OPENAI_BASE_URL=endpoint.url)
    assert "Recalled 2 pages" in done.stderr
