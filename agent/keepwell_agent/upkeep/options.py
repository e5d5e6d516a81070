"""What an app tells the extractor: its own instructions, and the fields of a typed profile."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, create_model

from keepwell_agent.upkeep.schema import Extraction, Learned, ProfileField
from keepwell_memory import InvalidInputError

INSTRUCTIONS = "The app's own instructions, which come before those above:\n{instructions}"
FIELDS = """The app keeps a profile of the user, with the fields of this JSON Schema. When a \
message gives or changes one, give a fact under fields, with the field's name as key, and its \
whole new value as value. Write a list or an object as JSON text.
{schema}"""


@dataclass(frozen=True)
class ExtractionOptions:
    """What an app asks of the extractor, through `build_upkeep`."""

    instructions: str | None = None
    """What to look for and what to pass over."""
    schema: type[BaseModel] | None = None
    """A typed profile. Each of its fields is a key."""

    def __post_init__(self) -> None:
        is_a_model = isinstance(self.schema, type) and issubclass(self.schema, BaseModel)
        if self.schema and not is_a_model:
            raise InvalidInputError("`schema` must be a pydantic model's class.")

    def instructions_text(self) -> str:
        """The app's instructions, to be appended to a task. Empty if it has none."""
        if not self.instructions:
            return ""
        return "\n\n" + INSTRUCTIONS.format(instructions=self.instructions)

    def fields_text(self) -> str:
        """How to fill the app's schema, to be appended to a task. Empty if it has none."""
        if not self.schema:
            return ""
        shape = self.schema.model_json_schema(by_alias=False)
        return "\n\n" + FIELDS.format(schema=json.dumps(shape, ensure_ascii=False))

    def answer_type(self, *, lessons: bool = False) -> type[Extraction]:
        """What the model answers with. It has a list for the schema's fields, and for `lessons`."""
        more: dict[str, Any] = {}
        if self.schema:
            more["fields"] = (list[ProfileField], [])
        if lessons:
            more["lessons"] = (list[Learned], [])
        if not more:
            return Extraction
        return create_model("Extraction", __base__=Extraction, __doc__=Extraction.__doc__, **more)
