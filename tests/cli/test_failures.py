"""Whatever goes wrong around the program, it says so in a line and exits accordingly."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, FIX, GOAL, KEY, PLAN, PYTHON, REPORT, has_mode

NF = f"{PYTHON} -P -m nexforge"
BROKEN_NF = (
    "import os, nexforge.cli.one_shot as one_shot, nexforge.cli.main as main;"
    "one_shot.one_shot = lambda *_: {}[os.environ['NEXFORGE_API_KEY']]; main.main()"
)


def in_a_shell(line):
    done = subprocess.run(["sh", "-c", line], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize(
    "line", ["-p hi >/dev/full", "--help >/dev/full", "goal status --json >/dev/full", "-p hi >&-"]
)
def test_a_failed_write_to_stdout_is_an_error(world, line):
    if not Path("/dev/full").exists():
        pytest.skip("this test needs /dev/full")
    world.script(developer=[say("Hello.")])
    done = in_a_shell(f"{NF} {line}")
    assert done.returncode == 2 and "output could not be written" in done.stderr


@pytest.mark.parametrize("closed", ["<&-", "2>&-", "<&- 2>&-"])
def test_an_answer_needs_neither_stdin_nor_stderr(world, closed):
    world.script(developer=[say("Hello.")])
    done = in_a_shell(f"{NF} -p hi {closed}")
    assert (done.returncode, done.stdout) == (0, "Hello.\n")


def test_a_goal_with_no_stdin_says_that_it_needs_a_yes(world):
    done = in_a_shell(f"{NF} goal run Go <&-")
    assert done.returncode == 2 and "--yes" in done.stderr


@pytest.mark.parametrize("before", [["-p"], ["goal", "run", "Go", "--yes", "--check"], ["-p", "hi", "-m"]])
def test_an_argument_that_is_not_utf8_is_named(world, before):
    done = world.nf(*before, os.fsdecode("echo 你好".encode("gbk")))
    assert done.returncode == 2 and r'"echo \xc4\xe3\xba\xc3" is not UTF-8' in done.stderr and not world.model.requests


@pytest.mark.slow
def test_a_home_that_cannot_be_written_stops_a_goal_before_it_costs_and_does_not_stop_an_answer(world, monkeypatch):
    world.places.private.parent.write_text("in the way")  # root, as in CI, is refused by no file mode
    world.script([PLAN], [say("Hello.")])
    goal = world.nf("goal", "run", GOAL, "--yes")
    assert goal.returncode == 2 and str(world.home) in goal.stderr and not world.model.requests
    answer = world.nf("-p", "hi")
    assert (answer.returncode, answer.stdout) == (0, "Hello.\n") and str(world.home) in answer.stderr


@pytest.mark.parametrize("can_write_home", [True, False])
def test_an_unexpected_error_is_one_line_and_a_log_with_no_key(world, can_write_home):
    if not can_write_home:
        (world.home / "logs").write_text("in the way")
    done = in_a_shell(
        f"TMPDIR={shlex.quote(str(world.root))} {shlex.join([sys.executable, '-c', BROKEN_NF, '-p', 'hi'])}"
    )
    log = Path(re.fullmatch(r"nf: Unexpected error \(KeyError.*\)\. The details are in (.*)\n", done.stderr)[1])
    assert done.returncode == 1 and "Traceback" in log.read_text() and KEY not in log.read_text() + done.stderr
    assert log.is_relative_to(world.home) == can_write_home and has_mode(log, 0o600)


@pytest.mark.slow
def test_the_debug_log_has_requests_and_decisions_and_is_off_unless_asked_for(world, monkeypatch):
    world.script([PLAN, ACHIEVED], [say("Hello."), FIX, REPORT])
    world.nf("-p", "hi")
    assert not (world.home / "logs").exists()
    monkeypatch.setenv("NEXFORGE_DEBUG", "1")
    done = world.nf("goal", "run", f"{GOAL} with {KEY}", "--check", CHECK, "--yes")
    log = (world.home / "logs/nexforge.log").read_text()
    assert f"logs{os.sep}nexforge.log" in done.stderr and KEY not in log
    assert log.count(": request to ") == 4 and "edit_file succeeded" in log and "ends as achieved" in log


def test_an_error_in_a_callback_of_the_event_loop_is_one_line_too(world):
    broken = (
        "import asyncio, nexforge.cli.one_shot as one_shot, nexforge.cli.main as main;"
        "one_shot.on_signals = lambda *_: asyncio.get_running_loop().call_soon(lambda: 1 / 0); main.main()"
    )
    world.script(developer=[say("Hello.")])
    assert "Unexpected error (ZeroDivisionError" in in_a_shell(shlex.join([sys.executable, "-c", broken, "hi"])).stderr
