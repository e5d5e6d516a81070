"""What the extracting model answers with. A small model is asked for the brief forms."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Category = Literal[
    "identity", "health", "preference", "home", "work", "family", "possession", "plan", "other"
]
Key = Literal[
    "name", "age", "birthday", "home", "employer", "job", "partner", "car", "phone", "email"
]


class _Strict(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


class BriefFact(_Strict):
    quote: str = Field(description="The words that state it, copied exactly from one message.")
    category: Category


class FactCandidate(BriefFact):
    text: str = Field(description="One short statement that stands alone, in the message's words.")
    key: Key | None = Field(None, description="Only if it is the user's own, and current.")
    importance: float | None = Field(
        None, description="0 to 1. From 0.7 it is in every prompt, as an allergy should be."
    )
    restates: int | None = Field(None, description="The number of a known fact that says the same.")
    replaces: int | None = Field(
        None, description="The number of a known fact that it contradicts."
    )
    expires: str | None = Field(None, description="The ISO date from which it is over, if any.")


class BriefRelation(_Strict):
    quote: str = Field(description="The words that state it, copied exactly from one message.")
    subject: str = Field(description="The name of the one that depends or acts.")
    relation: str = Field(
        description="CALLS, CONSUMES, PUBLISHES_TO, READS_FROM, WRITES_TO, DEPLOYED_TO, "
        "DEPENDS_ON, or another verb such as WORKS_AT."
    )
    object: str


class RelationCandidate(BriefRelation):
    subject_type: str | None = Field(None, description="Such as service, queue, person, product.")
    object_type: str | None = None
    ended: bool | None = Field(None, description="True if the quote says that it no longer holds.")


class BriefExtraction(BaseModel):
    """The lasting facts and the relations that the messages state."""

    facts: list[BriefFact] = Field(max_length=4)
    relations: list[BriefRelation] = Field(max_length=4)


class Extraction(BaseModel):
    """The lasting facts and the relations that the messages state."""

    facts: list[FactCandidate]
    relations: list[RelationCandidate]
