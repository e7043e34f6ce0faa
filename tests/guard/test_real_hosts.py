import json
import os
import subprocess
import sys

import pytest

from tests.parts import need
from tests.world import ROOT

pytestmark = pytest.mark.slow

GUARD, WARNING, CRITICAL = "[Context guard:", "[Context warning:", "[Context critical:"


def run(world, host, *steps):
    """The host's requests to the model, and its output."""
    for program in (host, "sandbox", "bwrap"):
        need(program)
    assert world.nf("guard", "install", "--host", host).returncode == 0
    variables = {name: os.environ[name] for name in ("PATH", "HOME", "NEXFORGE_HOME")}
    done = subprocess.run(
        ["bwrap", "--dev-bind", "/", "/", "--unshare-net", sys.executable, "-m", "tests.guard.real_hosts", host],
        input=json.dumps(steps),
        env={**variables, "PYTHONPATH": str(ROOT), "TMPDIR": str(world.root)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["code"] == 0, result["output"]
    assert "Detection works" in world.nf("guard", "status").stdout
    return result["requests"], result["output"]


def codex_work(*start):
    def echo(tokens):
        return "exec_command", {"cmd": "echo step"}, tokens

    return [*start, echo(30_000), echo(70_000), echo(71_000), (None, "Done?", 72_000), (None, "A handoff.", 73_000)]


def test_codex_is_told_to_hand_off_and_its_first_stop_alone_is_blocked(world):
    requests, output = run(world, "codex", *codex_work(("goals.create_goal", {"objective": "Finish."}, 1000)))
    # Codex writes a count after the request's tool calls, so the guard is one request behind.
    assert [request.count(GUARD) for request in requests] == [0, 0, 0, 0, 1, 2]
    assert "Stop Blocked" in output and "Stop Stopped" in output


def test_codex_with_no_goal_is_left_alone(world):
    requests, _ = run(world, "codex", *codex_work())
    assert [GUARD in request for request in requests] == [False] * 4


def test_claude_code_is_warned_and_gets_one_handoff_although_its_goal_blocked_a_stop_before(world):
    def wait(tokens):  # for the host to write its transcript
        return "Bash", {"command": "sleep 1"}, tokens

    steps = [wait(20_000), (None, "Done?", 21_000), wait(141_000), wait(152_000), (None, "Done?", 153_000)]
    requests, _ = run(world, "claude", *steps, (None, "A handoff.", 154_000), (None, "Never asked for.", 155_000))
    told = [[word for word in (WARNING, GUARD, CRITICAL) if word in request] for request in requests]
    assert told[:5] == [[], [], [], [WARNING, GUARD], [WARNING, GUARD, CRITICAL]]
    assert len(requests) == 6 and requests[5].count(GUARD) > requests[4].count(GUARD)


def test_gemini_cli_gets_the_two_warnings(world):
    read, listing = ("read_file", {"file_path": "greeting.py"}), ("list_directory", {"dir_path": "."})
    steps = [(*read, 1000), (*listing, 700_000), (*read, 710_000), (*listing, 800_000), (None, "A handoff.", 800_100)]
    requests, _ = run(world, "gemini", *steps)
    assert [(each.count(WARNING), each.count(CRITICAL)) for each in requests] == [
        (0, 0),
        (0, 0),
        (1, 0),
        (1, 0),
        (1, 1),
    ]
