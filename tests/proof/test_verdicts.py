"""What may run before approval, what fails a check, and for which state of the files a verdict holds."""

import asyncio
import time

import pytest

from nexforge.display.reports.ending import result_lines
from nexforge.display.reports.terms import terms_lines
from nexforge.events import CheckFinished, CheckStarted, TermsShown
from nexforge.proof.running.pipes import warning_about, with_pipes_watched
from nexforge.system.process import run_process
from nexforge.tools.workspace import Workspace
from tests.parts import need
from tests.scripted_model import http_error, say
from tests.world import ACHIEVED, CHECK, FIX, PLAN, PYTEST, REPORT, WRONG, until


@pytest.mark.parametrize(
    "check", ["grep -q ok <(rm notes.txt)", "sh check.sh", "make test OUT=notes.txt", "grep -q ok notes.txt"]
)
async def test_a_directors_check_waits_for_the_yes_unless_the_program_found_it_itself(world, check):
    need("make")
    world.put("notes.txt", "mine")
    world.put("check.sh", "rm notes.txt")
    world.put("Makefile", "test:\n\trm -f $(OUT)\n")
    world.script([say(f"CHECK: make test\nCHECK: {check}\nNEXT: Do it.")])
    runner = world.goal(approved=False)
    running = asyncio.create_task(runner.run())
    await until(lambda: world.seen(TermsShown))
    runner.say("no")
    assert (await running).status == "stopped" and len(world.to_director) == 1
    assert [event.command for event in world.seen(CheckStarted)] == [CHECK, "make test"] and world.has("notes.txt")


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("(exit 3) | tail -5", 3),
        ("false 2>&1 | tee log | tail -1", 1),
        ("false |& cat", 1),
        ("cd . && false | cat && echo fine", 1),
        ("false | cat; true | cat", 1),
        ("(false | cat)", 1),
        ("{ false | cat; }", 1),
        ("for n in 1 2; do test $n = 2 | cat; done", 1),
        ("set -e\nfalse | cat\necho fine", 1),
        ("set -e\ntrue | cat\ntrue", 0),
        ("trap 'echo tidy' EXIT; false | cat", 1),
        ("false | cat # a remark", 1),
        ("(echo a; sleep 0.2; echo b; exit 4) | head -1", 4),
        ("(echo a; sleep 0.2; echo b; exit 4) | grep -q a", 4),
        ("true | false", 1),
        ("true | cat; exit 7", 7),
        ("seq 1000000 | head -1", 0),
        ("yes | head -1", 0),
        ("yes | head -1 | cat", 0),
        ("yes | true", 0),
        ("python3 -c 'for n in range(99999): print(n)' | head -1", 0),
        ("python3 -c 'while 1: print(1000 * \"a\")' | head -1", 0),
        ("set -eu; seq 3 | grep -q 2", 0),
        ("yes | head -1; false | cat", 1),
        ("seq 3 | grep -q 4", 1),
        ("! seq 3 | grep -q 4", 0),
        ("! (echo FAILED; exit 1) | grep FAILED", 1),
        ('test "$(seq 3 | wc -l)" = 3', 0),
        ("echo 'a | head' | grep -qx 'a | head'", 0),
        ("cat <<END | grep -qx 'a | head'\na | head\nEND", 0),
        ("case a in b|a) true;; *) false;; esac", 0),
        ("false || true", 0),
    ],
)
async def test_a_failure_inside_a_pipe_is_a_failure_and_a_reader_that_has_had_enough_is_none(world, command, exit_code):
    need("bash")
    workspace = Workspace(world.places, world.config().keys)
    finished = await run_process(workspace, with_pipes_watched(command, runs_tests=False), 30)
    assert finished.exit_code == exit_code, finished.output


@pytest.mark.slow
@pytest.mark.parametrize("reader", ["tail -5", "head -1"])
async def test_a_red_suite_behind_a_pipe_does_not_achieve_the_goal_and_a_green_one_does(world, reader):
    world.script([PLAN, ACHIEVED], [REPORT, FIX, REPORT])
    result = await world.goal([f"{PYTEST} 2>&1 | {reader}"]).run()
    assert (result.status, result.rounds) == ("achieved", 2)


@pytest.mark.parametrize(
    "check",
    [
        "pytest || true",
        "pytest ||:",
        "pytest || exit 0",
        "pytest || echo failed",
        "pytest; true",
        "pytest; echo done",
        "pytest &",
        "(pytest || true) && ls",
        "sh -c 'pytest || true'",
        "docker exec app sh -c 'pytest | tail'",
        "flake8 --exit-zero",
    ],
)
def test_a_check_that_can_hide_a_failure_is_quoted_in_a_warning(check):
    assert check in warning_about(check)


@pytest.mark.parametrize(
    "check",
    ["pytest | tail", "pytest && echo ok", "pytest || exit 1", "a || b", "grep '|| true' x", "set -e\npytest\necho ok"],
)
def test_a_sound_check_gets_no_warning(check):
    need("bash")
    assert not warning_about(check)


async def test_the_warning_is_among_the_terms(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    await world.goal([f"{CHECK} || true"]).run()
    assert any(f"{CHECK} || true" in warning for warning in world.seen(TermsShown)[0].warnings)


async def test_a_pass_does_not_count_when_the_files_changed_under_the_check(world):
    world.put(".gitignore", "*.log\n")
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    held = f"{CHECK} || exit 1; touch in.log; while [ ! -e go.log ]; do sleep 0.02; done"
    running = asyncio.create_task(world.goal([held], max_rounds=1).run())
    await until(lambda: world.has("in.log"))
    world.put("greeting.py", WRONG)
    world.put("go.log", "")
    assert (await running).status == "limit" and "run again: greeting.py" in world.notices


@pytest.mark.parametrize("output", ["report.txt", "report-$RANDOM$RANDOM.txt"])
async def test_a_check_that_writes_a_report_in_every_run_can_still_pass(world, output):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    result = await world.goal([f"date +%N > {output}; {CHECK}"]).run()
    assert (result.status, result.rounds) == ("achieved", 1)


@pytest.mark.slow
async def test_time_for_which_the_machine_slept_fails_no_check(world, monkeypatch):
    world.configure(goal={"check_timeout": 60})
    world.put(".gitignore", "*.log\n")
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    held = f"{CHECK} || exit 1; touch in.log; while [ ! -e go.log ]; do sleep 0.02; done"
    running = asyncio.create_task(world.goal([held], max_rounds=1, time_limit=600).run())
    await until(lambda: world.has("in.log"))
    awake = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: awake() + 8 * 3600)
    await asyncio.sleep(0.3)
    world.put("go.log", "")
    assert (await running).status == "achieved"
    assert all(event.exit_code is not None for event in world.seen(CheckFinished))


@pytest.mark.slow
async def test_a_suite_that_ran_out_of_time_is_not_shown_as_failing(world):
    world.configure(goal={"check_timeout": 0.2})
    world.script([PLAN, ACHIEVED], [REPORT])
    await world.goal(["sleep 30"], max_rounds=1).run()
    shown = "\n".join(terms_lines(world.seen(TermsShown)[0]))
    assert "sleep 30  (ran out of time at the start)" in shown and "DID NOT FINISH" in world.to_director[0].text


@pytest.mark.parametrize(
    ("director", "developer"),
    [([PLAN, http_error(401)], [FIX, REPORT]), ([PLAN], [FIX, http_error(401)])],
    ids=["at the review", "in mid-round"],
)
async def test_a_pause_for_a_refused_key_does_not_advise_throwing_good_work_away(world, director, developer):
    world.script(director, developer)
    result = await world.goal([CHECK, "test -e greeting.py"]).run()
    assert result.status == "paused" and "rollback" not in "\n".join(result_lines(result))
