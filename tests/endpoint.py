"""An OpenAI-compatible endpoint on loopback, for the real `ChatOpenAI` to talk to."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from keepwell_agent.testing import agreeing
from keepwell_memory import MiniLM

HANG = object()


class Endpoint(ThreadingHTTPServer):
    """A reply is text, an HTTP status, HANG, or (tool, arguments, finish reason)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies, self.then, self.requests = [], "Noted.", []
        self.extraction, self.extractions = {"facts": [], "relations": []}, []
        self.hanging, self.over = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.over.set()
        self.shutdown()
        self.server_close()

    @property
    def prompt(self):
        return "\n".join(str(message["content"]) for message in self.requests[-1]["messages"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "response_format" in request:  # Upkeep's, which may come at any time.
            if request["response_format"]["json_schema"]["name"] == "Verdicts":
                verdicts = agreeing(request["messages"][-1]["content"])
                return self.answer(request, verdicts.model_dump_json())
            self.server.extractions.append(request)
            found = self.server.extraction
            return self.hang() if found is HANG else self.answer(request, json.dumps(found))
        self.server.requests.append(request)
        if self.path.endswith("/embeddings"):
            vectors = enumerate(MiniLM().embed_documents(request["input"]))
            return self.send(
                200, json.dumps({"data": [{"index": n, "embedding": v} for n, v in vectors]})
            )
        reply = self.server.replies.pop(0) if self.server.replies else self.server.then
        if reply is HANG:
            self.hang()
        elif isinstance(reply, int):
            self.send(reply, json.dumps({"error": {"message": "No."}}))
        else:
            self.answer(request, reply)

    def hang(self):
        self.server.hanging.set()
        self.server.over.wait(60)

    def answer(self, request, reply):
        if isinstance(reply, str):
            message, reason = {"content": reply}, "stop"
            deltas = [{"content": word} for word in re.split("(?<= )", reply)]
        else:
            name, arguments, reason = reply
            call = {"index": 0, "id": f"c{len(self.server.requests)}", "type": "function"}
            message = {"tool_calls": [{**call, "function": {"name": name, "arguments": arguments}}]}
            deltas = [message]

        def body(part, value, reason=None):
            choice = {"index": 0, part: value, "finish_reason": reason}
            kind = "chat.completion.chunk" if part == "delta" else "chat.completion"
            head = {"id": "same", "object": kind, "created": 0, "model": request["model"]}
            return json.dumps({**head, "choices": [choice]})

        if not request.get("stream"):
            return self.send(200, body("message", {"role": "assistant", **message}, reason))
        deltas = [{"role": "assistant"}, *deltas]
        events = [*(body("delta", delta) for delta in deltas), body("delta", {}, reason), "[DONE]"]
        self.send(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")

    def send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass
