"""A scripted chat model, to test an agent with no key and no network.

model = ScriptedModel(replies=[call("search_memory", query="allergy"), "Shellfish."])
build_graph(memory, model=model).invoke(...)
assert "shellfish" in model.prompts[-1][-1].text
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCallChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, SkipValidation

from keepwell_agent.judge.task import EARLIER, Reading, Verdict, Verdicts
from keepwell_agent.toolbox.review import Ticks

Reply = str | AIMessage | BaseException
Script = Reply | Callable[[list[BaseMessage]], Reply]


def call(tool: str, /, **args: Any) -> AIMessage:
    """A reply that calls one tool."""
    return AIMessage("", tool_calls=[{"name": tool, "args": args, "id": uuid4().hex}])


def agreeing(claims: str, agrees: bool = True) -> Verdicts:
    """What a judge answers that agrees with all of the `claims` in its prompt, or with none."""
    verdicts = []
    for number, stated in re.findall(r"(?m)^Claim (\d+): (.*)", claims):
        reading: Reading = "contradicted" if stated.startswith(EARLIER) else "stated"
        verdicts.append(Verdict(claim=int(number), reading=reading if agrees else "unrelated"))
    return Verdicts(verdicts=verdicts)


class ScriptedModel(BaseChatModel):
    """Gives its replies in order. An exception is raised, and a function is given the prompt."""

    replies: SkipValidation[Sequence[Script]] = ()
    then: SkipValidation[Script | None] = None
    """The reply to every further call. Without one, a further call fails the test."""
    prompts: list[list[BaseMessage]] = Field(default_factory=list)
    """What it was sent, call by call."""
    tools: list[dict[str, Any]] = Field(default_factory=list)
    """The schemas of the tools that it was offered."""

    agrees: bool = True
    """What it says of every claim, as the judge. Being asked that uses up no reply."""
    ticks: Sequence[int] = ()
    """The numbers of the suspects that it ticks, likewise."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        self.tools = [convert_to_openai_tool(tool)["function"] for tool in tools]
        return self

    def with_structured_output(
        self, schema: Any, *, include_raw: bool = False, **kwargs: Any
    ) -> Runnable[Any, Any]:
        if schema is Ticks:
            return RunnableLambda(lambda prompt: Ticks(numbers=list(self.ticks)))
        if schema is Verdicts:
            return RunnableLambda(self._verdicts)
        return super().with_structured_output(schema, include_raw=include_raw, **kwargs)

    def _verdicts(self, prompt: list[BaseMessage]) -> Verdicts:
        return agreeing(prompt[-1].text, self.agrees)

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._next(messages)
        content = reply.content
        *words, last = re.split(r"(?<=\s)", content) if isinstance(content, str) else [content]
        for word in words:
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        calls = [(c, json.dumps(c["args"])) for c in reply.tool_calls]
        chunks = [ToolCallChunk(name=c["name"], args=a, id=c["id"], index=None) for c, a in calls]
        end = AIMessageChunk(content=last, response_metadata=reply.response_metadata)
        end.tool_call_chunks = chunks + [
            ToolCallChunk(name=c["name"], args=c["args"], id=c["id"], index=None)
            for c in reply.invalid_tool_calls
        ]
        yield ChatGenerationChunk(message=end)

    def _next(self, prompt: list[BaseMessage]) -> AIMessage:
        turn = len(self.prompts)
        self.prompts.append(prompt)
        script = self.replies[turn] if turn < len(self.replies) else self.then
        if script is None:
            raise AssertionError(f"The script has no reply for call {turn + 1}.")
        reply = script(prompt) if callable(script) else script
        if isinstance(reply, BaseException):
            raise reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)
