"""One table of goal commands serves every face."""

import pytest

from nexforge.acp import slash_commands as editor_commands
from nexforge.base.errors import UserError
from nexforge.chat.goal_commands.table import GOAL_COMMANDS, steering_in
from nexforge.cli.arguments import parse_arguments
from nexforge.commands import Pause, Say, SetLimit, SetTerm, Terms
from nexforge.tui import slash_commands as app_commands
from tests.scripted_model import hang
from tests.tui.user import open_app
from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, REPORT, until


@pytest.mark.parametrize("word", GOAL_COMMANDS)
def test_every_face_takes_the_command(word):
    command = GOAL_COMMANDS[word]
    for table in (app_commands.COMMANDS, editor_commands.COMMANDS):
        assert [each.argument for each in table if each.name == command.name] == [command.argument]
    if not command.needs_chat:
        argument = ["1"] if command.argument else []
        parsed = parse_arguments(["goal", *word.split(), *argument])
        assert [parsed.command, *filter(None, [parsed.verb])] == word.split()


async def test_the_app_attaches_to_the_goal_that_is_named_and_starts_none(world):
    first = await world.run(FIX, text="The first goal")
    await world.run(text="The second goal")
    async with open_app(world) as user:
        await user.send(f"/goal attach {first.id[:8]}")
        await user.see("The first goal")
        await user.send("/goal attach 0000nothing")
        await user.see("0000nothing")
        assert "The second goal" not in user.screen and len(world.goals.list()) == 2


async def test_a_shell_skips_the_developers_turn(world):
    world.script([PLAN, ACHIEVED], [FIX, hang(), REPORT])
    goal = await world.goals.start(Terms(text=GOAL, checks=[CHECK]), approved=True, detach=True)
    await until(lambda: len(world.to_developer) == 2)
    assert "the director reviews now" in world.nf("goal", "skip").stdout
    assert (await goal.wait()).status == "achieved" and len(world.to_developer) == 2


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("/pause", Pause()),
        ("/GOAL  pause ", Pause()),
        ("/max ∞", SetLimit(max_rounds=0)),
        ("/check pytest -q", SetTerm("check", "pytest -q")),
        ("/usr/bin/env is missing", Say("/usr/bin/env is missing")),
    ],
)
def test_a_line_typed_to_a_running_goal_is_a_command_or_a_message(line, command):
    assert steering_in(line) == command


@pytest.mark.parametrize("line", ["/goal attach 1a2b3c4d", "/goal stop the flicker", "/pause now", "/custom:review"])
def test_any_other_command_that_is_typed_to_a_running_goal_is_refused_by_name(line):
    with pytest.raises(UserError, match=f"{line} is not a command here"):
        steering_in(line)
