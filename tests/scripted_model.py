"""A strict OpenAI-compatible chat server on loopback, whose replies follow a script.

It refuses what real providers refuse, so a client that passes here does not meet
those 400s in the field. Its token counts and its prefix cache are estimates.
"""

from __future__ import annotations

import bisect
import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
BYTES_PER_TOKEN = 4
CACHE_BLOCK_TOKENS = 64


@dataclass
class Reply:
    text: str = ""
    calls: list[tuple[str, str]] = field(default_factory=list)  # name, raw arguments
    finish: str | None = None
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    cut: bool = False
    delay: float = 0
    usage: tuple[int, int, int] | None = None  # prompt, cached and output tokens
    chunks: list[Json | str] | None = None  # sent as they are, in place of the usual stream
    gate: threading.Event | None = None  # the reply waits until it is set


def say(text: str, **more: Any) -> Reply:
    return Reply(text=text, **more)


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply(calls=[(tool, json.dumps(arguments))])


def truncated_call(tool: str, arguments: str) -> Reply:
    """A tool call whose arguments ran into the output limit."""
    return Reply(calls=[(tool, arguments)], finish="length")


def http_error(status: int, message: str = "scripted failure", **headers: str) -> Reply:
    return Reply(text=message, status=status, headers={k.replace("_", "-"): v for k, v in headers.items()})


def cut(text: str) -> Reply:
    """A stream that ends cleanly at the HTTP level, with no finish reason."""
    return Reply(text=text, cut=True)


def stream(*chunks: Json | str) -> Reply:
    return Reply(chunks=list(chunks))


def delta(finish: str | None = None, **fields: Any) -> Json:
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def hang(seconds: float = 3600) -> Reply:
    return Reply(text="late", delay=seconds)


@dataclass
class Request:
    body: Json
    headers: dict[str, str]
    received: float
    prompt_tokens: int = 0
    cached_tokens: int = 0

    @property
    def model(self) -> str:
        return self.body.get("model", "")

    @property
    def messages(self) -> list[Json]:
        return self.body.get("messages", [])

    @property
    def tools(self) -> set[str]:
        return {tool["function"]["name"] for tool in self.body.get("tools") or []}

    @property
    def text(self) -> str:
        return "\n".join(text_of(message) for message in self.messages)

    @property
    def news(self) -> str:
        """What the client added since the model last spoke."""
        fresh = itertools.takewhile(lambda m: m["role"] not in ("assistant", "system"), reversed(self.messages))
        return "\n".join(text_of(message) for message in reversed(list(fresh)))


Step = Reply | Callable[[Request], Reply]


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def protocol_fault(request: Request, spoken: set[str]) -> str | None:
    """`spoken` holds the texts and call ids that this server sent, each along with reasoning."""
    needs_reasoning = request.tools and request.body.get("thinking") != {"type": "disabled"}
    unanswered: set[str] = set()
    for message in request.messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                return "a tool message answers no pending tool call"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered:
            return "a tool call has no tool message"
        calls = message.get("tool_calls") or []
        if message["role"] == "assistant":
            if not calls and message.get("content") is None:
                return "an assistant message has neither content nor tool calls"
            ours = spoken & {text_of(message), *(tool_call["id"] for tool_call in calls)}
            if needs_reasoning and ours and message.get("reasoning_content") is None:
                return "reasoning_content was not passed back"
        for tool_call in calls:
            unanswered.add(tool_call["id"])
            try:
                json.loads(tool_call["function"]["arguments"])
            except ValueError:
                return "a tool call's arguments are not JSON"
    return "a tool call has no tool message" if unanswered else None


class ScriptedModel:
    """Use as a context manager. Each model name has its own script; its last step repeats."""

    def __init__(self) -> None:
        self.balance = "100.00"
        self.key: str | None = None  # when set, the list of models is refused to any other key
        self.window = 0  # when set, a longer prompt is refused
        self.too_long = "This model's maximum context length is {window} tokens."
        self.requests: list[Request] = []
        self.faults: list[str] = []
        self._scripts: dict[str, list[Step]] = {}
        self._prompts: dict[str, list[bytes]] = {}
        self._spoken: set[str] = set()
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"model": self}))
        self._server.handle_error = lambda *_: None  # clients are killed mid-stream on purpose
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> ScriptedModel:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, model: str, *steps: Step) -> None:
        with self._lock:
            self._scripts[model] = list(steps)

    def asked(self, model: str) -> list[Request]:
        return [request for request in self.requests if request.model == model]

    def _reply_to(self, request: Request) -> Reply:
        prompt = json.dumps([request.body.get("tools"), request.messages], ensure_ascii=False).encode()
        request.prompt_tokens = len(prompt) // BYTES_PER_TOKEN
        with self._lock:
            self.requests.append(request)
            if fault := protocol_fault(request, self._spoken):
                self.faults.append(fault)
                return http_error(400, fault)
            if 0 < self.window < request.prompt_tokens:
                return http_error(400, self.too_long.format(window=self.window))
            steps = self._scripts.get(request.model) or self._scripts.get("*")
            if not steps:
                self.faults.append(f"no script for model {request.model!r}")
                return http_error(404, "Model Not Exist")
            step = steps.pop(0) if len(steps) > 1 else steps[0]
            earlier = self._prompts.setdefault(request.model, [])
            shared = max((_shared_prefix(prompt, other) for other in earlier), default=0)
            request.cached_tokens = shared // BYTES_PER_TOKEN // CACHE_BLOCK_TOKENS * CACHE_BLOCK_TOKENS
            earlier[:] = [*earlier[-3:], prompt]
        return step if isinstance(step, Reply) else step(request)

    def _message(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "reasoning_content": "Let me think.", "content": reply.text}
        if reply.text:
            self._spoken.add(reply.text)
        for name, arguments in reply.calls:
            call_id = f"call_{next(self._ids)}"
            self._spoken.add(call_id)
            function = {"name": name, "arguments": arguments}
            message.setdefault("tool_calls", []).append({"id": call_id, "type": "function", "function": function})
        return message


def _shared_prefix(a: bytes, b: bytes) -> int:
    return bisect.bisect(range(min(len(a), len(b))), False, key=lambda n: a[: n + 1] != b[: n + 1])


def _usage(request: Request, reply: Reply) -> Json:
    written = len(reply.text) + sum(len(arguments) for _, arguments in reply.calls)
    prompt, cached, output = reply.usage or (
        request.prompt_tokens,
        request.cached_tokens,
        written // BYTES_PER_TOKEN + 1,
    )
    return {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "prompt_cache_hit_tokens": cached,
        "prompt_cache_miss_tokens": prompt - cached,
    }


def _pieces(text: str) -> list[str]:
    """Uneven pieces, so that markers and JSON are split across chunks."""
    size = max(5, len(text) // 40)
    return [text[i : i + size] for i in range(0, len(text), size)]


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": None, "reasoning_content": message["reasoning_content"]}
    for piece in _pieces(message["content"]):
        yield {"content": piece, "reasoning_content": None}
    for index, tool_call in enumerate(message.get("tool_calls", [])):
        function = tool_call["function"]
        yield {"tool_calls": [{**tool_call, "index": index, "function": {**function, "arguments": ""}}]}
        for piece in _pieces(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    model: ScriptedModel

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        if self.path.endswith("/user/balance"):
            info = {"currency": "CNY", "total_balance": self.model.balance}
            self._send_json(200, {"is_available": True, "balance_infos": [info]})
        elif self.model.key and self.headers.get("Authorization") != f"Bearer {self.model.key}":
            self._send_json(401, {"error": {"message": "Authentication Fails"}})
        elif self.path.endswith("/models"):
            self._send_json(
                200, {"object": "list", "data": [{"id": n, "object": "model"} for n in self.model._scripts]}
            )
        else:
            self._send_json(404, {"error": {"message": "not found"}})

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        received = time.monotonic()
        if not self.path.endswith("/chat/completions"):
            self._send_json(404, {"error": {"message": "not found"}})
            return
        request = Request(json.loads(raw), dict(self.headers), received)
        reply = self.model._reply_to(request)
        if reply.gate:
            reply.gate.wait(60)
        if self.model._closing.wait(reply.delay):
            self.close_connection = True
        elif reply.status != 200:
            self._send_json(reply.status, {"error": {"message": reply.text, "type": "api_error"}}, reply.headers)
        elif reply.chunks is not None:
            self._send_events([f"data: {c if isinstance(c, str) else json.dumps(c)}\n\n" for c in reply.chunks])
        else:
            self._send_completion(request, reply)

    def _send_completion(self, request: Request, reply: Reply) -> None:
        message = self.model._message(reply)
        finish = reply.finish or ("tool_calls" if reply.calls else "stop")
        head = {"id": "scripted", "created": 0, "model": request.model}
        usage = _usage(request, reply)

        def event(delta: Json, finish_reason: str | None = None, **more: Any) -> str:
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            chunk = {**head, "object": "chat.completion.chunk", "choices": [choice], **more}
            return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"

        events = [": keep-alive\n\n", *map(event, _deltas(message))]
        if not reply.cut:
            events += [event({"content": ""}, finish, usage=usage), "data: [DONE]\n\n"]
        self._send_events(events)

    def _send_events(self, events: list[str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        chunks = [text.encode() for text in [*events, ""]]
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks))

    def _send_json(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
