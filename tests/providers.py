"""Loopback endpoints that speak each provider's protocol, and refuse what it documents refusing.

Each reads a request into an `Asked`, has `script` reply to that, and writes the reply its own way.
"""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from itertools import pairwise
from uuid import uuid4

from endpoint import Endpoint, Handler
from keepwell_agent.testing import agreeing

THOUGHT = "Let me ponder."
SIGNATURE = base64.b64encode(b"signed").decode()
MARKS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
ALLERGY = {"quote": "allergic to shellfish", "text": "Allergic to shellfish", "category": "health"}


class RefusalError(Exception):
    pass


def require(holds, rule):
    if not holds:
        raise RefusalError(rule)


@dataclass
class Asked:
    turns: list[tuple[str, str]]
    """Roles and texts."""
    forced: str | None = None
    """A tool that must be called."""


@dataclass
class Reply:
    text: str = ""
    tool: str | None = None
    args: dict = field(default_factory=dict)
    id: str = field(default_factory=lambda: uuid4().hex)


def script(asked):
    """The only part that stands in for a model."""
    task, (role, last) = asked.turns[0][1], asked.turns[-1]
    if task.startswith(("You keep a user", "You check claims")):
        found = {"facts": [ALLERGY] * ("I'm allergic" in last), "relations": []}
        answer = agreeing(last).model_dump() if task.startswith("You check") else found
        return Reply(tool=asked.forced, args=answer) if asked.forced else Reply(json.dumps(answer))
    if task.startswith("Update the summary"):
        return Reply("They talked.")
    if role == "tool" and last.startswith("Turn to page"):
        return Reply(tool="read", args={"page": int(last.split()[-1])})
    if last.endswith("Read the book."):
        return Reply(tool="read", args={"page": 1})
    if role == "tool":
        return Reply(f"I was told: {last}")
    if last.endswith("in Porto?"):
        return Reply(tool="weather", args={"city": "Porto"})
    if last.endswith("at Tasca."):
        return Reply(tool="book_table", args={"restaurant": "Tasca"})
    return Reply(
        "Shellfish." if last.endswith("allergic to?") and "shellfish" in last else "Noted."
    )


def text(content):
    if isinstance(content, list):
        return "".join(text(part.get("text") or part.get("content")) for part in content)
    return content or ""


def tokens(*parts):
    return len(json.dumps(parts)) // 4


def check_order(turns):
    """The strictest chat templates' rules, which are Mistral's."""
    roles = [role for role, _ in turns if role != "system"]
    require(roles[0] == "user" and roles[-1] != "assistant", "must begin and end with input")
    for pair in pairwise(roles):
        require(pair[0] != pair[1] or pair[0] == "tool", "roles must alternate")
        require(pair != ("tool", "user"), "no user message after a tool's")


def without_marks(value):
    if isinstance(value, dict):
        return {k: without_marks(v) for k, v in value.items() if k not in MARKS}
    if isinstance(value, list):
        return [without_marks(v) for v in value if not (isinstance(v, dict) and "cachePoint" in v)]
    return value


def marks_in(value):
    """The cache marks in any part of a request, in order."""
    if isinstance(value, dict):
        return [m for k, v in value.items() for m in ([v] if k in MARKS else marks_in(v))]
    if isinstance(value, list):
        return [mark for each in value for mark in marks_in(each)]
    return []


def check_schemas(request):
    """Claude's limits on the schemas that it is held to, all of a request's together."""
    strict = [tool["input_schema"] for tool in request.get("tools", ()) if tool.get("strict")]
    strict.append(request.get("output_config", {}).get("format") or request.get("output_format"))
    shapes = [part for part in objects_in(strict) if "properties" in part]
    fields = [(shape, name) for shape in shapes for name in shape["properties"]]
    optional = [name for shape, name in fields if name not in shape.get("required", ())]
    types = [shape["properties"][name] for shape, name in fields]
    unions = [each for each in types if "anyOf" in each or isinstance(each.get("type"), list)]
    require(len(optional) <= 24, "too many optional parameters")
    require(len(unions) <= 16, "too many parameters with union types")


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from objects_in(each)


def check_marks(request):
    """Claude's rules. A mark on the request itself counts as one, at the end."""
    marks = marks_in([request.get("tools"), request["system"], request["messages"]])
    if "cache_control" in request:
        marks.append(request["cache_control"])
    require(len(marks) <= 4, "at most 4 blocks with cache_control")
    lifetimes = [mark.get("ttl", "5m") for mark in marks]
    require(("5m", "1h") not in pairwise(lifetimes), "a 1h mark must not follow a 5m one")


def anthropic_events(body):
    yield {"type": "message_start", "message": {**body, "content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            empty = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": body["stop_reason"]}
    yield {"type": "message_delta", "delta": delta, "usage": body["usage"]}
    yield {"type": "message_stop"}


class Provider(Endpoint):
    """`quirks` are those of a server that speaks chat/completions."""

    def __init__(self, *quirks, context=None):
        super().__init__()
        self.RequestHandlerClass = Protocols
        self.root = self.url.removesuffix("/v1")
        self.quirks, self.context, self.refusals = quirks, context, []
        self.kept_thinking = []  # For each of Claude's calls, when its result is sent.


class Protocols(Handler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        routes = {
            "/chat/completions": self.completions,
            "/responses": self.openai,
            "/messages": self.anthropic,
            "/models/gemini": self.gemini,
            "/api/chat": self.ollama,
        }
        route = next(route for path, route in routes.items() if path in self.path)
        try:
            if body := route(request):
                self.send(200, json.dumps(body))
        except RefusalError as refusal:
            self.server.refusals.append(str(refusal))
            self.send(400, json.dumps({"error": {"code": 400, "message": str(refusal)}}))

    def stream(self, events):
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        lines = [f"{name}data: {json.dumps(e)}\n\n" for name, e in zip(names, events, strict=True)]
        self.send(200, "".join(lines), "text/event-stream")

    def completions(self, request):
        quirks, messages = self.server.quirks, request["messages"]
        turns = [(m["role"], text(m["content"])) for m in messages]
        check_order(turns)
        require(not request["model"].startswith("gpt-5.6"), "use /v1/responses")
        if self.server.context:
            require(tokens(request) <= self.server.context, "exceeds the available context size")
        require("no schema" not in quirks or "response_format" not in request, "no json_schema")
        require("no forcing" not in quirks or "tool_choice" not in request, "no tool_choice")
        for message in (m for m in messages if m.get("tool_calls")):
            if "reasoning" in quirks:
                require(message.get("reasoning_content") == THOUGHT, "reasoning_content is missing")
            if "signature" in quirks:
                require(SIGNATURE in str(message["tool_calls"][0]), "thought_signature is missing")

        forced = request.get("tool_choice", {}).get("function", {}).get("name")
        reply = script(Asked(turns, forced))
        if "fences" in quirks and reply.text.startswith("{"):
            reply.text = f"Here it is:\n```json\n{reply.text}\n```"
        if "ignores" in quirks and (forced or "response_format" in request):
            reply = Reply("They have an allergy.")
        message = {"role": "assistant", "content": reply.text}
        if "think" in quirks:
            message["content"] = f"<think>\n{THOUGHT} {{}}\n</think>\n\n{reply.text}"
        if "reasoning" in quirks:
            message["reasoning_content"] = THOUGHT
        if reply.tool:
            function = {"name": reply.tool, "arguments": json.dumps(reply.args)}
            call = {"index": 0, "id": reply.id, "type": "function", "function": function}
            if "signature" in quirks:
                call["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
            message["tool_calls"] = [call]
        choice = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
        body = {"id": reply.id, "model": request["model"]}
        if not request.get("stream"):
            return {**body, "choices": [{**choice, "message": message}]}
        chunk = {
            **body,
            "object": "chat.completion.chunk",
            "choices": [{**choice, "delta": message}],
        }
        return self.stream([chunk])

    def openai(self, request):
        require(request.get("store") is False, "this would be kept")
        turns = []
        for before, item in pairwise([{}, *request["input"]]):
            if item.get("type") == "reasoning":
                require(item.get("encrypted_content"), "items aren't kept when store is false")
                continue
            if item.get("id"):
                require(before.get("type") == "reasoning", "an item without its reasoning item")
            is_result = item.get("type") == "function_call_output"
            role = "tool" if is_result else item.get("role", "assistant")
            turns.append((role, text(item.get("content") or item.get("output"))))
        check_order(turns)
        reply = script(Asked(turns))
        thought = {"type": "reasoning", "id": f"rs_{reply.id}", "summary": []}
        if "reasoning.encrypted_content" in request.get("include", ()):
            thought["encrypted_content"] = SIGNATURE
        if reply.tool:
            item = {"type": "function_call", "id": f"fc_{reply.id}", "call_id": reply.id}
            item |= {"name": reply.tool, "arguments": json.dumps(reply.args)}
        else:
            item = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant"}
            item["phase"] = "final_answer"
            item["content"] = [{"type": "output_text", "text": reply.text, "annotations": []}]
        body = {"id": f"resp_{reply.id}", "object": "response", "status": "completed"}
        return {**body, "model": request["model"], "output": [thought, item]}

    def anthropic(self, request):
        def signature(messages):
            signed = without_marks([request["system"], request.get("tools"), messages])
            return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()

        check_marks(request)
        check_schemas(request)
        require(request.get("tool_choice", {"type": "auto"})["type"] == "auto", "can't be forced")
        turns, messages = [("system", text(request["system"]))], request["messages"]
        for n, message in enumerate(messages):
            require(message["content"], "content must not be empty")
            blocks = message["content"] if isinstance(message["content"], list) else []
            for block in (block for block in blocks if block["type"] == "thinking"):
                require(block["signature"] == signature(messages[:n]), "the prompt has changed")
            if n == len(messages) - 2 and any(block["type"] == "tool_use" for block in blocks):
                self.server.kept_thinking.append(blocks[0]["type"] == "thinking")
            is_result = any(block["type"] == "tool_result" for block in blocks)
            turns.append(("tool" if is_result else message["role"], text(message["content"])))
        check_order(turns)
        reply = script(Asked(turns))
        thought = {"type": "thinking", "thinking": THOUGHT, "signature": signature(messages)}
        call = {"type": "tool_use", "id": reply.id, "name": reply.tool, "input": reply.args}
        body = {
            "id": reply.id,
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [thought, call if reply.tool else {"type": "text", "text": reply.text}],
            "stop_reason": "tool_use" if reply.tool else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        return self.stream(list(anthropic_events(body))) if request.get("stream") else body

    def gemini(self, request):
        turns = [("system", text(request["systemInstruction"]["parts"]))]
        for content in request["contents"]:
            first = content["parts"][0]
            if "functionCall" in first:
                require(first.get("thoughtSignature") == SIGNATURE, "thought_signature is missing")
            if "functionResponse" in first:
                turns.append(("tool", json.dumps(first["functionResponse"]["response"])))
            else:
                role = {"model": "assistant"}.get(content["role"], "user")
                turns.append((role, text(content["parts"])))
        check_order(turns)
        reply = script(Asked(turns))
        call = {"functionCall": {"name": reply.tool, "args": reply.args}}
        part = {**(call if reply.tool else {"text": reply.text}), "thoughtSignature": SIGNATURE}
        content = {"role": "model", "parts": [part]}
        body = {"candidates": [{"content": content, "finishReason": "STOP"}]}
        return self.stream([body]) if ":stream" in self.path else body

    def ollama(self, request):
        if "no tools" in self.server.quirks and request.get("tools"):
            raise RefusalError(f"{request['model']} does not support tools")
        turns = [(m["role"], m.get("content", "")) for m in request["messages"]]
        # The real one drops the oldest messages here, and says nothing.
        size = tokens(request["messages"], request.get("tools"))
        require(size <= request["options"].get("num_ctx", 4_096), "messages were dropped")
        check_order(turns)
        reply = script(Asked(turns))
        message = {"role": "assistant", "content": f"<think>{THOUGHT}</think>{reply.text}"}
        if reply.tool:
            message["tool_calls"] = [{"function": {"name": reply.tool, "arguments": reply.args}}]
        return {"model": request["model"], "message": message, "done": True, "done_reason": "stop"}
