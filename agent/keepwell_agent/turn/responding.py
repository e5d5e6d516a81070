"""A turn's answer in the shape that the app asked for with `response_format`."""

import json
from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from keepwell_agent.models.structured import Structured, UnreadableError
from keepwell_agent.models.wrappers import ChatModel


class Responder:
    """The shape is offered as a tool. A model that replies in words is asked once more."""

    def __init__(self, model: ChatModel, response_format: Any) -> None:
        # LangChain's `ToolStrategy` and `ProviderStrategy` hold a schema.
        is_schema = isinstance(response_format, type | dict)
        schema = response_format if is_schema else response_format.schema
        if isinstance(schema, dict):
            schema = {"title": "Response", **schema}
        self._structured = Structured[Any](model, schema)
        self.tool = convert_to_openai_tool(self._structured.json_schema)
        function = self.tool["function"]
        function["description"] = f"Gives your final answer. {function.get('description', '')}"

    def as_reply(self, reply: AIMessage) -> AIMessage:
        """A call of that tool becomes a reply of JSON, which is remembered like any other."""
        if [call["name"] for call in reply.tool_calls] != [self.tool["function"]["name"]]:
            return reply
        text = json.dumps(reply.tool_calls[0]["args"], ensure_ascii=False)
        return AIMessage(text, id=reply.id, usage_metadata=reply.usage_metadata)

    def response(self, reply: AnyMessage, prompt: Callable[[], list[AnyMessage]]) -> Any:
        try:
            return self._structured.read(reply.text)
        except UnreadableError:
            return self._structured.ask(prompt())
