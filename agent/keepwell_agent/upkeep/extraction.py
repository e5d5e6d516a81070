"""Reading a batch of messages with one model call."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langgraph.constants import TAG_NOSTREAM

from keepwell_agent import prompts, window
from keepwell_agent.upkeep import evidence, verification
from keepwell_agent.upkeep.candidates import BriefExtraction, Extraction
from keepwell_memory import Fact, Message, UserMemory
from keepwell_memory.text import count_tokens, excerpt, rare_terms

BATCH, BATCH_TOKENS, KNOWN = 20, 4_000, 40

_MAY_STATE = re.compile(r"(?i)\b(?:i|my|we|our)\b|" + "|".join(verification.VERBS.values()))


class Extractor:
    def __init__(self, model: BaseChatModel) -> None:
        aside = hasattr(model, "background")  # The local model, which must not hold up a reply.
        self._model = model.model_copy(update={"background": True}) if aside else model
        self.is_small = window.is_small(model)

    @cached_property
    def _structured(self) -> Runnable[Any, Any]:
        return self._model.with_structured_output(BriefExtraction if self.is_small else Extraction)

    def batch(self, unread: Sequence[tuple[Message, int]]) -> list[Message]:
        """The next batch, oldest first. Each failure shrinks it, to single out a bad message."""
        tries = unread[0][1]
        room = 1 if self.is_small else max(1, BATCH // 5 ** min(tries, 2))
        batch, tokens = [], 0
        for message in (message for message, failed in unread if failed == tries):
            batch.append(message)
            if self.reads(message):
                room, tokens = room - 1, tokens + count_tokens(self._shown(message))
            if not room or tokens > BATCH_TOKENS:
                break
        batch.reverse()
        return sorted(batch, key=lambda message: message.at)

    def reads(self, message: Message) -> bool:
        """A small model is slow, so it gets only what could pass verification."""
        if not self.is_small:
            return True
        clauses = evidence.passages(self._shown(message))
        stated = (_MAY_STATE.search(each.clause) and each.is_asserted for each in clauses)
        return message.role in ("user", "document") and any(stated)

    def extract(self, user: UserMemory, batch: Sequence[Message]) -> tuple[int, int]:
        """Returns how many facts and relations passed verification."""
        read = list(filter(self.reads, batch))
        known = _bearing_on(read, user.facts()) if read else []
        extracted = verification.verify(self._ask(read, known), read, known)
        stored = user.work_queue().save(batch, [fact.id for fact in known], extracted)
        return len(extracted.facts) * stored, len(extracted.edges) * stored

    def _ask(self, read: Sequence[Message], known: Sequence[Fact]) -> Extraction | BriefExtraction:
        if not read:
            return Extraction(facts=[], relations=[])
        if self.is_small:
            prompt = prompts.for_brief_extraction(" ".join(map(self._shown, read)))
        else:
            prompt = prompts.for_extraction([(m, self._shown(m)) for m in read], known)
        found = self._structured.invoke(prompt, {"tags": [TAG_NOSTREAM]})
        if not isinstance(found, Extraction | BriefExtraction):
            raise NoStructuredAnswerError
        return found

    def _shown(self, message: Message) -> str:
        in_full = message.role in ("user", "document") and not self.is_small
        return excerpt(message.text, 2_000 if in_full else 300)


class NoStructuredAnswerError(Exception):
    pass


def _bearing_on(batch: Sequence[Message], facts: list[Fact]) -> list[Fact]:
    """The facts that the batch is likeliest to change."""
    words = rare_terms(" ".join(message.text[:5_000] for message in batch))
    return sorted(facts, key=lambda f: len(words & rare_terms(f.text)) + 2 * f.changeable)[-KNOWN:]
