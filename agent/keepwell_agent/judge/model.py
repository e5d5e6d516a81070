"""The default judge, which asks a chat model."""

from keepwell_agent.judge.claims import Claim, Judge
from keepwell_agent.judge.task import Reading, Verdicts, prompt
from keepwell_agent.models import capacity
from keepwell_agent.models.structured import CutOffError, DeclinedError, Structured, UnreadableError
from keepwell_agent.models.wrappers import ChatModel


def model_judge(model: ChatModel) -> Judge:
    """The default: one call to `model` for all the claims, which sees nothing else."""
    structured = Structured(model, Verdicts)
    with_examples = capacity.needs_examples(capacity.context_tokens(model))

    def read(claims: list[Claim]) -> list[Reading]:
        try:
            verdicts = structured.ask(prompt(claims, with_examples)).verdicts
        except DeclinedError:  # In halves, until the claim that it declines stands alone.
            if len(claims) == 1:
                return ["unrelated"]
            verdicts = []
        except Exception as error:
            if len(claims) == 1 or not (
                capacity.is_overflow(error) or isinstance(error, CutOffError)
            ):
                raise
            verdicts = []
        verdicts.sort(key=lambda verdict: verdict.claim)
        # Some models count from 0, so with a number missing, no verdict is sure of its claim.
        numbers, count = [verdict.claim for verdict in verdicts], len(claims)
        if numbers in (list(range(count)), list(range(1, count + 1))):
            return [verdict.reading for verdict in verdicts]
        if count == 1:
            raise UnreadableError
        return read(claims[: count // 2]) + read(claims[count // 2 :])

    def judge(claims: list[Claim]) -> list[bool]:
        return [
            reading == ("contradicted" if claim.ends else "stated")
            for claim, reading in zip(claims, read(claims), strict=True)
        ]

    return judge
