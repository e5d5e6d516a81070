"""The commands that take more than one call. Each imports LangGraph only when it runs."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import Any

from keepwell_graphs import models, terminal
from keepwell_graphs.settings import Settings, reveal
from keepwell_memory import InvalidInputError, Memory, Receipt, SetupError, StoreError, copies


def purged(memory: Memory, user: str, receipt: Receipt) -> Receipt:
    """Purges the command line's own threads at once, and leaves the others pending."""
    from keepwell_agent.purge import purge
    from keepwell_graphs import threads

    with threads.open_sync(memory, Settings.read()) as saver:
        purge(memory, saver)
    left = {job.thread for job in copies.pending(memory.ledger) if job.user == user}
    return replace(receipt, pending=[thread for thread in receipt.pending if thread in left])


def upkeep(settings: Settings, user: str | None, watch: bool) -> Mapping[str, Any]:
    from keepwell_graphs import threads
    from keepwell_graphs.upkeep import Worker, build_upkeep

    if user and watch:
        raise InvalidInputError("--watch works for all users, and takes no --user.")
    with models.open_memory(settings) as memory, threads.open_sync(memory, settings) as saver:
        model, calls = models.chat_models(settings)["model"], settings.upkeep_calls
        graph = build_upkeep(memory, model=model, checkpointer=saver, calls_a_day=calls)
        report: Any = {}
        with terminal.notices.status("Upkeep") as status:
            for report in graph.stream({"user_id": user}, stream_mode="values"):
                status.update(f"Upkeep: {report['read']:,} messages read")
        if watch:
            terminal.note("Watching. Ctrl-C quits.")
            with Worker(memory, graph):
                threading.Event().wait()
    return {name: report[name] for name in graph.get_output_jsonschema()["properties"]}


def rekey(settings: Settings) -> None:
    from keepwell_graphs import threads

    if not (key := reveal(settings.key)):
        raise SetupError("Set KEEPWELL_KEY to the new key.")
    try:
        Memory.rekey(settings.url, key, old_key=reveal(settings.old_key))
    except StoreError as error:
        # A run that was interrupted may have done the ledger, and not yet the threads.
        with suppress(StoreError), models.open_memory(settings) as memory:
            return threads.encrypt_old(memory, settings)
        raise StoreError(f"{error} Here, the present key goes in KEEPWELL_OLD_KEY.") from None
    with models.open_memory(settings) as memory:
        threads.encrypt_old(memory, settings)


def restore(memory: Memory, user: str, file: Path) -> int:
    """A whole store's rows name their users."""
    rows = _json_lines(file)
    first = list(islice(rows, 1))
    whole = first and isinstance(first[0], dict) and "user" in first[0]
    return (memory if whole else memory.user(user)).restore(chain(first, rows))


def _json_lines(file: Path) -> Iterator[Any]:
    with file.open("rb") as raw:
        lines = TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]))
        for number, line in enumerate(lines, 1):
            try:
                yield from [json.loads(line)] if line.strip() else []
            except json.JSONDecodeError as error:
                raise InvalidInputError(f"{file}, line {number}: {error.msg}.") from None
