"""Running the local model: in this process, or in one that yields the CPU to this one."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from functools import cache
from typing import IO, Any, cast

from keepwell_agent.local import weights
from keepwell_memory import SetupError
from keepwell_memory.text import count_tokens

Piece = tuple[str, str | None]
"""Some text and, at the end, the reason for stopping."""

_asking = threading.Lock()


def complete(request: dict[str, Any]) -> Iterator[Piece]:
    """Runs a chat request in this process, and streams the answer."""
    # First, since it sets what the engine reads on import.
    runner = weights.runner(count_tokens(str(request["messages"])))
    from mistralrs import ChatCompletionRequest

    asked = ChatCompletionRequest(model="default", temperature=0, stream=True, **request)
    for chunk in runner.send_chat_completion_request(asked):
        yield chunk.choices[0].delta.content or "", chunk.choices[0].finish_reason


def complete_aside(request: dict[str, Any]) -> Iterator[Piece]:
    """Runs a chat request in a second process, at the lowest priority.

    An engine can't be interrupted while it reads a prompt, so slow work gets one of its own.
    """
    with _asking:
        if _child().poll() is not None:
            _child.cache_clear()
        print(json.dumps(request), file=_child().stdin, flush=True)
        answer = cast(IO[str], _child().stdout).readline()
        if not answer:
            raise SetupError("The local model's second process ended. Is there enough memory?")
    return map(tuple, json.loads(answer))


@cache
def _child() -> subprocess.Popen[str]:
    weights.prepare()
    # At the lowest priority, and in a group of its own, since Ctrl-C is meant for a reply.
    if sys.platform == "win32":
        flags = subprocess.IDLE_PRIORITY_CLASS | subprocess.CREATE_NEW_PROCESS_GROUP
        nice, options = "", {"creationflags": flags}
    else:
        nice, options = "import os; os.nice(19); ", {"process_group": 0}
    child: subprocess.Popen[str] = subprocess.Popen(
        [sys.executable, "-c", f"{nice}import {__name__} as e; e._serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        **cast(dict[str, Any], options),
    )
    atexit.register(child.kill)
    return child


def _serve() -> None:
    """The second process's loop: a request on each line of input, an answer on each of output."""
    # Whatever the engine itself prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(json.dumps(list(complete(json.loads(line)))), file=answers, flush=True)
