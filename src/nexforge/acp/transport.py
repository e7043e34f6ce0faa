"""JSON-RPC messages as lines on two file descriptors.

The SDK's own transport holds a line of any length, and passes over some malformed messages without an answer.
"""

import asyncio
import contextlib
import json
import os
import queue
import re
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO

from acp import RequestError

from nexforge.base.threads import run_in_daemon_thread

MAX_LINE_BYTES = 64_000_000
PARTING_SECONDS = 2

Message = dict[str, Any]

# How a request usually begins. With its id in the refusal, the editor need not wait for ever.
_ID_AT_START = re.compile(
    rb'\s*\{(?:\s*"(?:jsonrpc|method)"\s*:\s*"[^"]{0,99}"\s*,)*' rb'\s*"id"\s*:\s*(0|[1-9]\d{0,15}|"[\w-]{1,99}")\s*,'
)


class LineTransport:
    """The SDK's `Transport`. One thread reads and one writes, so no kind of pipe can hold up the event loop."""

    def __init__(self, source: int, target: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._incoming: asyncio.Queue[Message | None] = asyncio.Queue()
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._unanswered = 0
        self._writer = threading.Thread(target=self._write_lines, args=[target], daemon=True)
        self._writer.start()
        threading.Thread(target=self._read_lines, args=[source], daemon=True).start()

    async def receive(self) -> Message | None:
        message = await self._incoming.get()
        if message and "method" in message and "id" in message:
            self._unanswered += 1
        return message

    async def send(self, message: Message) -> None:
        if "method" not in message:
            self._unanswered -= 1
        self.write(message)

    def write(self, message: Message) -> None:
        """From any thread, without waiting. Messages leave in the order of these calls."""
        self._outgoing.put(json.dumps(message, separators=(",", ":"), default=str).encode() + b"\n")

    def end_input(self) -> None:
        self._hand_over(None)

    async def wait_for_answers(self) -> None:
        """A request that came just before the end of the input still gets its answer."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                while self._unanswered:
                    await asyncio.sleep(0.01)

    async def close(self) -> None:
        self._outgoing.put(b"")
        await run_in_daemon_thread(lambda: self._writer.join(PARTING_SECONDS))

    def _read_lines(self, source: int) -> None:
        with contextlib.suppress(OSError), os.fdopen(source, "rb") as stream:
            for line in _lines_of(stream):
                message, refusal = read_message(line)
                if refusal:
                    self.write(message)
                else:
                    self._hand_over(message)
        self.end_input()

    def _write_lines(self, target: int) -> None:
        with contextlib.suppress(OSError), os.fdopen(target, "wb") as stream:
            while line := self._outgoing.get():
                stream.write(line)
                stream.flush()
        self.end_input()  # nobody reads the answers any more

    def _hand_over(self, message: Message | None) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._incoming.put_nowait, message)


def _lines_of(stream: BinaryIO) -> Iterator[bytes]:
    """Of a line past the limit, no more is kept than shows that it is."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(1_000_000)
        if line.strip():
            yield line


def read_message(line: bytes) -> tuple[Message, bool]:
    """The message, or else the error that answers the line. The second value says that it is that error."""
    if len(line.removesuffix(b"\n")) > MAX_LINE_BYTES:
        found = _ID_AT_START.match(line) if b'"method"' in line[:300] else None
        error = RequestError(-32600, f"Invalid request: a message may have at most {MAX_LINE_BYTES:,} bytes")
        return _refusal(json.loads(found[1]) if found else None, error)
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return _refusal(None, RequestError.parse_error())
    if not isinstance(message, dict) or type(message.get("id")) not in (int, str, type(None)):
        return _refusal(None, RequestError.invalid_request())
    is_answer = "method" not in message and ("result" in message or isinstance(message.get("error"), dict))
    if is_answer or isinstance(message.get("method"), str):
        return message, False
    return _refusal(message.get("id"), RequestError.invalid_request())


def _refusal(request_id: object, error: RequestError) -> tuple[Message, bool]:
    return {"jsonrpc": "2.0", "id": request_id, "error": error.to_error_obj()}, True
