"""The adapter in the real Harbor. No container runs, and `nf` is not installed, since the tests have no network."""

import json
import os
import subprocess

import pytest

from tests.parts import need
from tests.scripted_model import http_error
from tests.world import ACHIEVED, DEVELOPER, DIRECTOR, FIX, GOAL, KEY, PLAN, REPORT, ROOT, WRONG

pytestmark = pytest.mark.slow

VERIFIER = "#!/bin/sh\ngrep -c 'Hello, ' /app/greeting.py > /logs/verifier/reward.txt\n"


def trial_in(world):
    need("harbor")
    need("sandbox")
    files = {"task.toml": "", "instruction.md": GOAL, "environment/greeting.py": WRONG, "tests/test.sh": VERIFIER}
    for name, text in (files | {"environment/Dockerfile": ""}).items():
        world.put(f"../task/{name}", text)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("NEXFORGE")}
    variables |= {"DEEPSEEK_API_KEY": KEY, "TESTS_ENVIRONMENT": str(world.root / "machine")}
    variables |= {"PYTHONPATH": str(ROOT), "HARBOR_TELEMETRY": "off", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = ["harbor", "run", "-p", "task", "-a", "nexforge.harbor:NexForge", "-m", f"deepseek/{DEVELOPER}"]
    command += ["-e", "tests.harbor_environment:Local", "--base-url", world.model.url]
    command += ["--ak", "skip_install=true", "--ak", f"director={DIRECTOR}"]
    done = subprocess.run(command, cwd=world.root, env=variables, capture_output=True, text=True)
    results = list(world.root.glob("jobs/*/*/result.json"))
    assert results, done.stdout + done.stderr
    return json.loads(results[0].read_text())


def test_a_task_runs_as_a_goal_and_its_tokens_and_cost_are_reported(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    trial = trial_in(world)
    assert not trial["exception_info"] and trial["verifier_result"]["rewards"] == {"reward": 1}, trial
    told = trial["agent_result"]
    assert GOAL in world.to_director[0].text and told["metadata"]["status"] == "achieved"
    assert told["cost_usd"] > 0 and set(told["model_usage"]) == {DEVELOPER, DIRECTOR}
    assert told["n_input_tokens"] == sum(each["n_input_tokens"] for each in told["model_usage"].values()) > 1000
    assert not any(KEY.encode() in file.read_bytes() for file in world.root.glob("jobs/**/*.*") if file.is_file())


def test_a_refused_key_is_an_error_and_not_only_a_score_of_zero(world):
    world.script([http_error(401, "no such key")])
    assert "no such key" in trial_in(world)["exception_info"]["exception_message"]
