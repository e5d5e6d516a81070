"""What any judge is asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

ENDED = "This is no longer true: "
"""Begins the text of a claim that only retracts something."""
RUN = "run"
"""The `role` of a claim about a lesson. Its `said` has the steps of a run, one a line."""


@dataclass(frozen=True)
class Claim:
    text: str
    """What is to be remembered."""
    said: str
    """The message that is supposed to state it. Of a long one, its start and the part that does."""
    asked: str = ""
    """What the assistant had said just before."""
    role: str = "user"
    """Whose message it is. From the assistant or a tool, it must not be about the user.

    For a lesson, it is "run".
    """
    replaces: str | None = None
    """If set, the question is instead whether what was said ends this known fact."""
    details: str = ""
    """The fact's topic, date and amount, where it has them."""
    on: date | None = None
    """The day of the message."""
    earlier: str = ""
    """What the user had said just before."""
    known: tuple[str, ...] = ()
    """The known facts that were relied on, to make it of those words."""
    later: str = ""
    """What the user said next, which may tell who or what they meant."""

    @property
    def ends(self) -> str | None:
        """The text of the known fact that the claim replaces or retracts, if it does."""
        if self.replaces:
            return self.replaces
        if self.text.startswith(ENDED):
            return self.text.removeprefix(ENDED)
        return None


Judge = Callable[[list[Claim]], Sequence[bool]]
"""Says of each claim whether it holds. If it raises, none of them is stored."""


def agree(claims: list[Claim]) -> list[bool]:
    """The judge that agrees with all claims, for when there is no model to ask."""
    return [True] * len(claims)
