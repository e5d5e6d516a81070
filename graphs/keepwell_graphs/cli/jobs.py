"""The commands that take more than one call. Each imports LangGraph only when it runs."""

import signal
import socket
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from keepwell_graphs import models
from keepwell_graphs.cli import display, terminal
from keepwell_graphs.settings import Settings, reveal
from keepwell_memory import (
    Checklist,
    Imported,
    InvalidInputError,
    KeepwellError,
    Memory,
    Receipt,
    SetupError,
    StoreError,
    UserMemory,
    WhichPersonError,
    import_file,
)

REVIEW_SECONDS = 30
"""How long a person waits for a model to tick suspects."""


def forget(user: UserMemory, checklist: Checklist, *, ask: bool) -> Receipt:
    """Carries out a list, once a person has confirmed it if they are to be asked."""
    if ask:
        return confirm_forgetting(user, checklist, sys.stdin)
    result: Checklist | Receipt = checklist
    while isinstance(result, Checklist):
        result = result.confirm(user)
    return result


def confirm_forgetting(user: UserMemory, checklist: Checklist, answers: Iterator[str]) -> Receipt:
    from keepwell_agent.toolbox import confirmation

    def answer(shown: Checklist, question: str) -> str:
        terminal.ask(display.confirmation(confirmation.request(shown, user, question)))
        return next(answers, "no")

    if not (receipt := confirmation.asked(reviewed_by_model(user, checklist), user, answer)):
        raise InvalidInputError("Nothing was changed, since the answer wasn't yes.")
    return receipt


def reviewed_by_model(user: UserMemory, checklist: Checklist) -> Checklist:
    """With the suspects ticked that the configured model picks, if there is a capable one."""
    from keepwell_agent.toolbox.review import reviewed

    settings = Settings.read()
    done = SimpleQueue[Checklist]()
    is_in_doubt = checklist.suspects or checklist.cut_replies
    if not (model := is_in_doubt and models.capable_model(settings)):
        return checklist
    threading.Thread(target=lambda: done.put(reviewed(checklist, user, model)), daemon=True).start()
    try:
        return done.get(timeout=min(settings.timeout, REVIEW_SECONDS))
    except Empty:
        return replace(checklist, review_failed=True)


def purged(memory: Memory, user: str, receipt: Receipt) -> Receipt:
    """Purges the command line's own threads at once, and leaves the others pending."""
    from keepwell_agent.upkeep.purge import purge
    from keepwell_graphs import threads

    try:
        with threads.open_sync(memory, Settings.read()) as saver:
            purge(memory, saver)
    except KeepwellError as error:
        terminal.note(f"It is gone from the ledger, but its threads are not yet purged. {error}")
    left = {job.thread for job in memory.purges() if job.user == user}
    return replace(receipt, pending=[thread for thread in receipt.pending if thread in left])


def upkeep(settings: Settings, user: str | None, watch: bool) -> Mapping[str, Any]:
    from keepwell_graphs import threads
    from keepwell_graphs.upkeep import Worker, build_upkeep

    if user and watch:
        raise InvalidInputError("--watch works for all users, and takes no --user.")
    with models.open_memory(settings) as memory, threads.open_sync(memory, settings) as saver:
        model = models.chat_models(settings)["model"]
        calls = settings.upkeep_calls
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


def serve(settings: Settings, host: str, port: int, user: str) -> None:
    import uvicorn

    from keepwell_graphs import threads
    from keepwell_graphs.api import access, serving
    from keepwell_graphs.upkeep import start_upkeep

    if host not in ("127.0.0.1", "localhost") and not access.has_auth(settings):
        raise SetupError(f"To serve on {host}, set KEEPWELL_JWT_SECRET or KEEPWELL_JWKS_URL.")
    with models.open_memory(settings) as memory, threads.open_sync(memory, settings) as saver:
        app, path = serving.build(memory, settings, memory.user(user).id)
        model = models.chat_models(settings)["model"]
        calls = settings.upkeep_calls
        with (
            socket.create_server((host, port)) as listening,
            start_upkeep(memory, model=model, checkpointer=saver, calls_a_day=calls) as worker,
        ):
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            terminal.out(f"http://{host}:{listening.getsockname()[1]}{path}")
            terminal.note("The routes are under memory/ there, and MCP is at mcp. Ctrl-C quits.")
            # The access log would have the secret, and users' words.
            server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False))
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                server.run([listening])
            worker.finish(0 if models.is_local(settings) else 10)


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


def import_files(
    memory: Memory,
    user: str,
    files: Sequence[Path],
    me: str | None = None,
    day_first: bool | None = None,
) -> bool:
    """Says whether every record could be read."""
    problems = []
    for file in files:
        try:
            done = _imported(memory, user, file, me, day_first)
            terminal.note(f"Imported {done.new:,} new items from {file.name}.")
            if done.facts:
                terminal.note(f"Saved memories among them, now facts: {done.facts:,}.")
            for kind, count in done.left_out.items():
                terminal.note(f"Left out {kind}: {count:,}.")
            if done.undated:
                terminal.note(
                    f"Items with no date in the file: {done.undated:,}. Each takes the date of its "
                    "conversation or of the message before it, or else that of its import."
                )
            problems += done.problems
        except InvalidInputError as error:
            problems.append(str(error))
    for problem in problems:
        terminal.fail(InvalidInputError(problem))
    return not problems


def _imported(
    memory: Memory, user: str, file: Path, me: str | None, day_first: bool | None
) -> Imported:
    try:
        with terminal.progress(f"Importing {file.name}", "Embedding") as progress:
            return import_file(memory, user, file, *progress, me=me, day_first=day_first)
    except WhichPersonError as error:
        people = {str(number): name for number, name in enumerate(error.people[:50], 1)}
        listed = "".join(f"\n{number}. {name}" for number, name in people.items())
        terminal.ask(f"Which of these are you in {file.name}? Type a number or a name.{listed}")
        if not (answer := sys.stdin.readline().strip()):
            raise
        is_a_number = answer in people and answer not in error.people
        return _imported(memory, user, file, people[answer] if is_a_number else answer, day_first)


def profile_tokens(settings: Settings) -> int:
    """The room that the agent has for the profile, with the model that the settings name."""
    from keepwell_agent import local, window
    from keepwell_agent.models import capacity

    if models.is_local(settings):
        return local.LIMITS.profile
    try:
        size = capacity.context_tokens(models.resolved(settings.model, settings))
    except SetupError:  # The page works without the provider's package or key.
        size = settings.context_tokens
    return window.limits_for(size).profile


def browse(memory: Memory, user: str, port: int) -> None:
    from keepwell_graphs.browse import serve

    handle = memory.user(user)
    review = partial(reviewed_by_model, handle)
    purge = partial(purged, memory, user)
    tokens = profile_tokens(Settings.read())
    server, link = serve(handle, port, tokens, review, purge, memory.shared)
    terminal.out(link)
    terminal.note("Open that link, and keep it to yourself. Ctrl-C quits.")
    server.serve_forever()
