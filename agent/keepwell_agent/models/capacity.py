"""How much a model can read: what it says beforehand, and what its errors show."""

import re
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage

from keepwell_agent.models.wrappers import ChatModel, inner_models, profile
from keepwell_memory.errors import http_status

OLLAMA_TOKENS = 4_096
"""Unless it is told otherwise. Past that, it drops the oldest messages and reports nothing."""
LEAST_TOKENS = 2_048
SMALL_TOKENS = 32_768
"""A model that takes no more is taken to be a small one."""

_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|exceeds the maximum number of tokens|maximum (prompt|sequence|model) length",
    re.IGNORECASE,
)
_STATED = re.compile(
    r"(?:context (?:length|size|window)(?: is| of)?|n_ctx\W*|tokens >|tokens allowed) \(?(\d{4,})"
)


def context_tokens(model: ChatModel) -> int | None:
    """None if it is unknown. With fallbacks, the least of them."""
    return min(filter(None, map(_context_tokens, inner_models(model))), default=None)


def _context_tokens(model: Any) -> int | None:
    if hasattr(model, "num_ctx"):
        return model.num_ctx or OLLAMA_TOKENS
    is_ollama = ":11434" in str(getattr(model, "openai_api_base", ""))
    return profile(model).get("max_input_tokens", OLLAMA_TOKENS if is_ollama else None)


def is_small(model: ChatModel) -> bool:
    """Whether it is like the keyless model, which needs simpler tasks and not only shorter ones."""
    known = profile(inner_models(model)[0])
    return known.get("tool_calling") is False and known.get("max_input_tokens", 16_000) < 16_000


def needs_examples(context: int | None, task: int = LEAST_TOKENS // 2) -> bool:
    """A small model does, if it has room for them beside a `task` of so many tokens."""
    return context is not None and 3 * task <= context <= SMALL_TOKENS


def is_refusal(reply: AIMessage) -> bool:
    blocks = [block for block in reply.content if isinstance(block, dict)]
    says_so = reply.additional_kwargs.get("refusal") or any(
        b.get("type") == "refusal" for b in blocks
    )
    return bool(
        says_so or _reasons(reply) & {"refusal", "content_filter", "safety", "prohibited_content"}
    )


def _reasons(reply: AIMessage) -> set[str]:
    keys = ("finish_reason", "stop_reason", "done_reason", "status")
    return {str(reply.response_metadata.get(key)).lower() for key in keys}


def is_cut_off(reply: AIMessage) -> bool:
    """Streaming closes cut-off arguments into valid JSON, so only the stop reason shows it."""
    return bool(_reasons(reply) & {"length", "max_tokens", "incomplete", "content_filter"})


def is_busy(error: Exception) -> bool:
    """Whether the endpoint, and not the request, is at fault. A timeout may be either."""
    is_unreachable = any("Connect" in type(each).__name__ for each in (error, error.__cause__))
    is_down = http_status(error) in (401, 402, 403, 404, 429, 502, 503, 529)
    return is_down or (is_unreachable and "Timeout" not in type(error).__name__)


def is_overflow(error: Exception) -> bool:
    """LangChain has a class for this, but raises it for few servers' wordings."""
    is_refused = http_status(error) in (400, 413, 422, 500)
    says_so = is_refused and bool(_OVERFLOW.search(str(error)))
    return says_so or isinstance(error, ContextOverflowError)


def after_overflow(error: Exception, assumed: int | None, sent: int) -> int:
    """A smaller size to assume: the one that the error states, or else a guess."""
    refused = min(sent, assumed or sent)
    stated = int(match[1]) if (match := _STATED.search(str(error))) else None
    is_news = stated is not None and (assumed is None or stated < assumed)
    return max(LEAST_TOKENS, stated if stated and is_news else refused * 3 // 4)
