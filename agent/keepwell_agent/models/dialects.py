"""What one provider needs of a prompt, and others don't: cache marks, and its own blocks only."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage

from keepwell_agent.models.wrappers import ChatModel, inner_models
from keepwell_agent.window import question_at
from keepwell_memory.text import text_of

NEW_GPT = re.compile(r"gpt-(5\.[6-9]|5\.\d\d|[6-9])")
"""Models that take tools only through the Responses API, and cache only up to a breakpoint."""
_CLAUDE = {"cache_control": {"type": "ephemeral"}}
_OPENAI = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def has_one(model: Any) -> bool:
    """Whether a model has a dialect: whether `for_provider` changes its prompts."""
    return _is(model, "ChatAnthropic") or _is(model, "ChatOllama") or _is_new_gpt(model)


def for_provider(model: ChatModel, prompt: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The prompt as the model's provider needs it.

    Cache marks come before the user's latest message, since its notes aren't sent again. So each
    turn's request begins with all that the last one had marked.
    """
    first = inner_models(model)[0]
    question = question_at(prompt)
    if _is(first, "ChatOllama"):  # It knows no other provider's blocks.
        return [
            _plain(message) if isinstance(message, AIMessage) else message for message in prompt
        ]
    earlier = range(question)
    earlier_questions = [n for n in earlier if prompt[n].type == "human"]
    if _is(first, "ChatAnthropic"):
        places = {len(earlier) - 1}
        has_own_marks = "cache_control" in str([message.content for message in prompt[:1]])
        if not has_own_marks:
            places.add(0)
            # It takes four marks, and looks back only 20 blocks from each, so the last turn's is
            # set again.
            if earlier_questions:
                places.add(earlier_questions[-1] - 1)
        return [_marked(m, _CLAUDE if n in places else {}) for n, m in enumerate(prompt)]
    if _is_new_gpt(first):
        # Only input can have a mark, and a mark is matched only where it is set again.
        places = {0, *earlier_questions}
        return [_marked(m, _OPENAI) if n in places else m for n, m in enumerate(prompt)]
    return list(prompt)


def _is(model: Any, name: str) -> bool:
    """Whether a model is of the class with this name. The class's package may not be installed."""
    return any(each.__name__ == name for each in type(model).__mro__)


def _is_new_gpt(model: Any) -> bool:
    return _is(model, "BaseChatOpenAI") and bool(NEW_GPT.match(model.model_name or ""))


def _plain(reply: AIMessage) -> AIMessage:
    return reply.model_copy(update={"content": text_of(reply.content)})


def _marked(message: AnyMessage, mark: dict[str, Any]) -> AnyMessage:
    """The message with a cache mark on its last block of content, if that is text.

    The content becomes blocks even if `mark` is empty, so that it looks the same in every request.
    """
    if message.type == "tool" or not message.content:
        return message
    parts = [message.content] if isinstance(message.content, str) else message.content
    *blocks, last = ({"type": "text", "text": p} if isinstance(p, str) else p for p in parts)
    if last.get("type") == "text":
        last = {**last, **mark}
    return message.model_copy(update={"content": [*blocks, last]})
