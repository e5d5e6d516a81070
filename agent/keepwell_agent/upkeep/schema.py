"""What the extracting model answers with."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Category = Literal[
    "identity", "health", "preference", "home", "work", "family", "possession", "plan", "other"
]
Key = Literal[
    "name", "age", "birthday", "home", "employer", "job", "partner", "car", "phone", "email"
]
Standing = Literal["health", "diet", "money", "mobility", "tools", "other limit", "instruction"]


class Strict(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


class FactCandidate(Strict):
    quote: str = Field(description="The words that state it, copied exactly from one message.")
    text: str = Field(description="One short statement that stands alone, in the same language.")
    category: Category
    standing: Standing | None = Field(
        default=None, description="For a limit that advice must respect, or a standing instruction."
    )
    key: Key | None = Field(default=None, description="Only if it is the user's own, and current.")
    importance: float | None = Field(
        default=None, description="0 to 1. From 0.7 it is in every prompt, as an allergy should be."
    )
    restates: int | None = Field(default=None, description="The known fact that says the same.")
    replaces: int | None = Field(default=None, description="The known fact that it contradicts.")
    date: str | None = Field(default=None, description="For an event, its ISO date.")
    last_date: str | None = Field(default=None, description="For an event of several days.")
    yearly: bool | None = Field(default=None, description="True for a birthday or an anniversary.")
    expires: str | None = Field(default=None, description="The ISO date from which it is over.")


class RelationCandidate(Strict):
    quote: str = Field(description="The words that state it, copied exactly from one message.")
    subject: str = Field(description="The name of the one that depends or acts.")
    relation: str = Field(
        description="CALLS, CONSUMES, PUBLISHES_TO, READS_FROM, WRITES_TO, DEPLOYED_TO, "
        "DEPENDS_ON, or another verb such as WORKS_AT."
    )
    object: str
    subject_type: str | None = Field(default=None, description="Such as service, queue or person.")
    object_type: str | None = None
    ended: bool | None = Field(default=None, description="True if it no longer holds.")


class TitleCandidate(Strict):
    conversation: int
    title: str = Field(description="A few words, in its language.")


class Extraction(BaseModel):
    """The lasting facts and the relations that the messages state."""

    facts: list[FactCandidate]
    relations: list[RelationCandidate]
    titles: list[TitleCandidate] | None = None
