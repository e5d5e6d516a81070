"""An app's pydantic model, whose fields are the keys of facts."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.records import Fact

M = TypeVar("M", bound=BaseModel)


def field_value(model: type[BaseModel], name: str, given: Any) -> Any:
    """A value as JSON, once its field has accepted it. A list or an object may come as text."""
    field = model.model_fields[name]
    shape: Any = Annotated[field.annotation, *field.metadata, None]
    adapter = TypeAdapter[Any](shape)
    readings = [given]
    with suppress(TypeError, ValueError):
        readings.append(json.loads(given))
    for reading in readings:
        with suppress(ValidationError):
            value = adapter.dump_python(adapter.validate_json(json.dumps(reading)), mode="json")
            if not _is_refused(model, name, value):
                return value
    raise InvalidInputError(f"That is no value for the field {name!r}.")


def filled(model: type[M], facts: Iterable[Fact]) -> M:
    """A model filled from facts, oldest first. A field whose fact doesn't fit has its default."""
    names = {name.casefold(): name for name in model.model_fields}
    values = {}
    for fact in facts:
        if name := names.get((fact.key or "").casefold()):
            given = fact.text if fact.value is None else fact.value
            with suppress(InvalidInputError):
                values[name] = field_value(model, name, given)
    if missing := [n for n, f in model.model_fields.items() if f.is_required() and n not in values]:
        raise NotFoundError(f"No fact gives {missing[0]!r}. Give that field a default.")
    return model.model_validate_json(json.dumps(values), by_name=True)


def _is_refused(model: type[BaseModel], name: str, value: Any) -> bool:
    """Whether one of the model's own validators refuses a field's value, with no other field."""
    try:
        with suppress(LookupError, AttributeError):
            model.model_validate_json(json.dumps({name: value}), by_name=True)
    except ValidationError as error:
        return any(each["loc"][:1] == (name,) for each in error.errors())
    return False
