"""A run that meets a trap, and what a strong model makes of it."""

from keepwell_agent.testing import call
from support import said

WHEN = "Helm refuses an upgrade because another operation is in progress"
DO = "Roll the release back to its last deployed revision, then upgrade again."
ERROR = "Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress"
SEEN = f"shell(command=helm upgrade acme-billing ./chart)\n{ERROR}"
FIXED = "Rollback was a success! Happy Helming!"


def step(id, command, result, **fields):
    return said(result, "tool", id=id, source=f"shell(command={command})", **fields)


def run(user, thread="run"):
    """The user's task, a step that fails, one that works, and the reply."""
    return user.record(
        [
            said("Ship the new billing chart for Acme", id=f"{thread}-task"),
            step(f"{thread}-wrong", "helm upgrade acme-billing ./chart", ERROR),
            step(f"{thread}-right", "helm rollback acme-billing 41", FIXED),
            said("It is out. A stuck release had to be rolled back first.", "assistant"),
        ],
        thread=thread,
    )


def learned(wrong=(2, "another operation"), right=(3, "Rollback was a success"), **more):
    steps = {"wrong": wrong, "right": right}
    cited = {name: {"message": n, "quote": quote} for name, (n, quote) in steps.items()}
    lesson = {"when": WHEN, "do": DO, "restates": 0, "replaces": 0, **cited, **more}
    return call("Extraction", lessons=[lesson])
