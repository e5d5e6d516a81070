"""What a caller sets for one run. Studio shows these fields as a form."""

from pydantic import BaseModel, ConfigDict, Field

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
