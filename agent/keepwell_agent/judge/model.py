"""The default judge, which asks a chat model."""

from keepwell_agent.judge.claims import Claim, Judge
from keepwell_agent.judge.task import Reading, Verdict, Verdicts, prompt
from keepwell_agent.models import capacity
from keepwell_agent.models.halving import in_halves, split_list
from keepwell_agent.models.structured import CutOffError, DeclinedError, Structured, UnreadableError
from keepwell_agent.models.wrappers import ChatModel


class MisnumberedError(UnreadableError):
    """The answer doesn't have exactly one verdict for each claim."""


def model_judge(model: ChatModel) -> Judge:
    """The default: one call to `model` for all the claims, which sees nothing else."""
    structured = Structured(model, Verdicts)
    with_examples = capacity.needs_examples(capacity.context_tokens(model))

    def ask(claims: list[Claim]) -> list[Reading]:
        try:
            answer = structured.ask(prompt(claims, with_examples))
        except DeclinedError:
            if len(claims) > 1:
                raise
            return ["unrelated"]  # The claim that the model declines now stands alone.
        return _in_order(answer.verdicts, len(claims))

    def judge(claims: list[Claim]) -> list[bool]:
        readings: list[Reading] = []
        for _, answer in in_halves(claims, ask, split=split_list, on=_fewer_claims_may_help):
            readings += answer
        return [_holds(claim, reading) for claim, reading in zip(claims, readings, strict=True)]

    return judge


def _in_order(verdicts: list[Verdict], count: int) -> list[Reading]:
    """The readings of `count` claims, in the order of the claims.

    Some models count from 0, so with a number missing, no verdict is sure of its claim.
    """
    verdicts = sorted(verdicts, key=lambda verdict: verdict.claim)
    numbers = [verdict.claim for verdict in verdicts]
    if numbers not in (list(range(count)), list(range(1, count + 1))):
        raise MisnumberedError
    return [verdict.reading for verdict in verdicts]


def _fewer_claims_may_help(error: Exception) -> bool:
    is_bad_answer = isinstance(error, DeclinedError | CutOffError | MisnumberedError)
    return is_bad_answer or capacity.is_overflow(error)


def _holds(claim: Claim, reading: Reading) -> bool:
    """A claim that ends a known fact holds if the message contradicts that fact."""
    return reading == ("contradicted" if claim.ends else "stated")
