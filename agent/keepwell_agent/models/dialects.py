"""What one provider needs of a prompt, and others don't: cache marks, and its own blocks only."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage

from keepwell_agent.models import markers
from keepwell_agent.models.wrappers import ChatModel, inner_models, is_a
from keepwell_agent.window import question_at
from keepwell_memory.text import text_of

NEW_GPT = re.compile(r"gpt-(5\.[6-9]|5\.\d\d|[6-9])")
"""Models that take tools only through the Responses API, and cache only up to a breakpoint."""
MOST_MARKS = 4
"""Claude refuses a request with more cache marks, and OpenAI writes no more."""

_BEDROCK_CLAUDE = re.compile(r"anthropic\.claude-(?!v\d|instant|3-(haiku|sonnet|opus|5-sonnet))")
"""Leaves out the old models, for which Bedrock has no cache."""
_OPENROUTER_CLAUDE = re.compile(r"~?anthropic/claude")


def has_one(model: Any) -> bool:
    """Whether a model has a dialect: whether `for_provider` changes its prompts."""
    return is_a(model, "ChatOllama") or _marker_for(model) is not None


def for_provider(model: ChatModel, prompt: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The prompt as the model's provider needs it."""
    first = inner_models(model)[0]
    if is_a(first, "ChatOllama"):  # It knows no other provider's blocks.
        return [
            _plain(message) if isinstance(message, AIMessage) else message for message in prompt
        ]
    mark = _marker_for(first)
    if mark is None:
        return list(prompt)
    messages = [markers.in_blocks(message) for message in prompt]
    if mark is markers.bedrock:
        messages = [markers.with_string_result(message) for message in messages]
        # BedrockPromptCachingMiddleware has this class add a mark without counting the others.
        return _marked(messages, mark, MOST_MARKS - 1)
    return _marked(messages, mark, MOST_MARKS)


def for_one_question(model: ChatModel, prompt: Sequence[AnyMessage]) -> list[AnyMessage]:
    """A prompt with a cache mark before its last message, which never comes again."""
    *start, stable, question = prompt
    mark = _marker_for(inner_models(model)[0])
    marked = mark(markers.in_blocks(stable)) if mark else None
    return [*start, marked or stable, question]


def _marked(prompt: Sequence[AnyMessage], mark: markers.Marker, most: int) -> list[AnyMessage]:
    """The prompt with a mark at each place there is room for, or at the nearest one before it."""
    own_marks = [markers.count(message) for message in prompt]
    room = most - sum(own_marks)
    # The app's own marks may last an hour, and Claude refuses a shorter one before those.
    start = max((n + 1 for n, count in enumerate(own_marks) if count), default=0)
    called_by_code = _called_by_code(prompt)
    marked: dict[int, AnyMessage] = {}
    for place in _places(prompt):
        if len(marked) >= room:
            break
        for n in reversed(range(start, place + 1)):
            is_barred = getattr(prompt[n], "tool_call_id", None) in called_by_code
            if not is_barred and (message := mark(prompt[n])):
                marked[n] = message
                break
    return [marked.get(n, message) for n, message in enumerate(prompt)]


def _places(prompt: Sequence[AnyMessage]) -> list[int]:
    """The messages that end a prefix worth caching, the longest prefix first.

    - The last message, for the next step to read.
    - The end of what the last request cached. It is marked again because Claude looks back only
      20 blocks from a mark, and OpenAI matches only at a mark.
    - The message before the user's latest, whose notes are dropped if the turn calls no tool.
    - The system message, which the user's other threads share.
    """
    question = question_at(prompt)
    last_reply = max((n for n, m in enumerate(prompt) if m.type == "ai"), default=0)
    cached = last_reply - 1
    if 0 < last_reply < question and prompt[cached].type == "human":
        cached -= 1  # That turn called no tool, so its question has lost its notes.
    places = {len(prompt) - 1, cached, question - 1, 0}
    return sorted((n for n in places if 0 <= n < len(prompt)), reverse=True)


def _marker_for(model: Any) -> markers.Marker | None:
    if is_a(model, "ChatAnthropic"):
        return markers.anthropic
    if is_a(model, "ChatAnthropicVertex"):
        return markers.vertex
    if is_a(model, "ChatBedrockConverse") or is_a(model, "ChatBedrock"):
        if not _BEDROCK_CLAUDE.search(model.base_model_id or model.model_id):
            return None
        is_converse = is_a(model, "ChatBedrockConverse") or model.beta_use_converse_api
        return markers.converse if is_converse else markers.bedrock
    if is_a(model, "ChatOpenRouter") and _OPENROUTER_CLAUDE.match(model.model_name):
        return markers.on_text
    if is_a(model, "BaseChatOpenAI"):
        name = model.model_name or ""
        # ChatOpenAI strips Claude's mark from a result, but OpenRouter translates OpenAI's.
        if NEW_GPT.match(name) or (_OPENROUTER_CLAUDE.match(name) and _is_at_openrouter(model)):
            return markers.openai
    return None


def _is_at_openrouter(model: Any) -> bool:
    client = model.root_client or model.root_async_client
    return f".{client.base_url.host}".endswith(".openrouter.ai")


def _called_by_code(prompt: Sequence[AnyMessage]) -> set[str]:
    """The ids of the calls that Claude's code execution made, whose results can't have a mark."""
    return {
        block["id"]
        for message in prompt
        for block in markers.blocks_of(message)
        if message.type == "ai" and "code_execution" in str(block.get("caller"))
    }


def _plain(reply: AIMessage) -> AIMessage:
    return reply.model_copy(update={"content": text_of(reply.content)})
