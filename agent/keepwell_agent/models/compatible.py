"""`ChatOpenAI`, which also sends back what other vendors' endpoints need to go on from a call."""

from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI

from keepwell_agent.models.wrappers import profile

REASONING = "reasoning_content"
EXTRAS = "tool_call_extras"


class SendsBack(ChatOpenAI):
    """Keeps DeepSeek's `reasoning_content`, and Gemini's signature in a call's `extra_content`."""

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        if self._use_responses_api({**self._default_params, **kwargs}):
            # OpenAI keeps no copy then, so the reasoning has to travel with the thread.
            reasons = profile(self).get("reasoning_output", True)
            include = {"include": ["reasoning.encrypted_content"]} if reasons else {}
            return super()._get_request_payload(input_, **{"store": False, **include, **kwargs})
        payload = super()._get_request_payload(input_, **kwargs)
        messages = self._convert_input(input_).to_messages()
        for message, sent in zip(messages, payload["messages"], strict=True):
            kept = message.additional_kwargs
            has_calls = "tool_calls" in sent
            # DeepSeek wants the reasoning of every reply, once a request has tools.
            is_required = "deepseek" in self.model_name and ("tools" in payload or has_calls)
            if message.type == "ai" and (is_required or (REASONING in kept and has_calls)):
                sent[REASONING] = kept.get(REASONING) or ""
            for call in sent.get("tool_calls", ()):
                if extra := kept.get(EXTRAS, {}).get(call["id"]):
                    call["extra_content"] = extra
        return payload

    def _create_chat_result(self, response: Any, *args: Any, **kwargs: Any) -> ChatResult:
        result = super()._create_chat_result(response, *args, **kwargs)
        body = response if isinstance(response, dict) else response.model_dump(warnings=False)
        for generation, choice in zip(result.generations, body["choices"], strict=True):
            _keep(choice["message"], generation.message)
        return result

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], *args: Any, **kwargs: Any
    ) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)
        if generation and chunk.get("choices"):
            _keep(chunk["choices"][0].get("delta") or {}, generation.message)
        return generation


def _keep(received: dict[str, Any], message: BaseMessage) -> None:
    """Copies the vendor's own fields from a response into the message, to be sent back later."""
    if received.get(REASONING) is not None:
        message.additional_kwargs[REASONING] = received[REASONING]
    for call in received.get("tool_calls") or ():
        if extra := call.get("extra_content"):
            message.additional_kwargs.setdefault(EXTRAS, {})[call.get("id") or ""] = extra
