"""A goal with a number that is paused, stopped, out of time, rolled back or killed."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from nexforge.commands import Pause, SetLimit, Stop, Terms
from tests.goal.measuring.sized import SIZE, finished, make_sized, padded, rounds, run, size_of
from tests.goal.test_kills import round_of
from tests.world import CHECK, GO_ON, PLAN, REPORT, ROOT, eventually, meanwhile, shell, until, write

pytestmark = pytest.mark.slow

SIZES = {1: 800, 2: 900, 3: 600, 4: 700}
KILLS = 4
FLAGS = ("--check", CHECK, "--minimize", SIZE, "--max-rounds", "4", "--yes", "--json")


@pytest.fixture(autouse=True)
def sized(world):
    make_sized(world)


async def in_the_second_round(world, **terms):
    """Round 1 is kept, and the developer is in the middle of round 2."""
    world.script([PLAN, GO_ON], [*rounds(800), write("greeting.py", padded(500)), shell("sleep 30"), REPORT])
    goal = await world.goals.start(
        Terms(text="Smaller", checks=[CHECK], minimize=SIZE, max_rounds=2, **terms), approved=True
    )
    await until(world.sleepers)
    return goal


@pytest.mark.parametrize("command", [Pause(), Stop()])
async def test_an_ending_in_mid_turn_leaves_the_best_state_and_resuming_brings_the_attempt_back(world, command):
    goal = await in_the_second_round(world)
    await goal.send(command)
    metric = (await goal.wait()).metric
    assert size_of(world) == metric.after == 800 and metric.improved and metric.confirmed is None
    assert "+" + "#" * 100 in goal.diff(2).files[0].text()
    result = await finished(world, await world.goals.resume())
    assert (result.metric.kept_rounds, size_of(world)) == ((1, 2), 500)


async def test_an_attempt_is_not_brought_back_over_the_users_edit(world):
    await (await in_the_second_round(world)).send(Pause())
    world.put("greeting.py", padded(777))
    result = await finished(world, await world.goals.resume())
    assert (result.metric.kept_rounds, size_of(world)) == ((1,), 777) and "since you have edited" in world.notices


async def test_the_gain_is_confirmed_after_the_time_has_run_out(world):
    goal = await in_the_second_round(world)
    await goal.send(SetLimit(time_limit=0.01))
    result = await goal.wait()
    assert (result.cause, result.metric.confirmed, size_of(world)) == ("time", True, 800)


async def test_a_stop_cuts_the_confirming_runs_short_and_the_ending_stands(world):
    slow = world.root / "slow"
    make_sized(world, f"[ -f '{slow.as_posix()}' ] && sleep 30; wc -c < greeting.py")
    world.script([PLAN, meanwhile(slow.touch, GO_ON)], rounds(800))
    goal = await world.goals.start(Terms(text="Smaller", checks=[CHECK], minimize=SIZE, max_rounds=1), approved=True)
    await until(world.sleepers)
    await goal.send(Stop())
    result = await goal.wait()
    assert (result.status, result.metric.confirmed, size_of(world), world.sleepers()) == ("limit", None, 800, [])


async def test_the_users_rollback_chooses_the_state_that_stands(world):
    await run(world, 800, 600)
    await world.roll_back(1)
    assert world.goals.choose().status().metric.kept_rounds == (1,)
    await world.roll_back("undo")
    assert world.goals.choose().status().metric.kept_rounds == (1, 2)
    await world.roll_back(1)
    world.script(developer=rounds(900, 700))
    result = await finished(world, await world.goals.resume(terms=Terms(max_rounds=4)))
    assert (result.metric.kept_rounds, size_of(world)) == ((1, 4), 700)


async def test_a_measure_that_fails_on_the_best_state_pauses_the_goal(world):
    gone = world.root / "gone"
    make_sized(world, f"[ -f '{gone.as_posix()}' ] && [ $(wc -c < greeting.py) = 1000 ] && exit 1; wc -c < greeting.py")
    result = await run(world, [meanwhile(gone.touch, write("greeting.py", padded(800)))])
    assert (result.status, size_of(world)) == ("paused", 1000) and "no longer works on the best state" in result.reason
    gone.unlink()
    assert (await finished(world, await world.goals.resume())).metric.after == 800


def developer(request):
    """Like a model, it goes by its history alone."""
    this_round = request.text.rpartition("instruction for round")[2]
    size = SIZES[round_of(request)]
    return (
        REPORT
        if f"written {size}" in this_round
        else shell(f"cp .{size} greeting.py; echo written $(wc -c < greeting.py)")
    )


def prepare_to_be_killed(world):
    for size in SIZES.values():
        world.put(f".{size}", padded(size))
    world.script([lambda request: GO_ON if round_of(request) else PLAN], [developer])


@pytest.mark.parametrize("has_sandbox", [True, False])
@pytest.mark.parametrize("then", ["resume", "stop"])
def test_a_kill_while_the_best_state_is_measured_loses_neither_state(world, monkeypatch, has_sandbox, then):
    if not has_sandbox:  # the best state's files are then swapped into the project
        world.program(world.root / "bin/bwrap", "exit 1")
        monkeypatch.setenv("PATH", f"{world.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    slow = world.root / "slow"
    make_sized(
        world, f"[ -f '{slow.as_posix()}' ] && [ $(wc -c < greeting.py) = 800 ] && sleep 30; wc -c < greeting.py"
    )
    prepare_to_be_killed(world)

    def slow_from_the_third_round(request):
        if round_of(request) == 3:
            slow.touch()
        return developer(request)

    world.script(developer=[slow_from_the_third_round])
    process = world.start("goal", "run", "Smaller", *FLAGS)
    eventually(world.sleepers)
    process.kill()
    process.wait()
    world.script(developer=[developer])
    slow.unlink()
    world.nf("goal", then)
    metric = json.loads(world.nf_in_process("goal", "list", "--json").stdout)[0]["metric"]
    wanted = ([1, 3], 600) if then == "resume" else ([1], 800)
    assert (metric["kept_rounds"], size_of(world)) == wanted and metric["after"] == wanted[1]


@pytest.mark.parametrize("seed", range(2))
def test_killed_at_any_moment_it_ends_as_if_it_had_not_been(world, seed):
    """Slow, since each of its moments is a whole goal in two processes."""
    prepare_to_be_killed(world)

    def killed_at(moment):
        for path in (world.project / ".nexforge", *world.home.glob("*/")):
            shutil.rmtree(path, ignore_errors=True)
        world.put("greeting.py", padded(1000))
        words = [sys.executable, "-P", ROOT / "tests/goal/dying.py", str(moment), "0", "goal", "run", "Smaller", *FLAGS]
        return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)

    acts = int(killed_at(0).stderr.split()[-1])
    for moment in random.Random(seed).sample(range(acts // 10, acts - 20), KILLS):
        killed_at(moment)
        result = json.loads(world.nf("goal", "resume", "--json").stdout.splitlines()[-1])
        ending = result["status"], result["metric"]["kept_rounds"], size_of(world)
        assert ending == ("limit", [1, 3], 600), f"killed at {moment}:\n{world.nf('goal', 'log').stdout}"
