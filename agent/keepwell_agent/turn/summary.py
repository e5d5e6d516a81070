"""Folding the oldest part of the window into the rolling summary."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM

from keepwell_agent import prompts
from keepwell_agent.window import Limits, batches
from keepwell_memory.text import excerpt

log = logging.getLogger(__name__)

_UNSTREAMED = RunnableConfig(tags=[TAG_NOSTREAM])


@dataclass(frozen=True)
class Summarizer:
    """Each form gives the new summary, or None if the model failed."""

    model: BaseChatModel
    limits: Limits

    def fold(self, summary: str, leaving: Sequence[AnyMessage]) -> str | None:
        with _survived():
            for batch in batches(leaving, self.limits):
                prompt = prompts.for_summary(summary, batch, self.limits.summary)
                summary = self._text(self.model.invoke(prompt, _UNSTREAMED))
            return summary
        return None

    async def afold(self, summary: str, leaving: Sequence[AnyMessage]) -> str | None:
        with _survived():
            for batch in batches(leaving, self.limits):
                prompt = prompts.for_summary(summary, batch, self.limits.summary)
                summary = self._text(await self.model.ainvoke(prompt, _UNSTREAMED))
            return summary
        return None

    def _text(self, reply: BaseMessage) -> str:
        if not reply.text.strip():
            raise EmptySummaryError
        return excerpt(reply.text.strip(), self.limits.summary)


class EmptySummaryError(Exception):
    pass


@contextmanager
def _survived() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The error's own text may quote the conversation.
        log.warning("No summary was made (%s), so no message is removed.", type(error).__name__)
