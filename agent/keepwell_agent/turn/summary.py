"""Folding the oldest part of the window into the rolling summary."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM

from keepwell_agent import prompts
from keepwell_agent.models import capacity
from keepwell_agent.models.thinking import without_thoughts
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.window import Cut, Earlier, Limits, batches, limits_for, question_at
from keepwell_memory import safe_cause
from keepwell_memory.text import excerpt

log = logging.getLogger(__name__)

_UNSTREAMED = RunnableConfig(tags=[TAG_NOSTREAM])


class Summarizer:
    """`fold` and `afold` give the new summary, or None if the model failed."""

    def __init__(self, model: ChatModel) -> None:
        self._model = model
        self._size = capacity.context_tokens(model)

    def fold(self, earlier: Earlier, cut: Cut, limits: Limits) -> str | None:
        limits = self._fitting(limits)
        summary = earlier.summary
        with self._survived(limits):
            for prompt in _prompts(earlier, cut, limits):
                summary = _text(self._model.invoke(prompt(summary), _UNSTREAMED), limits)
            return summary
        return None

    async def afold(self, earlier: Earlier, cut: Cut, limits: Limits) -> str | None:
        limits = self._fitting(limits)
        summary = earlier.summary
        with self._survived(limits):
            for prompt in _prompts(earlier, cut, limits):
                summary = _text(await self._model.ainvoke(prompt(summary), _UNSTREAMED), limits)
            return summary
        return None

    def _fitting(self, limits: Limits) -> Limits:
        """This model may read less than the one that answers. A batch is twice `tokens`."""
        if not self._size:
            return limits
        own = limits_for(self._size)
        return limits.within(replace(own, tokens=self._size // 3))

    @contextmanager
    def _survived(self, limits: Limits) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if capacity.is_overflow(error):  # The next step tries again, with smaller batches.
                self._size = capacity.after_overflow(error, self._size, 2 * limits.tokens)
            log.warning("No summary was made: %s", safe_cause(error))


class EmptySummaryError(Exception):
    """The model gave no text."""


def _prompts(
    earlier: Earlier, cut: Cut, limits: Limits
) -> Iterator[Callable[[str], list[AnyMessage]]]:
    """For each portion of what is to be summarised, its prompt, given the summary so far."""
    prompt = partial(prompts.for_summary, tokens=limits.summary)
    if cut.is_all_talk:
        log = earlier.lines(limits)
        for batch in batches(cut.leaving, limits):
            yield partial(prompt, lines=[*log, *prompts.as_lines(batch)], task="")
            log = []
        return
    task = excerpt(cut.staying[question_at(cut.staying)].text, limits.tokens // 8)
    for lines in cut.earlier.portions(limits.tokens):
        yield partial(prompt, lines=lines, task=task)


def _text(reply: AIMessage, limits: Limits) -> str:
    if not (text := without_thoughts(reply).text.strip()):
        raise EmptySummaryError
    return excerpt(text, limits.summary)
