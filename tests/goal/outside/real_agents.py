"""Runs a goal with a real agent as its developer: python -m tests.goal.outside.real_agents PRESET COMMAND

The agent's scripted model runs the command and reports, or with no command refuses. It prints what both models were
asked, and the goal's events. The tests start it with loopback as its only network, since an agent also calls its maker.
"""

import json
import os
import subprocess
import sys

from tests.guard import real_hosts
from tests.loopback import serving
from tests.scripted_model import ScriptedModel, call, http_error, say
from tests.world import ACHIEVED, DIRECTOR, GOAL, PLAN, PYTEST

REPORT, REFUSAL = "Done: it greets by name.", "this account may not use that model"
SHELL_TOOLS = {
    "codex": ("exec_command", "cmd"),
    "claude": ("Bash", "command"),
    "gemini": ("run_shell_command", "command"),
}


def pi(url):
    price = {"input": 1, "output": 2, "cacheRead": 0.1, "cacheWrite": 0}
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "OPENAI_API_KEY"}
    models = {"providers": {"scripted": provider | {"models": [{"id": "agent", "cost": price}]}}}
    real_hosts.put(".pi/agent/models.json", json.dumps(models))
    real_hosts.put(".pi/agent/settings.json", json.dumps({"defaultProvider": "scripted", "defaultModel": "agent"}))
    return [], {"PI_OFFLINE": "1"}


def mini(url):
    prices = {"agent": {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6, "litellm_provider": "openai"}}
    real_hosts.put("prices.json", json.dumps(prices))
    real_hosts.put(".config/mini-swe-agent/.env", "MSWEA_CONFIGURED=true\nMSWEA_MODEL_NAME=openai/agent\n")
    variables = {"OPENAI_API_BASE": url, "LITELLM_MODEL_REGISTRY_PATH": os.path.expanduser("~/prices.json")}  # noqa: PTH111
    return [], variables | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1"}


def mini_reply(command):
    """It asks for no stream."""
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    calls = [{"id": "1", "type": "function", "function": function}]
    message = {"role": "assistant", "content": REPORT if "SUBMIT" in command else "", "tool_calls": calls}
    reply = {"model": "agent", "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}
    return 200, {"Content-Type": "application/json"}, json.dumps(reply | {"usage": usage})


def main(preset, command):
    asked = []

    def answer(request):
        if not any(word in request.path for word in ("/responses", "/messages?", "streamGenerate", "/completions")):
            return 404, {}, "{}"
        asked.append(request.body.decode())
        if not command:
            return 400, {"Content-Type": "application/json"}, json.dumps({"error": {"message": REFUSAL}})
        if preset == "mini":
            return mini_reply(command if len(asked) == 1 else "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
        tool, argument = SHELL_TOOLS[preset]
        step = (tool, {argument: command}) if len(asked) == 1 else (None, REPORT)
        return getattr(real_hosts, f"{preset}_reply")(*step, 1000)

    with ScriptedModel() as model, serving(answer) as server:
        model.script(
            "agent", *([call("bash", command=command), say(REPORT)] if command else [http_error(400, REFUSAL)])
        )
        model.script(DIRECTOR, PLAN, ACHIEVED)
        set_up = {"pi": pi, "mini": mini}.get(preset) or getattr(real_hosts, preset)
        _, variables = set_up(model.url if preset == "pi" else server.url)
        variables |= {"NEXFORGE_BASE_URL": model.url, "OPENAI_API_KEY": "sk-the-agents-own-key"}
        variables |= {"GEMINI_MODEL": "gemini-2.5-flash"}
        variables.pop("GEMINI_CLI_TRUST_WORKSPACE", None)
        words = ["goal", "run", GOAL, "--check", PYTEST, "--max-rounds", "1", "--developer", preset, "--yes", "--json"]
        done = subprocess.run(
            [sys.executable, "-P", "-m", "nexforge", *words],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=150,
        )
    asked += [json.dumps(request.body) for request in model.asked("agent")]
    events = [json.loads(line) for line in done.stdout.splitlines()]
    told = {"agent": asked, "director": [request.news for request in model.asked(DIRECTOR)]}
    json.dump({**told, "events": events, "errors": done.stderr, "code": done.returncode}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
