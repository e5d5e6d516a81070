"""The model that needs no key. It imports nothing of the agent, and can be deleted whole."""

from keepwell_agent.window import Limits

LIMITS = Limits(
    messages=12, tokens=800, result=300, summary=120, recall=300, profile=200, steps=2, failures=1
)
"""Small limits, since the local model reads slowly."""

# benchmarks/local_notes.py measures a change of wording.
SYSTEM = (
    "You are a friendly assistant. Reply in the user's language, in a few sentences unless more is "
    "asked for. Notes are what this user told you earlier, and the latest is true. If the user's "
    "allergy, medicine, condition or limit bears on the question, name it first, and then suggest "
    "only what is safe with it. Don't mention notes that have no bearing."
)
