"""Keeping a request within Claude's rules for cache marks, when others add marks to it too.

LangChain's `AnthropicPromptCachingMiddleware`, which every deep agent has, marks the tools, the
system message and the request itself. It may run after Keepwell, so only the model sees them all.
"""

from copy import deepcopy
from functools import cache
from typing import Any

from keepwell_agent.models.dialects import MOST_MARKS
from keepwell_agent.models.markers import EPHEMERAL, Block
from keepwell_agent.models.wrappers import is_a

_PROMPT = ("tools", "system", "messages")


def within_mark_limit(model: Any) -> Any:
    """A `ChatAnthropic` like this one, which drops the cache marks that Claude would refuse.

    It is of a subclass, since caching middleware checks the model's class. Any other model is
    returned as it is.
    """
    if not is_a(model, "ChatAnthropic"):
        return model
    limited = model.model_copy()
    base: type = type(model)
    object.__setattr__(limited, "__class__", _limiting(base))
    object.__setattr__(limited, "__dict__", model.__dict__)  # They share a lazily made client.
    return limited


@cache
def _limiting(base: Any) -> type:
    def payload(self: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        request = base._get_request_payload(self, *args, **kwargs)
        return _fitted(request, request.get("cache_control") or kwargs.get("cache_control"))

    return type(base.__name__, (base,), {"__module__": __name__, "_get_request_payload": payload})


def _fitted(request: dict[str, Any], automatic: dict[str, str] | None) -> dict[str, Any]:
    """The request without the earliest marks of its messages, if it has too many.

    `automatic` is the mark that was asked for on the request as a whole, if any.
    """
    # The blocks may be those of the thread's messages, which must not change.
    request = request | {key: deepcopy(request[key]) for key in _PROMPT if key in request}
    fixed = _marked(request.get("tools")) + _marked(request.get("system"))
    movable = [block for message in request["messages"] for block in _marked(message["content"])]
    room = MOST_MARKS - len(fixed)
    if "cache_control" in request:  # That is a mark on the last block, which needs no second one.
        room -= 1
        if movable and movable[-1] is request["messages"][-1]["content"][-1]:
            del movable.pop()["cache_control"]
    while movable and len(movable) > room:
        del movable.pop(0)["cache_control"]
    for block in fixed + movable:
        if automatic and block["cache_control"] == EPHEMERAL:
            block["cache_control"] = automatic  # No mark may expire sooner than a later one.
    return request


def _marked(blocks: str | list[Block] | None) -> list[Block]:
    if not isinstance(blocks, list):
        return []
    return [block for block in blocks if block.get("cache_control")]
