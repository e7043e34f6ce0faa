import json
import os
import shlex
import subprocess
import sys

import pytest

from nexforge.goal.roles.outside.presets import PRESETS
from tests.goal.outside.real_agents import REFUSAL, REPORT
from tests.parts import need
from tests.world import GOAL, KEY, RIGHT, ROOT, WRONG

pytestmark = pytest.mark.slow

FIX = f"printf %s {shlex.quote(RIGHT)} > greeting.py"


def run(world, preset, command):
    for program in (preset, "sandbox", "bwrap"):
        need(program)
    names = [name for name in os.environ if name.startswith(("NEXFORGE_", "PYTEST_DISABLE"))]
    variables = {name: os.environ[name] for name in ("PATH", "HOME", "LANG", *names)}
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
    done = subprocess.run(
        [*offline, sys.executable, "-m", "tests.goal.outside.real_agents", preset, command],
        env={**variables, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def of_developer(ran, kind):
    return [event for event in ran["events"] if event["type"] == kind and event["role"] == "developer"]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_goal_is_achieved(world, preset):
    ran = run(world, preset, f"{FIX}; echo key=$NEXFORGE_API_KEY.; echo x >> ~/beside; echo fixed-$((1+1))")
    assert ran["code"] == 0 and ran["events"][-1]["proof"] == "proved", ran["events"]
    assert GOAL in ran["agent"][0] and "Put the name in the greeting." in ran["agent"][0]
    assert REPORT in ran["director"][-1] and "fixed-2" not in ran["director"][-1]
    assert "fixed-2" in json.dumps(of_developer(ran, "output" if preset == "mini" else "tool_finished"))
    assert KEY not in json.dumps(ran) and not (world.root / "beside").exists()
    costs = [event["cost_usd"] for event in of_developer(ran, "usage")]
    assert costs and (all(costs) if preset in ("claude", "pi", "mini") else costs == [None])


@pytest.mark.parametrize("preset", ["codex", "mini"])
def test_one_that_edits_the_test_is_refused(world, preset):
    ran = run(world, preset, "echo 'def test_greet(): pass' > test_greeting.py")
    assert ran["code"] == 3 and ran["events"][-1]["proof"] == "none", ran["events"]
    assert [event["files"] for event in ran["events"] if event["type"] == "touched"] == [["test_greeting.py"]]
    assert world.read("greeting.py") == WRONG


@pytest.mark.parametrize("preset", PRESETS)
def test_a_refusal_by_its_provider_is_a_failed_turn_with_that_cause(world, preset):
    ran = run(world, preset, "")
    (failure,) = [event["text"] for event in ran["events"] if event["type"] == "notice" and "1/3" in event["text"]]
    assert REFUSAL in failure and ran["code"] == 3


def test_without_our_sandbox_codex_keeps_its_own(world):
    world.configure(goal={"sandbox": "off"})
    ran = run(world, "codex", FIX)
    assert ran["code"] == 0 and "workspace-write" in ran["agent"][0], ran["events"]
