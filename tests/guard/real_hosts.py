"""Runs a real host against a scripted server: python -m tests.guard.real_hosts HOST < steps.json

Each step is [tool or null, its arguments or a text, prompt tokens]. It prints the requests and the host's output.
The tests start it with loopback as its only network, since a host also calls its maker.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.loopback import serving

CODEX_WINDOW = 100_000
ids = itertools.count(1)


def events(*items):
    lines = (f"event: {item.get('type')}\n" * ("type" in item) + f"data: {json.dumps(item)}\n\n" for item in items)
    return 200, {"Content-Type": "text/event-stream"}, "".join(lines)


def codex_reply(tool, content, tokens):
    if tool:
        *namespace, name = tool.split(".")
        item = {"type": "function_call", "name": name, "call_id": f"c{next(ids)}", "arguments": json.dumps(content)}
        item |= {"namespace": namespace[0]} if namespace else {}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": content}]}
    usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
    return events(
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    )


def claude_reply(tool, content, tokens):
    usage = {"input_tokens": 10, "cache_read_input_tokens": tokens - 10, "output_tokens": 1}
    message = {"id": f"msg_{next(ids)}", "role": "assistant", "model": "claude-haiku-4-5-20251001", "content": []}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{next(ids)}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(content)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": content}
    return events(
        {"type": "message_start", "message": {**message, "type": "message", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )


def gemini_reply(tool, content, tokens):
    part = {"functionCall": {"name": tool, "args": content}} if tool else {"text": content}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return events({"candidates": [candidate], "usageMetadata": usage})


def put(name, text):
    (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    (Path.home() / name).write_text(text)


def codex(url):
    put(
        ".codex/config.toml",
        f"""model = "scripted"
model_provider = "scripted"
model_context_window = {CODEX_WINDOW}
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
projects.{json.dumps(str(Path.cwd()))}.trust_level = "trusted"
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", wire_api = "responses" }}
""",
    )
    # The flag stands for the user's visit to /hooks.
    return ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "Work."], {}


def claude(url):
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "x", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    flags = ["--model", "claude-haiku-4-5-20251001", "--output-format", "stream-json", "--verbose"]
    return ["claude", "-p", "/goal The work is finished.", *flags], variables


def gemini(url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "model": {"compressionThreshold": 0.8},
    }
    put(".gemini/settings.json", json.dumps(settings))
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "x", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return ["gemini", "-m", "gemini-2.5-flash", "-p", "Work."], variables


def main(host):
    start, reply = {"codex": (codex, codex_reply), "claude": (claude, claude_reply), "gemini": (gemini, gemini_reply)}[
        host
    ]
    steps, requests = json.load(sys.stdin), []

    def answer(asked):
        if not any(word in asked.path for word in ("/responses", "/messages?", "streamGenerateContent")):
            return 404, {}, "{}"
        if host == "claude" and not json.loads(asked.body).get("tools"):  # its judge of the goal
            return reply(None, json.dumps({"ok": False, "reason": "Not yet."}), 100)
        requests.append(asked.body.decode())
        return reply(*steps.pop(0)) if steps else (400, {}, '{"error": {"message": "the script has ended"}}')

    with serving(answer) as server:
        command, variables = start(server.url)
        done = subprocess.run(
            command, env=os.environ | variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=100
        )
    json.dump({"requests": requests, "output": done.stdout + done.stderr, "code": done.returncode}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
