"""What a recording holds, read with none of the client's code, so that the two can be compared."""

import json
import re
from dataclasses import dataclass, field


@dataclass
class Contents:
    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # each a name and its arguments
    tokens: tuple | None = None  # prompt, cached, output
    cost: float | None = None
    opaque: list = field(default_factory=list)  # signatures and encrypted thoughts, which must go back
    is_failure: bool = False


def contents_of(recording):
    if recording.status != 200:
        return Contents(is_failure=True)
    try:
        events = recording.events
    except ValueError:
        return Contents(is_failure=True)
    return {"chat_completions": _chat, "responses": _responses, "anthropic": _messages}[recording.dialect](events)


def _chat(events):
    choices = [choice for event in events for choice in (event.get("choices") or [])[:1]]
    endings = {choice.get("finish_reason") for choice in choices}
    if not choices or any(event.get("error") for event in events) or endings & {"content_filter", "error"}:
        return Contents(is_failure=True)
    found, calls = Contents(), {}
    for delta in (choice.get("delta") or choice.get("message") or {} for choice in choices):
        details = delta.get("reasoning_details") or []
        told = "".join(each.get("text") or each.get("summary") or "" for each in details)
        found.reasoning += delta.get("reasoning_content") or delta.get("reasoning") or told
        content = delta.get("content") or delta.get("refusal") or ""
        for part in content if isinstance(content, list) else [{"text": content}]:
            found.text += part.get("text", "")
            found.reasoning += "".join(each["text"] for each in part.get("thinking", []))
        for place, piece in enumerate(delta.get("tool_calls") or []):
            call = calls.setdefault((piece.get("index"), place), ["", ""])
            call[0] = call[0] or piece["function"].get("name") or ""
            call[1] += piece["function"].get("arguments") or ""
        found.opaque += [each[key] for each in details for key in ("signature", "data") if each.get(key)]
        found.opaque += re.findall(r'"google": \{[^}]*"thought_signature": "([^"]+)"', json.dumps(delta))
    if tagged := re.fullmatch(r"\s*<think>(.*?)(?:</think>(.*))?", found.text, re.DOTALL):
        found.reasoning, found.text = found.reasoning + tagged[1], tagged[2] or ""
    found.calls = list(calls.values())
    usages = [event.get("usage") or (event.get("x_groq") or {}).get("usage") for event in events]
    if usage := next(filter(None, reversed(usages)), None):
        details = usage.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens") or usage.get("cached_tokens") or usage.get("num_cached_tokens") or 0
        found.tokens = usage["prompt_tokens"], cached, usage["total_tokens"] - usage["prompt_tokens"]
        found.cost = _cost(usage)
    return found


def _responses(events):
    """From the closing event, which repeats the whole reply, where the client goes by the pieces."""
    whole = events[-1].get("response", events[-1])
    if whole.get("status") not in ("complete", "completed", "incomplete"):
        return Contents(is_failure=True)
    found = Contents()
    for item in whole["output"]:
        if item["type"] == "message":
            found.text += "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
        elif item["type"] == "reasoning":
            found.reasoning += "".join(part["text"] for part in item.get("summary") or item.get("content") or [])
        elif item["type"] == "function_call":
            found.calls.append([item["name"], item["arguments"]])
    # The closing event encrypts each thought anew. One that leads to nothing must not go back.
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"] or whole["output"]
    last = max((place for place, item in enumerate(items) if item["type"] in ("message", "function_call")), default=0)
    found.opaque = [
        item["encrypted_content"]
        for item in items[:last]
        if item["type"] == "reasoning" and item.get("encrypted_content")
    ]
    if (usage := whole.get("usage")) and usage["input_tokens"]:
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0
        found.tokens = usage["input_tokens"], cached, usage["total_tokens"] - usage["input_tokens"]
        found.cost = _cost(usage)
    return found


def _messages(events):
    blocks, usage, ending = {}, {}, None
    for event in events:
        whole, delta = event.get("message", event), event.get("delta", {})
        usage |= {name: count for name, count in (whole.get("usage") or {}).items() if count}
        ending = delta.get("stop_reason") or whole.get("stop_reason") or ending
        blocks |= dict(enumerate(whole.get("content") or []))
        if event["type"] == "content_block_start":
            if event["index"] in blocks:  # two replies were spliced together
                return Contents(is_failure=True)
            blocks[event["index"]] = event["content_block"]
        for name in {"text", "thinking", "signature", "partial_json"} & set(delta):
            blocks[event["index"]][name] = (blocks[event["index"]].get(name) or "") + delta[name]
    if ending not in ("end_turn", "tool_use", "stop_sequence", "max_tokens"):
        return Contents(is_failure=True)
    found = Contents()
    for block in blocks.values():
        found.text += block["text"] if block["type"] == "text" else ""
        found.reasoning += block.get("thinking", "")
        found.opaque += [
            block[name] for name in ("signature", "data") if block.get(name) and "thinking" in block["type"]
        ]
        if block["type"] == "tool_use":
            found.calls.append([block["name"], block.get("partial_json") or json.dumps(block["input"])])
    kinds = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    if prompt := sum(usage.get(kind, 0) for kind in kinds):
        found.tokens = prompt, usage.get(kinds[-1], 0), usage.get("output_tokens", 0)
    return found


def _cost(usage):
    if "cost_in_usd_ticks" in usage:
        return usage["cost_in_usd_ticks"] / 1e10
    return (
        usage["cost"] + usage["cost_details"]["upstream_inference_cost"] if usage.get("is_byok") else usage.get("cost")
    )
