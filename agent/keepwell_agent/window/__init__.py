"""The window: the part of a thread that the model sees word for word. Pure functions only."""

from keepwell_agent.window.cutting import Cut, cut, is_full, split, staying
from keepwell_agent.window.earlier import Earlier
from keepwell_agent.window.excerpts import batches, shorten
from keepwell_agent.window.limits import GivenLimits, Limits, limits_for
from keepwell_agent.window.messages import (
    calls_of,
    is_plain_text,
    is_question,
    question_at,
    reply_at,
    size,
)

__all__ = [
    "Cut",
    "Earlier",
    "GivenLimits",
    "Limits",
    "batches",
    "calls_of",
    "cut",
    "is_full",
    "is_plain_text",
    "is_question",
    "limits_for",
    "question_at",
    "reply_at",
    "shorten",
    "size",
    "split",
    "staying",
]
