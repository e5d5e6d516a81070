"""The `keepwell` command in a process of its own, forked from one that has done the imports."""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from keepwell_graphs.__main__ import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["chromadb", "langchain_openai", "keepwell_graphs.cli.chat", "keepwell_graphs.cli.commands"]
)


def keepwell(*args, lines="", **env):
    args = ["keepwell", *map(str, args)]
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, text in zip(streams, (lines, "", ""), strict=True):
            stream.write_text(text, "utf-8")
        process = _FORKS.Process(target=_run, args=(args, {**os.environ, **env}, streams))
        process.start()
        process.join(900)
        process.kill()
        return CompletedProcess(
            args, process.exitcode, *(s.read_text("utf-8") for s in streams[1:])
        )


def _run(args, env, streams):
    os.environ.clear()
    os.environ.update(env)
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR), number)
    sys.argv, sys.stdin = args, os.fdopen(0, closefd=False)
    main()
