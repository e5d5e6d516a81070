"""Calling the model that answers, with a prompt that fits it."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from keepwell_agent import local, window
from keepwell_agent.models import capacity, dialects, sequence
from keepwell_agent.models.mark_limit import within_mark_limit
from keepwell_agent.models.thinking import without_thoughts
from keepwell_agent.models.wrappers import ChatModel, adapted, profile
from keepwell_agent.window import GivenLimits, Limits

log = logging.getLogger(__name__)

Tools = Sequence[BaseTool | dict[str, Any]]
Prompter = Callable[[Limits], list[AnyMessage]]


class Answerer:
    """One model with its tools. If it refuses a prompt as too long, it gets a shorter one.

    The size that then works is kept for later turns.
    """

    def __init__(self, model: ChatModel, tools: Tools, limits: GivenLimits | None) -> None:
        self._model = adapted(model, lambda each: _with_tools(each, tools))
        self._without_tools: ChatModel | None = adapted(model, lambda each: _with_tools(each, ()))
        # JSON's signs share tokens, so `count_tokens` would be far too high.
        self._tool_tokens = len(json.dumps(list(map(convert_to_openai_tool, tools)))) * 2 // 7
        self._size = capacity.context_tokens(model)
        fitting = window.limits_for(self._size, self._tool_tokens)
        self.limits = (local.LIMITS if capacity.is_small(model) else fitting).overridden(limits)

    def answer(
        self, prompter: Prompter, call: Callable[[list[AnyMessage]], AIMessage] | None = None
    ) -> AIMessage:
        """The reply, without its <think> tags. `call` takes the place of the model's `invoke`."""
        size, limits = self._size, self.limits
        while True:
            prompt = prompter(limits)
            try:
                return self._accept(prompt, (call or self._model.invoke)(prompt), size, limits)
            except Exception as error:
                size, limits = self._shrink(error, prompt, size)

    async def aanswer(
        self, prompter: Prompter, call: Callable[[list[AnyMessage]], Any] | None = None
    ) -> AIMessage:
        size, limits = self._size, self.limits
        while True:
            prompt = await asyncio.to_thread(prompter, limits)
            try:
                reply = await (call or self._model.ainvoke)(prompt)
                return self._accept(prompt, reply, size, limits)
            except Exception as error:
                size, limits = self._shrink(error, prompt, size)

    def _shrink(
        self, error: Exception, prompt: list[AnyMessage], size: int | None
    ) -> tuple[int | None, Limits]:
        """Raises the error, unless a shorter prompt may help, or one without tools."""
        if self._without_tools and "does not support tools" in str(error):  # Ollama's words.
            log.warning("The model takes no tools, so it goes without. It still recalls.")
            self._model, self._without_tools = self._without_tools, None
            return size, self.limits
        if not capacity.is_overflow(error) or (size and size <= capacity.LEAST_TOKENS):
            raise error
        sent = self._tool_tokens + sum(map(window.size, prompt))
        size = capacity.after_overflow(error, size, sent)
        return size, self.limits.within(window.limits_for(size, self._tool_tokens))

    def _accept(
        self, prompt: list[AnyMessage], reply: AIMessage, size: int | None, limits: Limits
    ) -> AIMessage:
        if size and (self._size is None or size < self._size):
            self._size, self.limits = size, limits
            log.warning(
                "A prompt was too long for the model, so it is now taken to read %d tokens. "
                "KEEPWELL_CONTEXT_TOKENS or the model's profile can say so from the start.",
                size,
            )
        return sequence.answering(prompt, without_thoughts(reply))


def _with_tools(model: Any, tools: Tools) -> Any:
    """Recall works without tools, so a model that can't take them goes without."""
    bound = model = within_mark_limit(model)
    if tools and profile(model).get("tool_calling", True):
        with suppress(NotImplementedError):
            bound = model.bind_tools(tools)
    if dialects.has_one(model):
        return (
            RunnableLambda[Any, Any](partial(dialects.for_provider, model), name="dialect") | bound
        )
    return bound
