"""A small chat model that runs in this process, on the CPU, with no key or server."""

import json
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    ToolCallChunk,
)
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from keepwell_agent.local import engine
from keepwell_memory.text.strings import well_formed
from keepwell_memory.writes.messages import text_of

Turn = tuple[str, str]
Schema = dict[str, Any]

PROFILE = ModelProfile(max_input_tokens=8192, tool_calling=False)

CHOOSE = (
    "Choose the tool for the user's message.\n{menu}\n"
    "- none: Anything else: chat, advice, general knowledge, writing."
)
FILL = (
    "A tool will do this: {description}\n"
    "Give its arguments, as JSON, from the user's message.\n{parameters}"
)
EXAMPLES = {
    "Good morning!": "none",
    "What did I say about my car?": "search_memory",
    "Remember that I play the cello.": "save_fact",
    "What should I cook tonight?": "none",
    "Actually I no longer work at Acme.": "correct_memory",
    "checkout publishes to the payments queue.": "relate_entities",
    "Tell me a joke.": "none",
    "What is linked to checkout?": "explore_entity",
    "What fails if the payments queue goes down?": "find_dependants",
    "How do vaccines work?": "none",
}


class LocalChat(BaseChatModel):
    """SmolLM2 1.7B through mistral.rs. It loads when it is first called.

    It picks tools too poorly to be given them (see docs/benchmarks.md), and its profile says so.
    `LocalChat(profile={**PROFILE, "tool_calling": True})` gives them to it all the same.
    """

    max_tokens: int = 256
    background: bool = False
    """Run in a second process at the lowest priority, so as never to hold up a reply."""
    profile: ModelProfile | None = PROFILE

    @property
    def _llm_type(self) -> str:
        return "keepwell-local"

    def bind_tools(
        self, tools: Sequence[Any], **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool)["function"] for tool in tools])

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Runnable[Any, Any]:
        """For a pydantic class."""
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
        tools: Sequence[Schema] = (),
        schema: Schema | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        asked = isinstance(messages[-1], HumanMessage)
        if schema:
            yield self._constrained(_turns(messages), schema)
        elif tools and asked and (call := self._call(text_of(messages[-1].content), tools)):
            yield call
        else:
            yield from self._complete(_turns(messages), stop_seqs=stop)

    def _call(self, request: str, tools: Sequence[Schema]) -> ChatGenerationChunk | None:
        """Its chat template knows no tools, so a grammar holds it to a name, then to arguments."""
        named = {tool["name"]: tool for tool in tools}
        menu = "\n".join(f"- {name}: {tool['description']}" for name, tool in named.items())
        choices = [*named, "none"]
        turns = [("system", CHOOSE.format(menu=menu))]
        for example, name in EXAMPLES.items():
            if name in choices:
                turns += [("user", example), ("assistant", json.dumps({"tool": name}))]
        choice = {"type": "object", "properties": {"tool": {"enum": choices}}, "required": ["tool"]}
        name = json.loads(self._constrained([*turns, ("user", request)], choice).text)["tool"]
        if name == "none":
            return None
        turns = [("system", FILL.format(**named[name])), ("user", request)]
        args = self._constrained(turns, named[name]["parameters"])
        call = ToolCallChunk(name=name, args=args.text, id=uuid4().hex, index=0)
        message = AIMessageChunk(content="", tool_call_chunks=[call])
        return ChatGenerationChunk(message=message, generation_info=args.generation_info)

    def _constrained(self, turns: list[Turn], schema: Schema) -> ChatGenerationChunk:
        # Left free, a small model pads its JSON with white space until it runs out of tokens.
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = json.dumps({**schema, "additionalProperties": False, "x-guidance": spacing})
        first, *rest = self._complete(turns, grammar=grammar, grammar_type="json_schema")
        return first + rest

    def _complete(self, turns: list[Turn], **options: Any) -> Iterator[ChatGenerationChunk]:
        # A space keeps text from being read as one of the chat template's own tokens.
        safe = [{"role": r, "content": well_formed(t).replace("<|", "< |")} for r, t in turns]
        complete = engine.complete_aside if self.background else engine.complete
        for text, reason in complete({"messages": safe, "max_tokens": self.max_tokens, **options}):
            info = {"finish_reason": reason} if reason else None
            yield ChatGenerationChunk(message=AIMessageChunk(content=text), generation_info=info)


def _turns(messages: Sequence[BaseMessage]) -> list[Turn]:
    """It was trained on turns that alternate, so neighbours with one role are joined."""
    turns: list[Turn] = []
    for message in messages:
        role = {"system": "system", "ai": "assistant"}.get(message.type, "user")
        text = text_of(message.content)
        if message.type == "tool":
            text = f"Result of {message.name}:\n{text}"
        if text and turns and turns[-1][0] == role:
            turns[-1] = (role, f"{turns[-1][1]}\n\n{text}")
        elif text:
            turns.append((role, text))
    return turns
