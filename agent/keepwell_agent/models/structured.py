"""Getting an answer of a given shape by whatever an endpoint has: a schema, a tool, or text."""

import inspect
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar, cast

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, AnyMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langgraph.constants import TAG_NOSTREAM
from openai import BadRequestError, ContentFilterFinishReasonError, LengthFinishReasonError
from pydantic import TypeAdapter, ValidationError

from keepwell_agent.models import dialects
from keepwell_agent.models.capacity import is_busy, is_cut_off, is_overflow, is_refusal
from keepwell_agent.models.thinking import without_thoughts
from keepwell_agent.models.wrappers import ChatModel, adapted, inner_models, profile
from keepwell_memory.errors import SetupError, http_status

T = TypeVar("T")

IN_TEXT = "Reply with one JSON object and nothing else. It must fit this JSON Schema:\n{schema}"
SCHEMA, TOOL, TEXT = "json_schema", "function_calling", "text"

# langchain-openai gives this at each structured answer, and it quotes the answer.
warnings.filterwarnings("ignore", r"Pydantic serializer warnings:\s.*field_name='parsed'")


class UnreadableError(SetupError):
    def __init__(self) -> None:
        super().__init__(
            "The model's answer wasn't the JSON that was asked for. "
            "If that keeps happening, use a more capable model."
        )


class CutOffError(SetupError):
    def __init__(self) -> None:
        super().__init__("The model's answer was cut off. Let it write more tokens.")


class DeclinedError(SetupError):
    def __init__(self) -> None:
        super().__init__("The model, or its provider's filter, declined to answer.")


class Structured(Generic[T]):
    """Asks one model for one shape, and starts with the way that worked last.

    Args:
        model: The chat model.
        schema: A pydantic model, a dataclass, a `TypedDict`, or a JSON Schema with a title.
    """

    def __init__(self, model: ChatModel, schema: type[T] | dict[str, Any]) -> None:
        self._model = model
        self._schema = schema
        shape: Any = dict if isinstance(schema, dict) else schema
        self._type = TypeAdapter[T](shape)
        self.json_schema = schema if isinstance(schema, dict) else self._type.json_schema()
        first = inner_models(model)[0]
        if "method" not in _options(first):  # It has one way, which `_set_up_for` finds.
            self._ways = [SCHEMA]
        elif profile(first).get("structured_output") is False:
            self._ways = [TOOL, TEXT]
        else:
            self._ways = [SCHEMA, TOOL, TEXT]

    def ask(self, prompt: Sequence[AnyMessage]) -> T:
        """The model's answer to the prompt, in the shape of the schema.

        Another way is tried if one is refused or ignored, but not if the call fails.
        """
        ways = self._ways
        for way in ways:
            try:
                answer = self._ask(way, prompt)
                break
            except Exception as error:
                if way == ways[-1] or not _is_unsupported(error):
                    raise
        self._ways = [way, *(other for other in ways if other != way)]
        return answer

    def read(self, text: str) -> T:
        """The first JSON object in a text that fits, whatever fences or words are around it."""
        text = without_thoughts(AIMessage(text)).text
        try:
            return self._first_valid(_objects(text))
        except UnreadableError:
            if '{"' in "".join(text.split()) and text.count("{") > text.count("}"):
                raise CutOffError from None
            raise

    def _ask(self, way: str, prompt: Sequence[AnyMessage]) -> T:
        model = adapted(self._model, partial(self._prepared, way))
        try:
            answer = model.invoke(list(prompt), {"tags": [TAG_NOSTREAM]})
        except ValidationError as error:  # OpenAI's client parses by itself, and minds a fence.
            first = error.errors()[0]
            return self.read(first["input"] if first["type"] == "json_invalid" else "")
        except OutputParserException as error:
            return self.read(error.llm_output or "")
        except LengthFinishReasonError:
            raise CutOffError from None
        except ContentFilterFinishReasonError:
            raise DeclinedError from None
        except BadRequestError as error:  # Azure filters the prompt too.
            if error.code == "content_filter":
                raise DeclinedError from None
            raise
        if isinstance(answer, dict) and "parsing_error" in answer:
            is_parsed = answer["parsed"] is not None and not is_cut_off(answer["raw"])
            answer = answer["parsed"] if is_parsed else answer["raw"]
        if isinstance(answer, AIMessage):
            if is_refusal(answer):
                raise DeclinedError
            if is_cut_off(answer):
                raise CutOffError
            with suppress(UnreadableError):
                return self._first_valid([call["args"] for call in answer.tool_calls])
            return self.read(answer.text)
        return self._first_valid([answer])

    def _prepared(self, way: str, model: Any) -> ChatModel:
        """A bare model that answers in this way, and caches all of a prompt but its question."""
        answering = self._set_up_for(way, model)
        steps: list[Any] = [] if answering else [self._with_schema]
        if dialects.has_one(model):
            steps.append(partial(dialects.for_one_question, model))
        chain: Any = answering or model
        for step in reversed(steps):
            chain = RunnableLambda[Any, Any](step).pipe(chain)
        return cast(ChatModel, chain)

    def _set_up_for(self, way: str, model: Any) -> ChatModel | None:
        """A bare model, made to answer in this way. None if it must be asked in text."""
        wanted = {"method": way, "include_raw": True}
        options = {name: value for name, value in wanted.items() if name in _options(model)}
        # A dataclass or a `TypedDict` is read differently by each provider's class.
        is_pydantic = hasattr(self._schema, "model_validate")
        schema = self._schema if is_pydantic else self.json_schema
        if way != TEXT:
            with suppress(NotImplementedError, ValueError):  # The class lacks this way.
                return model.with_structured_output(schema, **options)  # type: ignore[no-any-return]
        return None

    def _with_schema(self, prompt: list[AnyMessage]) -> list[AnyMessage]:
        system, *rest = prompt
        task = IN_TEXT.format(schema=json.dumps(self.json_schema))
        return [SystemMessage(f"{system.text}\n\n{task}"), *rest]

    def _first_valid(self, candidates: Sequence[Any] | Iterator[Any]) -> T:
        for candidate in candidates:
            with suppress(ValidationError):
                return self._type.validate_python(candidate)
        raise UnreadableError


def _options(model: Any) -> set[str]:
    return set(inspect.signature(model.with_structured_output).parameters)


def _is_unsupported(error: Exception) -> bool:
    is_refused = http_status(error) in (400, 422, 501) and not is_overflow(error)
    return (is_refused and not is_busy(error)) or isinstance(error, UnreadableError)


def _objects(text: str) -> Iterator[Any]:
    """Each JSON object in a text, whatever stands between them."""
    end = 0
    while (start := text.find("{", end)) >= 0:
        try:
            found, end = json.JSONDecoder().raw_decode(text, start)
        except ValueError:
            end = start + 1
        else:
            yield found
