"""A director's check of several lines is one check, or is sent back. It never traps the goal."""

import pytest

from nexforge.goal.roles.plan_file import read_plan
from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, FIX, REPORT

LOOP = "for word in name 'Hello, ' def; do\n  grep -q \"$word\" greeting.py\ndone"
HERE_DOCUMENT = "python3 - <<'END'\nimport greeting\nassert greeting.greet('A') == 'Hello, A'\nEND"


@pytest.mark.slow
@pytest.mark.parametrize("script", [LOOP, HERE_DOCUMENT])
async def test_a_script_in_a_code_block_is_one_check_that_can_fail_and_pass(world, script):
    world.script([say(f"CHECK:\n```sh\n{script}\n```\nNEXT: Do it."), ACHIEVED], [FIX, REPORT])
    runner = world.goal(checks=())
    result = await runner.run()
    assert (result.status, result.proof, len(runner.state.checks)) == ("achieved", "proved", 1)
    _, earlier = read_plan(world.read(f"{result.archive}/plan.md"))
    assert earlier.checks == runner.state.checks


@pytest.mark.parametrize("script", [LOOP, HERE_DOCUMENT])
async def test_a_check_that_the_shell_cannot_read_is_sent_back(world, script):
    world.script([say(f"CHECK: {script}\nNEXT: Do it."), say("CHECK: ls\nNEXT: Do it."), ACHIEVED], [FIX, REPORT])
    runner = world.goal()
    assert (await runner.run()).status == "achieved" and runner.state.checks == (CHECK, "ls")
    assert script.partition("\n")[0] in world.to_director[1].news


async def test_one_that_comes_again_is_left_out_and_the_user_is_told(world):
    plan = say("CHECK: echo 'open\nNEXT: Do it.")
    world.script([plan, plan, ACHIEVED], [FIX, REPORT])
    assert (await world.goal().run()).status == "achieved" and "`echo 'open` was left out" in world.notices
