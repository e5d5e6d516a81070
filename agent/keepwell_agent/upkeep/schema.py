"""What the models of upkeep answer with. Their tasks explain each field.

A class's name and docstring go to the model with its schema, so notes for people are comments.
"""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
)

Category = Literal[
    "identity", "health", "preference", "home", "work", "family", "possession", "plan", "other"
]
Key = Literal[
    "name", "age", "birthday", "home", "employer", "job", "partner", "car", "phone", "email"
]
Standing = Literal[
    "identity", "health", "diet", "money", "mobility", "tools", "other limit", "instruction"
]


FieldValue = Annotated[
    Any,
    WithJsonSchema({"anyOf": [{"type": each} for each in ("string", "number", "boolean", "null")]}),
]
"""The value for a field of an app's schema. A list or an object comes as JSON text."""


def _or_none(given: Any, validate: Any) -> Any:
    try:
        return validate(given)
    except ValidationError:
        return None


Lenient = WrapValidator(_or_none)
"""Makes a value that doesn't fit None. Not every endpoint holds a model to the schema, and one odd
label must not fail a batch."""


# The schema of a subclass allows no other fields, as some endpoints demand.
class Strict(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


class FactCandidate(Strict):
    number: int | None = None
    message: int | None = None
    quote: str
    text: str
    topic: str | None = None
    category: Annotated[Category | None, Lenient] = None
    standing: Annotated[Standing | None, Lenient] = None
    key: Annotated[Key | None, Lenient] = None
    value: Annotated[float | None, Lenient] = None
    unit: str | None = None
    tag: str | None = None
    date: str | None = None
    last_date: str | None = None
    yearly: bool | None = None
    expires: str | None = None
    review: str | None = None
    restates: int | None = None
    replaces: int | None = None
    uses: list[int] | None = None


class EndingCandidate(Strict):
    message: int | None = None
    quote: str
    ends: int
    uses: list[int] | None = None


class RelationCandidate(Strict):
    message: int | None = None
    quote: str
    subject: str
    relation: str
    object: str
    subject_type: str | None = None
    object_type: str | None = None
    ended: bool | None = None


class TitleCandidate(Strict):
    conversation: int
    title: str | None = None
    digest: str | None = None


class Extraction(BaseModel):
    """What the messages add to memory, change in it and end."""

    facts: list[FactCandidate]
    endings: list[EndingCandidate] | None = None
    relations: list[RelationCandidate]
    titles: list[TitleCandidate] | None = None


class Digests(BaseModel):
    """A title and a digest for each conversation."""

    titles: list[TitleCandidate] | None = None


class Decision(Strict):
    number: int
    verdict: Literal["holds", "over", "gives way", "superseded"]
    by: int | None = None
    review: str | None = None


class TopicName(Strict):
    old: str
    new: str


class Review(BaseModel):
    """What becomes of the facts in question, and a name for each unnamed topic."""

    decisions: list[Decision]
    topics: list[TopicName] | None = None
