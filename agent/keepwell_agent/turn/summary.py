"""Folding the oldest part of the window into the rolling summary."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM

from keepwell_agent import prompts
from keepwell_agent.models import capacity
from keepwell_agent.models.thinking import without_thoughts
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.window import Limits, batches, limits_for
from keepwell_memory import safe_cause
from keepwell_memory.text import excerpt

log = logging.getLogger(__name__)

_UNSTREAMED = RunnableConfig(tags=[TAG_NOSTREAM])


class Summarizer:
    """Each form gives the new summary, or None if the model failed."""

    def __init__(self, model: ChatModel) -> None:
        self._model, self._size = model, capacity.context_tokens(model)

    def fold(self, summary: str, leaving: Sequence[AnyMessage], limits: Limits) -> str | None:
        with self._survived(limits := self._fitting(limits)):
            for batch in batches(leaving, limits):
                prompt = prompts.for_summary(summary, batch, limits.summary)
                summary = _text(self._model.invoke(prompt, _UNSTREAMED), limits)
            return summary
        return None

    async def afold(
        self, summary: str, leaving: Sequence[AnyMessage], limits: Limits
    ) -> str | None:
        with self._survived(limits := self._fitting(limits)):
            for batch in batches(leaving, limits):
                prompt = prompts.for_summary(summary, batch, limits.summary)
                summary = _text(await self._model.ainvoke(prompt, _UNSTREAMED), limits)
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
            log.warning("No summary was made, so no message is removed: %s", safe_cause(error))


class EmptySummaryError(Exception):
    pass


def _text(reply: AIMessage, limits: Limits) -> str:
    if not (text := without_thoughts(reply).text.strip()):
        raise EmptySummaryError
    return excerpt(text, limits.summary)
