"""What each known agent prints, as our events. An error notice is the cause of its failure, unless it speaks again."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from nexforge.base.text import clip
from nexforge.display.figures import MAX_COUNT
from nexforge.events import Event, Notice, Output, Replied, TextPiece, ThinkingPiece, ToolFinished, ToolStarted, Usage

MAX_STEP_CHARACTERS = 10_000

Format = Callable[[Any], Iterator[Event]]


def codex(record: Any) -> Iterator[Event]:
    match record:
        case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
            yield from _said(text)
        case {"type": "item.completed", "item": {"type": "reasoning", "text": str(text)}}:
            yield ThinkingPiece("developer", text)
        case {"type": "item.started", "item": {"id": call, "command": command}}:
            yield _started(call, "run_shell", command)
        case {"type": "item.completed", "item": {"id": call, "aggregated_output": output, "exit_code": code}}:
            yield _finished(call, code == 0, output)
        case {"type": "item.completed", "item": {"id": call, "changes": list(changes), "status": status}}:
            yield _started(call, "edit_file", ", ".join(map(_subject, changes)))
            yield _finished(call, status == "completed", "")
        case {"type": "item.completed", "item": {"type": "error", "message": str(message)}}:
            yield Output("developer", message)
        case {"type": "turn.completed", "usage": {"input_tokens": prompt, "output_tokens": output} as usage}:
            yield spent(None, prompt, usage.get("cached_input_tokens"), output)
        case {"type": "turn.failed", "error": {"message": str(message)}} | {"type": "error", "message": str(message)}:
            yield Notice(message, "error")


def claude(record: Any) -> Iterator[Event]:
    match record:
        case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
            for block in blocks:
                match block:
                    case {"type": "text", "text": str(text)} if role == "assistant":
                        yield from _said(text)
                    case {"type": "tool_use", "id": call, "name": name, "input": arguments}:
                        yield _started(call, name, arguments)
                    case {"type": "tool_result", "tool_use_id": call}:
                        yield _finished(call, not block.get("is_error"), block.get("content"))
        case {"type": "result", "total_cost_usd": cost, "usage": dict(usage)}:
            kinds = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
            prompt = sum(_count(usage.get(kind)) for kind in kinds)
            yield spent(cost, prompt, usage.get(kinds[-1]), usage.get("output_tokens"))
            if record.get("is_error"):
                yield Notice(str(record.get("result") or record.get("subtype")), "error")


def gemini(record: Any) -> Iterator[Event]:
    match record:
        case {"type": "message", "role": "assistant", "content": str(text)}:
            yield TextPiece("developer", text)
        case {"type": "tool_use", "tool_id": call, "tool_name": name}:
            yield _started(call, name, record.get("parameters"))
        case {"type": "tool_result", "tool_id": call, "status": status}:
            yield _finished(call, status == "success", record.get("output"))
        case {"type": "result", "error": {"message": str(message)}} | {"type": "error", "message": str(message)}:
            yield Notice(message, "error")
        case {"type": "result", "stats": {"input_tokens": prompt, "output_tokens": output} as stats}:
            yield spent(None, prompt, stats.get("cached"), output)


def pi(record: Any) -> Iterator[Event]:
    match record:
        case {"type": "message_end", "message": {"role": "assistant", "content": content} as message}:
            yield from _said(_text_in(content))
            match message:
                case {"usage": {"cost": {"total": cost}} as usage}:
                    prompt = sum(_count(usage.get(kind)) for kind in ("input", "cacheWrite", "cacheRead"))
                    yield spent(cost or None, prompt, usage.get("cacheRead"), usage.get("output"))
            if error := message.get("errorMessage"):
                yield Notice(str(error), "error")
        case {"type": "tool_execution_start", "toolCallId": call, "toolName": name}:
            yield _started(call, name, record.get("args"))
        case {"type": "tool_execution_end", "toolCallId": call, "result": {"content": content}}:
            yield _finished(call, not record.get("isError"), content)


def mini_trajectory(record: Any) -> Iterator[Event]:
    """It prints for people only, and leaves this in a file."""
    match record:
        case {"info": {"model_stats": {"instance_cost": cost}} as info, "messages": list(messages)}:
            yield spent(cost or None)
            tables = [each for each in messages if isinstance(each, dict) and _text_in(each.get("content"))]
            last = {str(each.get("role")): _text_in(each["content"]) for each in tables}
            if (status := info.get("exit_status")) == "Submitted":
                yield from _said(f"{last.get('assistant', '')}\n\n{_text_in(info.get('submission'))}".strip())
            elif status:  # else it was ended
                yield Notice(clip(last.get("exit", str(status)), MAX_STEP_CHARACTERS), "error")


def any_program(record: Any) -> Iterator[Event]:
    match record:
        case {"type": "usage", "cost_usd": cost}:
            yield spent(cost, *map(record.get, ("prompt_tokens", "cached_tokens", "output_tokens")))


def spent(cost: object, prompt: object = 0, cached: object = 0, output: object = 0) -> Usage:
    """A cost that makes no sense is unknown: a negative one would refill the budget."""
    known = float(cost) if isinstance(cost, int | float) and 0 <= cost <= MAX_COUNT else None
    return Usage("developer", "", _count(prompt), _count(cached), _count(output), known)


def _count(value: object) -> int:
    return int(value) if isinstance(value, int) and 0 <= value < 10**12 else 0


def _said(text: str) -> Iterator[Event]:
    if text.strip():
        yield TextPiece("developer", text)
        yield Replied("developer", text, final=False)


def _started(call: object, name: object, arguments: object) -> ToolStarted:
    return ToolStarted("developer", str(call), str(name), clip(_subject(arguments), MAX_STEP_CHARACTERS))


def _finished(call: object, ok: bool, output: object) -> ToolFinished:
    return ToolFinished("developer", str(call), "", ok, clip(_text_in(output), MAX_STEP_CHARACTERS))


def _subject(arguments: object) -> str:
    match arguments:
        case str(text) | {"command": str(text)} | {"file_path": str(text)} | {"path": str(text)}:
            return text
    return msgspec.json.encode(arguments).decode() if arguments else ""


def _text_in(content: object) -> str:
    """A string, or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(str(each["text"]) for each in content if isinstance(each, dict) and "text" in each)
    return content if isinstance(content, str) else ""
