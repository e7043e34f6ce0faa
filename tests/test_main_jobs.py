"""One whole run of each thing that users come for. None is marked slow, and `scripts/test-oldest` runs them too."""

import json

from nexforge import run_goal
from tests.acp.editor import open_editor
from tests.batch import team
from tests.goal.measuring.sized import SIZE, make_sized, rounds
from tests.proof import features
from tests.scripted_model import call, say
from tests.tui.user import open_app
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, PLAN, PYTEST, REPORT, RIGHT, SAMPLE_SERVER, WRONG


def test_a_one_shot_reads_its_input_uses_tools_and_answers(world):
    world.configure(mcp={"servers": [SAMPLE_SERVER]})
    world.script(developer=[call("search_content", pattern="def greet"), FIX, say("Fixed.")])
    done = world.nf("Fix this", "--auto", stdin=b"It forgets the name.")
    assert (done.returncode, done.stdout, world.read("greeting.py")) == (0, "Fixed.\n", RIGHT)
    assert any(name.startswith("mcp__sample") for name in world.to_developer[0].tools)


def test_a_goal_is_proved_by_its_test_and_committed(world):
    world.make_repository()
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    done = world.nf("goal", "run", GOAL, "--check", PYTEST, "--max-rounds", "1", "--yes")
    assert done.stdout.startswith("Achieved and proved") and "test_greeting.py::test_greet" in done.stdout
    assert world.nf("goal", "commit", "--yes").returncode == 0 and world.git("show", "HEAD:greeting.py") == RIGHT


def test_a_detached_goal_works_in_a_worktree_and_is_merged(world):
    world.make_repository()
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    world.nf("goal", "run", GOAL, "--check", CHECK, "--max-rounds", "1", "--worktree", "--detach", "--yes")
    assert (world.nf("goal", "wait").returncode, world.read("greeting.py")) == (0, WRONG)
    assert (world.nf("goal", "merge", "--yes").returncode, world.read("greeting.py")) == (0, RIGHT)


def test_a_goal_with_a_number_keeps_the_round_that_gains(world):
    make_sized(world)
    world.script([PLAN, GO_ON], rounds(800, 900))
    result = run_goal("Make it smaller", checks=[CHECK], minimize=SIZE, max_rounds=2)
    assert (result.metric.before, result.metric.after, result.metric.kept_rounds) == (1000, 800, (1,))


def test_a_branch_is_proved_with_no_model(world):
    feature = features.unittest
    feature.set_up(world)
    features.put_all(world, feature.change)
    done = world.nf("prove", "--base", "HEAD", "--check", feature.check, "--allow-failing", "*", "--json")
    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])["witnesses"]) == (0, [feature.witness])


async def test_the_app_answers_and_then_runs_a_goal(world):
    world.drop_tests()
    world.script([say(f"CHECK: {CHECK}\nNEXT: Use the name."), ACHIEVED], [say("It says *Hello*."), FIX, REPORT])
    async with open_app(world) as user:
        await user.send("What does it say?")
        await user.see("It says Hello.")
        await user.until(lambda: not user.app.context.is_working)
        await user.plan(GOAL)
        await user.send("ok")
        await user.see("Achieved and proved")
    assert world.read("greeting.py") == RIGHT


async def test_an_editor_runs_a_goal(world):
    world.drop_tests()
    world.script([say(f"CHECK: {CHECK}\nNEXT: Use the name."), ACHIEVED], [FIX, REPORT])
    async with open_editor(world) as editor:
        assert "Achieved and proved" in await editor.say(f"/goal {GOAL}")
    assert world.read("greeting.py") == RIGHT


def test_a_batch_gives_a_patch_for_each_goal(world):
    world.commit_all()
    world.script([team.directs], [team.develops])
    team.batch_file(world, "one", "two")
    assert team.run(world).statuses == {"one": "achieved", "two": "achieved"}
    assert "{name}" in team.patch_of(world, "two") and world.read("greeting.py") == WRONG
