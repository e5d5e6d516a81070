"""A small chat model that runs in this process, on the CPU, with no key or server."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import (
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
)
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable

from keepwell_agent.local import engine
from keepwell_memory.text import text_of, well_formed

Turn = tuple[str, str]
Schema = dict[str, Any]

PROFILE = ModelProfile(max_input_tokens=8192, tool_calling=False)


class LocalChat(BaseChatModel):
    """Granite 3.3 2B through mistral.rs. It loads when it is first called.

    It picks tools too poorly to be given any (see docs/benchmarks.md), and its profile says so.
    """

    max_tokens: int = 256
    background: bool = False
    """Run in a second process at the lowest priority, so as never to hold up a reply."""
    profile: ModelProfile | None = PROFILE

    @property
    def _llm_type(self) -> str:
        return "keepwell-local"

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Runnable[Any, Any]:
        """A model that answers with an instance of `schema`, which must be a pydantic class."""
        longer = self.model_copy(update={"max_tokens": 3 * self.max_tokens})
        answer = longer.bind(schema=schema.model_json_schema())
        return answer | PydanticOutputParser(pydantic_object=schema)

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return generate_from_stream(self._stream(messages, *args, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        schema: Schema | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        if schema:
            yield self._constrained(_turns(_with_shape(messages, schema)), schema)
        else:
            yield from self._complete(_turns(messages), stop_seqs=stop)

    def _constrained(self, turns: list[Turn], schema: Schema) -> ChatGenerationChunk:
        """A whole answer, in JSON that fits the schema."""
        # Left free, a small model pads its JSON with white space until it runs out of tokens.
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = json.dumps({**schema, "additionalProperties": False, "x-guidance": spacing})
        first, *rest = self._complete(turns, grammar=grammar, grammar_type="json_schema")
        return first + rest

    def _complete(self, turns: list[Turn], **options: Any) -> Iterator[ChatGenerationChunk]:
        # A space keeps text from being read as one of the chat template's own tokens.
        safe = [
            {"role": role, "content": well_formed(text).replace("<|", "< |")}
            for role, text in turns
        ]
        complete = engine.complete_aside if self.background else engine.complete
        for text, reason in complete({"messages": safe, "max_tokens": self.max_tokens, **options}):
            info = {"finish_reason": reason} if reason else None
            yield ChatGenerationChunk(message=AIMessageChunk(content=text), generation_info=info)


def _with_shape(messages: list[BaseMessage], schema: Schema) -> list[BaseMessage]:
    """The messages, with the schema unless they have example answers.

    A model that is held to JSON and isn't told why takes it for the start of a tool call.
    """
    if any(message.type == "ai" and message.text.startswith("{") for message in messages):
        return messages
    return [*messages, HumanMessage(f"Answer in JSON with this schema: {json.dumps(schema)}")]


def _turns(messages: Sequence[BaseMessage]) -> list[Turn]:
    """The messages as turns that alternate, as in the model's training.

    Neighbours with one role are joined.
    """
    turns: list[Turn] = []
    for message in messages:
        role = {"system": "system", "ai": "assistant"}.get(message.type, "user")
        text = text_of(message.content)
        if text and turns and turns[-1][0] == role:
            turns[-1] = (role, f"{turns[-1][1]}\n\n{text}")
        elif text:
            turns.append((role, text))
    return turns
