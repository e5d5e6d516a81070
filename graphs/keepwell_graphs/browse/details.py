"""The fields of a fact's form besides its text: amount, unit, day, due day and topic."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from keepwell_graphs.browse import figures
from keepwell_memory import Fact, InvalidInputError

LABELS = {"amount": "amount", "unit": "unit", "on": "day", "due": "due day", "topic": "topic"}


def of(fact: Fact) -> dict[str, str]:
    """What the form that corrects a fact is filled with."""
    return {
        "amount": "" if fact.amount is None else fact.formula or f"{fact.amount:f}",
        "unit": fact.unit or "",
        "on": str(fact.on or ""),
        "due": str(fact.due or ""),
        "topic": fact.topic if fact.has_named_topic else "",
    }


def arguments(form: Mapping[str, str]) -> dict[str, Any]:
    """What a form gives `remember` or `revise`.

    A correction's form also sends what each field was filled with, as `was_amount` and so on.
    A field that is unchanged is left out, so that an amount can follow its number in the text.
    """
    typed = {name: form.get(name, "").strip() for name in LABELS}
    changed = {name: typed[name] for name in LABELS if typed[name] != form.get(f"was_{name}", "")}
    for name, text in changed.items():
        if not text:
            raise InvalidInputError(
                f"A correction can change the {LABELS[name]}, but can't take it away. "
                "To be rid of it, retract the fact and add it again."
            )
    if "unit" in changed and not typed["amount"]:
        unit = changed.pop("unit")
        if unit != form.get("usual_unit"):  # A log's page fills that in, for any new fact.
            raise InvalidInputError("A unit needs an amount.")
    given: dict[str, Any] = {name: changed[name] for name in ("unit", "topic") if name in changed}
    if "amount" in changed:
        given["value"], given["formula"] = figures.read(changed["amount"])
    return given | {name: _day(changed[name], name) for name in ("on", "due") if name in changed}


def are_saved(fact: Fact, text: str, given: Mapping[str, Any]) -> bool:
    """Whether a fact already has a text, and all that `arguments` gave."""
    held = {name: getattr(fact, name) for name in given} | {"value": fact.amount}
    return fact.text == text and all(given[name] in (None, held[name]) for name in given)


def _day(text: str, field: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InvalidInputError(f"Write the {LABELS[field]} like 2025-03-31.") from None
