"""The default judge, which asks a chat model."""

from keepwell_agent.judge.claims import Claim, Judge
from keepwell_agent.judge.task import Reading, Verdicts, prompt
from keepwell_agent.models import capacity
from keepwell_agent.models.structured import Structured, UnreadableError
from keepwell_agent.models.wrappers import ChatModel


def model_judge(model: ChatModel) -> Judge:
    """The default: one call to `model` for all the claims, which sees nothing else."""
    structured = Structured(model, Verdicts)
    with_examples = capacity.has_room_for_examples(capacity.context_tokens(model))

    def read(claims: list[Claim]) -> list[Reading]:
        try:
            verdicts = structured.ask(prompt(claims, with_examples)).verdicts
        except Exception as error:
            if len(claims) == 1 or not capacity.is_overflow(error):
                raise
            half = len(claims) // 2
            return read(claims[:half]) + read(claims[half:])
        readings = {each.claim: each.reading for each in verdicts}
        if len(readings) == len(claims):  # Some models count from 0.
            return [readings[number] for number in sorted(readings)]
        skipped = {n: claim for n, claim in enumerate(claims, 1) if n not in readings}
        if len(skipped) == len(claims):
            raise UnreadableError
        if skipped:
            readings |= zip(skipped, read(list(skipped.values())), strict=True)
        return [readings[number] for number in range(1, len(claims) + 1)]

    def judge(claims: list[Claim]) -> list[bool]:
        return [
            reading == ("contradicted" if claim.ends else "stated")
            for claim, reading in zip(claims, read(claims), strict=True)
        ]

    return judge
