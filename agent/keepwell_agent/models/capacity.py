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


def is_cut_off(reply: AIMessage) -> bool:
    """Streaming closes cut-off arguments into valid JSON, so only the stop reason shows it."""
    keys = ("finish_reason", "stop_reason", "done_reason", "status")
    reasons = {str(reply.response_metadata.get(key)).lower() for key in keys}
    return bool(reasons & {"length", "max_tokens", "incomplete", "content_filter"})


def is_overflow(error: Exception) -> bool:
    """LangChain has a class for this, but raises it for few servers' wordings."""
    is_refusal = http_status(error) in (400, 413, 422, 500)
    says_so = is_refusal and bool(_OVERFLOW.search(str(error)))
    return says_so or isinstance(error, ContextOverflowError)


def after_overflow(error: Exception, assumed: int | None, sent: int) -> int:
    """A smaller size to assume: the one that the error states, or else a guess."""
    refused = min(sent, assumed or sent)
    stated = int(match[1]) if (match := _STATED.search(str(error))) else None
    is_news = stated is not None and (assumed is None or stated < assumed)
    return max(LEAST_TOKENS, stated if stated and is_news else refused * 3 // 4)
