"""Memory and its tools in a plain loop on OpenAI's SDK, with no graph.

uv run examples/openai_loop.py "I'm allergic to shellfish" "What can't I eat?"
"""

import json
import sys

from langchain_core.utils.function_calling import convert_to_openai_tool
from openai import OpenAI

from keepwell_agent import client_tools, prompts
from keepwell_graphs import models
from keepwell_graphs.settings import Settings, reveal
from keepwell_memory import KeepwellError


def answer(client, model, memory, user_id, text):
    user, tools = memory.user(user_id), client_tools(memory, user_id)
    schemas = list(map(convert_to_openai_tool, tools.values()))
    messages = [
        {"role": "system", "content": f"{prompts.SYSTEM}\nToday is {user.now():%A, %Y-%m-%d}."},
        {"role": "user", "content": f"{prompts.RECALLED.format(lines=user.context(text))}\n{text}"},
    ]
    for _ in range(10):
        response = client.chat.completions.create(model=model, messages=messages, tools=schemas)
        messages.append((reply := response.choices[0].message).model_dump(exclude_none=True))
        for call in reply.tool_calls or ():
            try:
                result = tools[call.function.name](**json.loads(call.function.arguments))
            except (KeepwellError, LookupError, TypeError, ValueError) as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        if not reply.tool_calls:
            break
    said = {"user": text, "assistant": reply.content}
    user.record({"role": role, "content": words} for role, words in said.items() if words)
    return reply.content


if __name__ == "__main__":
    settings = Settings.read()
    client = OpenAI(
        api_key=reveal(settings.api_key), base_url=settings.base_url and str(settings.base_url)
    )
    with models.open_memory(settings) as memory:
        for text in sys.argv[1:]:
            print(answer(client, settings.model, memory, "local", text))
