"""Threads in PostgreSQL and in Redis."""

import asyncio
import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from valkey import Valkey

from command import keepwell
from keepwell_agent import Limits
from keepwell_agent.testing import ScriptedModel
from keepwell_graphs import threads
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory, SetupError, StoreError
from servers import eventually, free_port
from support import Agent, on_disk, texts, unpacked, upkeep


@pytest.fixture(params=["postgres", "redis"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def settings(server):
    return Settings(
        threads_url=server.new_database() if hasattr(server, "new_database") else server.url
    )


def holds(settings, text):
    if settings.threads_url.startswith("postgresql"):
        return bool(on_disk(settings.threads_url, text))
    with Valkey.from_url(settings.threads_url) as client:
        values = [json.loads(client.get(key)) for key in client.keys("[cw]*")]
    parts = [part for value in values for part in (value if isinstance(value, list) else [value])]
    return any(
        text.encode() in unpacked(base64.b64decode(p.get("checkpoint") or p["value"]))
        for p in parts
    )


@pytest.mark.parametrize("thread", ["t1", "ana:[1]", "*"])
def test_forgotten_text_is_purged_and_other_threads_stay(memory, ana, settings, thread):
    with threads.open_sync(memory, settings) as saver:
        agent = Agent(memory, checkpointer=saver)
        agent.say("I have asthma", thread="other", user="bo")
        agent.say("I have lupus", thread=thread)
        agent.say("I like tea", thread=thread)
        assert holds(settings, "lupus")
        ana.forget(ana.transcript(thread)[0].id)
        assert upkeep(memory, checkpointer=saver)["purged"] == 1
        assert not (holds(settings, "lupus"))
        assert holds(settings, "asthma")
        assert "I like tea" in texts(agent.say("Hello", thread=thread)["messages"])


def test_a_key_covers_messages_and_the_summary(store, settings):
    with Memory.open(store, key="k") as memory, threads.open_sync(memory, settings) as saver:
        summaries = ScriptedModel(then="They have lupus.")
        agent = Agent(memory, summaries=summaries, checkpointer=saver, limits=Limits(messages=2))
        for _ in range(2):
            agent.say("I have lupus")
        assert agent.summary == "They have lupus."
        assert not (holds(settings, "lupus"))


def test_a_restart_gives_errors_and_then_the_thread_goes_on(memory, server, settings):
    async def app():
        async with threads.open_async(memory, settings) as saver:
            agent = Agent(memory, checkpointer=saver)
            await agent.graph.ainvoke(**agent.run("One"))
            server.kill()
            with pytest.raises(Exception, match=r"(?i)connect"):
                await agent.graph.ainvoke(**agent.run("Refused"))
            await asyncio.to_thread(server.start)
            return await agent.graph.ainvoke(**agent.run("Two"))

    assert texts(asyncio.run(app())["messages"]) == ["One", "Noted.", "Two", "Noted."]


def test_an_expired_thread_is_recalled_from_the_ledger(memory, redis):
    with threads.open_sync(memory, Settings(threads_url=redis.url, threads_days=1e-5)) as saver:
        (agent := Agent(memory, checkpointer=saver)).say("My locker is 41")
        eventually(lambda: not saver.client.keys())
        agent.say("Which locker is mine?")
    assert '"My locker is 41"' in agent.prompt


def test_processes_set_up_postgres_together(memory, postgres):
    def set_up(_):
        with threads.open_sync(memory, settings) as saver:
            return saver.get_tuple({"configurable": {"thread_id": "t"}})

    settings = Settings(url=postgres.new_database())
    assert list(ThreadPoolExecutor(4).map(set_up, range(4))) == [None] * 4


def test_the_commands_move_a_store_and_encrypt_it_there(postgres, endpoint, tmp_path):
    here = {"OPENAI_BASE_URL": endpoint.url}
    there = here | {"KEEPWELL_URL": postgres.new_database()}
    keepwell("chat", "--user", "ana", lines="I have lupus\n", **here)
    (tmp_path / "all.jsonl").write_text(keepwell("export", "--all").stdout)
    assert "2 new" in keepwell("import", "all.jsonl", **there).stderr
    keepwell("chat", "--user", "ana", "--thread", "t", lines="What do I have?\n", **there)
    assert "lupus" in endpoint.prompt
    assert keepwell("rekey", **there, KEEPWELL_KEY="k").returncode == 0
    keepwell("chat", "--user", "ana", "--thread", "t", lines="Go on\n", **there, KEEPWELL_KEY="k")
    assert {"role": "user", "content": "What do I have?"} in endpoint.requests[-1]["messages"]
    assert on_disk(there["KEEPWELL_URL"], "I have") == []


@pytest.mark.slow
def test_encrypted_threads_go_on_after_a_move(tmp_path, endpoint):
    old = {"OPENAI_BASE_URL": endpoint.url, "KEEPWELL_KEY": "k"}
    new = old | {"KEEPWELL_URL": "new", "KEEPWELL_THREADS_URL": ".keepwell"}
    keepwell("chat", "--thread", "t", lines="I keep bees\n", **old)
    (tmp_path / "all.jsonl").write_text(keepwell("export", "--all", **old).stdout)
    assert "another key" in keepwell("import", "all.jsonl", KEEPWELL_URL="plain").stderr
    assert "another key" not in keepwell("import", "all.jsonl", **new).stderr
    keepwell("chat", "--thread", "t", lines="Go on\n", **new)
    assert {"role": "user", "content": "I keep bees"} in endpoint.requests[-1]["messages"]


@pytest.mark.parametrize(
    "url", ["redis://:hunter2/x@127.0.0.1:{}", "redis://:hunter2@127.0.0.1:{}"]
)
def test_erasing_without_redis_says_what_is_left(memory, url):
    Agent(memory).say("Hello", thread="t")
    ran = keepwell(
        "erase", "--user", "ana", "--yes", "--json", KEEPWELL_THREADS_URL=url.format(free_port())
    )
    assert json.loads(ran.stdout)["pending"] == ["t"]
    assert "Redis" in ran.stderr
    assert "hunter2" not in ran.stderr


@pytest.mark.parametrize("typo", ["host=db password=x", "postgresql:/me:x@db/a", "db:6379"])
def test_a_mistyped_url_is_not_taken_for_a_folder(memory, typo):
    with pytest.raises(StoreError, match="must be a folder, or"):
        Memory.open(typo)
    with pytest.raises(SetupError, match="must be a folder, or"):
        threads.open_sync(memory, Settings(threads_url=typo))
