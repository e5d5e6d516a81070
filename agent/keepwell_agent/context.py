"""What a caller sets for one run. Studio shows these fields as a form."""

from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, field_validator

from keepwell_agent.prompts import SYSTEM


class Context(BaseModel):
    """An app may add fields of its own for its tools to read."""

    model_config = ConfigDict(extra="allow", from_attributes=True)

    user_id: str | None = Field(
        default=None,
        description="Whose memory the run uses. An authenticated identity overrides it.",
    )
    model: str | None = Field(
        default=None,
        description="Another model at the configured endpoint. Leave empty for the default.",
    )
    system_prompt: str = Field(
        default=SYSTEM,
        description="The agent's instructions.",
        json_schema_extra={"langgraph_type": "prompt", "langgraph_nodes": ["agent"]},
    )
    remember: bool = Field(
        default=True,
        description="If off, the run recalls as usual and writes nothing to memory.",
    )
    timezone: str | None = Field(
        default=None, description="The user's, such as Europe/Lisbon. By default, the store's."
    )
    metadata: dict[str, Any] | None = Field(
        default=None, description="It is put on all that the run records."
    )
    where: dict[str, Any] | None = Field(
        default=None, description='Narrows recall by metadata, such as {"project": "atlas"}.'
    )
    delegated: bool = Field(
        default=False,
        description="The input is from another agent, so it is stored as the assistant's.",
    )

    @classmethod
    def of(cls, given: Any) -> Self:
        """From what a caller or a parent graph passed: a dict, an object of its own, or nothing."""
        return cls.model_validate(given or {})

    @field_validator("user_id", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | UUID) else value
