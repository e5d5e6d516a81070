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
_REFUSALS = {
    *("refusal", "content_filter"),
    *("safety", "prohibited_content", "recitation", "spii", "blocklist"),  # Gemini's
}
_NO_ACCOUNT = re.compile(
    r"credit balance|insufficient.quota|api.key.(not valid|invalid|expired)", re.I
)
"""Claude and Gemini give these as a 400."""
_STATED = re.compile(
    r"(?:context (?:length|size|window)(?: is| of)?|n_ctx\W*|tokens >|tokens allowed) \(?(\d{4,})"
)


def context_tokens(model: ChatModel) -> int | None:
    """How many tokens a model can read, or None if that is unknown. With fallbacks, the least."""
    sizes = [_context_tokens(inner) for inner in inner_models(model)]
    return min((size for size in sizes if size), default=None)


def _context_tokens(model: Any) -> int | None:
    if hasattr(model, "num_ctx"):
        return model.num_ctx or OLLAMA_TOKENS
    is_ollama = ":11434" in str(getattr(model, "openai_api_base", ""))
    return profile(model).get("max_input_tokens", OLLAMA_TOKENS if is_ollama else None)


def is_small(model: ChatModel) -> bool:
    """Whether a model is like the keyless one, which needs simpler tasks, not only shorter ones."""
    known = profile(inner_models(model)[0])
    return known.get("tool_calling") is False and known.get("max_input_tokens", 16_000) < 16_000


def needs_examples(context: int | None, task: int = LEAST_TOKENS // 2) -> bool:
    """Whether a model with a context of this size should be given examples.

    A small model should, if it has room for them beside a `task` of so many tokens.
    """
    return context is not None and 3 * task <= context <= SMALL_TOKENS


def is_refusal(reply: AIMessage) -> bool:
    """Whether the model, or its provider's filter, declined to answer."""
    if reply.additional_kwargs.get("refusal"):
        return True
    blocks = [block for block in reply.content if isinstance(block, dict)]
    if any(block.get("type") == "refusal" for block in blocks):
        return True
    details = reply.response_metadata
    if (details.get("prompt_feedback") or {}).get("block_reason"):  # Gemini's, on the prompt.
        return True
    incomplete = (details.get("incomplete_details") or {}).get("reason")
    return bool({*_stop_reasons(reply), incomplete} & _REFUSALS)


def _stop_reasons(reply: AIMessage) -> set[str]:
    keys = ("finish_reason", "stop_reason", "done_reason", "status")
    return {str(reply.response_metadata.get(key)).lower() for key in keys}


def is_cut_off(reply: AIMessage) -> bool:
    """Whether a reply was stopped before its end.

    Streaming closes cut-off arguments into valid JSON, so only the stop reason shows it.
    """
    return bool(_stop_reasons(reply) & {"length", "max_tokens", "incomplete", "content_filter"})


def is_busy(error: Exception) -> bool:
    """Whether the endpoint, and not the request, is at fault. A timeout may be either."""
    is_unreachable = any("Connect" in type(each).__name__ for each in (error, error.__cause__))
    is_down = http_status(error) in (401, 402, 403, 404, 429, 502, 503, 529)
    is_down = is_down or (http_status(error) == 400 and bool(_NO_ACCOUNT.search(str(error))))
    return is_down or (is_unreachable and "Timeout" not in type(error).__name__)


def is_timeout(error: Exception) -> bool:
    """Whether an endpoint was reached, and took too long to answer."""
    names = " ".join(type(each).__name__ for each in (error, error.__cause__))
    return "Timeout" in names and "ConnectTimeout" not in names


def is_overflow(error: Exception) -> bool:
    """Whether an error says that the prompt was too long for the model.

    LangChain has a class for this, but raises it for few servers' wordings.
    """
    is_refused = http_status(error) in (400, 413, 422, 500)
    says_so = is_refused and bool(_OVERFLOW.search(str(error)))
    return says_so or isinstance(error, ContextOverflowError)


def after_overflow(error: Exception, assumed: int | None, sent: int) -> int:
    """A smaller context size to assume: the one that the error states, or else a guess."""
    match = _STATED.search(str(error))
    stated = int(match[1]) if match else None
    if stated and (assumed is None or stated < assumed):
        return max(LEAST_TOKENS, stated)
    refused = min(sent, assumed or sent)
    return max(LEAST_TOKENS, refused * 3 // 4)
