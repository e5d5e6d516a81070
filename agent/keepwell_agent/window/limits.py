"""How large the parts of a prompt may be, for a model of some size."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

from keepwell_memory import InvalidInputError

WINDOW_SHARE = 0.36
"""Of a large model's room. Every step pays for the window, so it isn't as large as it could be."""
BESIDE_THE_WINDOW = 6_000
"""Tokens for the summary, the profile and the notes."""


class _Usual(int):
    """A limit that the caller has left out, so that it can follow the model."""


@dataclass(frozen=True)
class Limits:
    """How large the parts of a prompt may be, and how long a turn may go on.

    Those that you leave out follow the model. The defaults are for a model of unknown size.
    """

    messages: int = _Usual(30)
    """In the window, once their words take more than `talk`."""
    tokens: int = _Usual(8_000)
    """For the window's messages and the log of those that left, together."""
    result: int = _Usual(2_000)
    """Tokens for one tool result."""
    summary: int = _Usual(600)
    """Tokens for the summary."""
    recall: int = _Usual(2_500)
    """Tokens for the notes. Only as many are used as there is evidence."""
    profile: int = _Usual(1_000)
    """Tokens for the profile."""
    steps: int = _Usual(300)
    """Rounds of tool calls in one turn."""
    failures: int = _Usual(10)
    """Rounds in a row in which every tool call fails."""
    working: int = _Usual(0)
    """Calls and results of the turn in progress that don't count as `messages`."""
    talk: int = _Usual(0)
    """Tokens of the user's and the agent's own words that stay, in any number of messages."""

    def within(self, other: "Limits") -> "Limits":
        """A copy with no size above the other's."""
        lower = Limits(*map(min, astuple(self), astuple(other)))
        return replace(lower, steps=self.steps, failures=self.failures)

    def overridden(self, given: "GivenLimits | None") -> "Limits":
        """A copy with the limits that a caller has set."""
        if isinstance(given, Limits):
            given = {name: n for name, n in vars(given).items() if not isinstance(n, _Usual)}
        given = dict(given or {})
        for name, number in given.items():
            if name not in vars(self):
                raise InvalidInputError(f"{name!r} is none of the limits {', '.join(vars(self))}.")
            if not isinstance(number, int) or number < 0:
                raise InvalidInputError(f"The limit {name!r} must be a whole number, from 0.")
        if "messages" in given:  # Then it is meant to the letter.
            given.setdefault("talk", 0)
        return replace(self, **given)


GivenLimits = Limits | Mapping[str, int]


def limits_for(context: int | None, tools: int = 0) -> Limits:
    """The limits for a model that takes `context` tokens, of which its tools use `tools`."""
    usual = Limits()
    if context is None:
        return usual
    room = max(context * 4 // 5 - tools, 500)  # A fifth is for the instructions and the reply.
    most = max(room // 2, room - BESIDE_THE_WINDOW)
    tokens = min(most, max(3 * usual.tokens, int(room * WINDOW_SHARE)))
    return Limits(
        tokens=tokens,
        result=max(tokens // 3, min(tokens // 2, 500)),
        summary=min(room // 10, max(usual.summary, min(tokens // 20, 3_000))),
        recall=min(room // 5, usual.recall),
        profile=min(room // 8, max(usual.profile, min(room // 50, 2_000))),
        talk=int(usual.tokens),
    )
