"""The model that needs no key. It imports nothing of the agent, and can be deleted whole."""

from keepwell_agent.window import Limits

LIMITS = Limits(
    messages=12, tokens=800, result=300, summary=120, recall=300, profile=200, steps=2, failures=1
)
"""Small limits, since the local model reads slowly."""

# Told that it "remembers", or warned about the user's data, a small model often replies that it
# has no access to any. benchmarks/local_answers.py measures a change of wording.
SYSTEM = (
    "You are a friendly assistant. Reply in a few sentences unless more is asked for. "
    "When the user tells you something, acknowledge it. When notes are given, answer from them."
)
