import shutil
import tomllib

import pytest

from tests.scripted_model import call, hang, http_error, say
from tests.tui.user import open_app
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, PLAN, PYTEST, REPORT, RIGHT

pytestmark = pytest.mark.slow

CHECKED_PLAN = say(f"Use the name.\nCHECK: {CHECK}\nNEXT: Put it in.")


def saved(world):
    return tomllib.loads(world.places.project_config.read_text())["ui"]


def statuses(world):
    return [archive.status for archive in world.goals.archives()]


async def test_f8_runs_a_goal_in_auto_and_gives_the_users_modes_back(world):
    world.script([CHECKED_PLAN, say("Ada asked for it."), ACHIEVED], [FIX, REPORT])
    user_config = world.places.user_config.read_text()
    async with open_app(world, (130, 50)) as user:
        for command in ("/mode safe", "/plan", "/json"):
            await user.send(command)
        await user.press("f8")
        await user.see("without asking")
        await user.press("y")
        await user.see("Ctrl+J new line")
        await user.send("First line\nsecond line")
        await user.see("Reply ok")
        assert "turned off plan mode" in user.screen and "turned off JSON mode" in user.screen
        assert "auto · 🎯" in user.status_bar and saved(world) == {"goal_mode": True}
        assert "First line\nsecond line" in world.to_director[0].news
        await user.send("为什么")
        await user.see("Ada asked for it.")
        assert not world.to_developer
        await user.send("yes")
        await user.see("Achieved and proved")
        await user.until(lambda: "safe · plan · JSON" in user.status_bar and "🎯" not in user.status_bar)
        assert f"✓ {CHECK}" in user.screen
    assert (world.read("greeting.py"), statuses(world), saved(world)) == (RIGHT, ["achieved"], {"goal_mode": False})
    assert "response_format" not in world.to_developer[0].body and world.places.user_config.read_text() == user_config


async def test_requirements_are_in_view_throughout_and_an_open_one_is_waived_in_the_app(world):
    plan = say(f"REQUIREMENT 1: by name\nREQUIREMENT 2: in [/French]\nCHECK: {CHECK}\nNEXT: Do it.")
    world.script([plan, ACHIEVED], [FIX, say(f"MET 1: `{CHECK}`")])
    async with open_app(world, (80, 24)) as user:
        await user.plan(GOAL)
        await user.press("pageup", "pagedown")  # which must not keep the hidden pane from following its end
        await user.send("ok")
        await user.see("Requirements are open.")
        assert "✓ 1. by name  proved" in user.screen and "○ 2. in [/French]  open" in user.screen
        assert "Round 1/" not in user.screen
        await user.send("/waive 2")
        await user.see("(waived)")
        await user.send("/goal resume")
        await user.see("without asking")
        await user.press("y")
        await user.see("Achieved and proved")


async def test_declining_the_risk_starts_nothing_and_keeps_the_text(world):
    async with open_app(world) as user:
        await user.send("/goal stop the flicker")
        await user.see("without asking")
        await user.press("n", "f8")
        await user.see("without asking")
        await user.press("y")
        await user.see("stop the flicker")
        await user.press("escape")
        await user.until(lambda: "review" in user.status_bar)
    assert not world.model.requests and not world.has(".nexforge")


async def test_f8_warns_once_in_a_window_and_a_typed_goal_is_always_quoted(world):
    async with open_app(world) as user:
        await user.press("f8")
        await user.see("without asking")
        await user.press("y")
        await user.see("Ctrl+J new line")
        await user.press("escape")
        await user.until(lambda: "Ctrl+J new line" not in user.screen)
        await user.press("f8")
        await user.see("Ctrl+J new line")
        await user.press("escape")
        await user.send("/goal status now")
        await user.see("without asking")


@pytest.mark.parametrize("keys", [["escape"], ["f8"], ["ctrl+c"], [*"/clear", "enter"]], ids=lambda keys: keys[0])
async def test_one_key_stops_the_whole_goal(world, keys):
    world.script([PLAN, GO_ON], [call("run_shell", command="sleep 300")])
    async with open_app(world, (80, 24)) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.until(world.sleepers)
        await user.press(*keys)
        await user.until(lambda: statuses(world) == ["stopped"] and not world.sleepers() and "🎯" not in user.screen)
    assert (len(world.to_director), len(world.to_developer)) == (1, 1)


async def test_skip_ends_the_developers_turn_and_stop_archives_the_goal(world):
    world.script([PLAN, hang()], [call("run_shell", command="sleep 300")])
    async with open_app(world) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.until(world.sleepers)
        await user.send("/goal skip")
        await user.until(lambda: len(world.to_director) == 2 and not world.sleepers())
        assert "cancelled" in world.to_director[1].news.lower()
        await user.send("/goal stop")
        await user.until(lambda: statuses(world) == ["stopped"] and "🎯" not in user.status_bar)
        await user.send("/help")
        await user.see("/export [FILE]")


async def test_the_panes_stack_when_narrow_and_max_changes_the_running_goal(world):
    world.script([PLAN], [hang()])
    async with open_app(world) as user:
        view = user.app.context.screen.goal
        await user.plan(GOAL)
        await user.send("ok")
        await user.see("Director · Round 1/100")
        await user.until(lambda: view.developer.region.x > 0)
        await user.pilot.resize_terminal(80, 24)
        await user.until(lambda: view.developer.region.x == 0 and view.developer.region.y > 0)
        await user.send("/max 0")
        await user.see("Director · Round 1/∞")
        await user.send("/goal status")
        await user.see("Running · rounds: 1")
        await user.press("f6")
        await user.until(lambda: "─ Developer" not in user.screen)
        assert saved(world)["max_rounds"] == 0


async def test_a_pause_shows_its_cause_and_outlives_the_app(world):
    world.script([CHECKED_PLAN, http_error(400, "director down")], [FIX, REPORT])
    async with open_app(world) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.see("Paused. Your next message")
        await user.see("director down")
    world.script([ACHIEVED])
    async with open_app(world, size=(130, 50)) as user:
        await user.see("director down")
        assert GOAL in user.screen and "Use the name." in user.screen and "🎯" in user.status_bar
        await user.send("Try again")
        await user.see("Achieved and proved")
    assert (len(world.to_director), len(world.to_developer)) == (4, 2) and "Try again" in world.to_director[3].news


async def test_pause_and_quit_both_keep_the_goal(world):
    world.script([PLAN], [hang()])
    async with open_app(world) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.until(lambda: world.to_developer)
        await user.send("/goal pause")
        await user.see("You paused the goal.")
        await user.send("/goal resume")
        await user.until(lambda: len(world.to_developer) == 2)
        await user.press("ctrl+q")
        await user.see("Leave it running")
        await user.press("p")
        await user.until(lambda: user.app.return_code == 0)
    assert world.goals.status().status == "paused"


async def test_a_goal_from_the_shell_is_announced_and_resumed_only_on_request(world):
    world.script([PLAN, ACHIEVED], [http_error(401), FIX, REPORT])
    await world.goal().run()
    async with open_app(world) as user:
        await user.see("A goal is kept here")
        assert "🎯" not in user.screen
        await user.send("/goal resume")
        await user.see("without asking")
        await user.press("y")
        await user.see("Achieved and proved")


async def test_a_goal_that_came_with_a_clone_does_not_resume_unasked(world):
    world.script([PLAN], [http_error(401)])
    await world.goal().run()
    shutil.rmtree(world.home / "projects")
    world.put(".nexforge/config.toml", "[ui]\ngoal_mode = true\n")
    async with open_app(world) as user:
        await user.see("Paused. Your next message")
        await user.send("Hello")
        await user.see("without asking")
        await user.press("y")
        await user.see("not started by you")
    assert len(world.model.requests) == 2


async def test_archives_are_listed_and_cleaned_only_after_a_yes(world):
    world.script([say("GOAL_BLOCKED: no")])
    newest = [(await world.goal().run()).archive.split("/")[-1] for _ in range(2)][-1]
    async with open_app(world) as user:
        await user.send("/goal archive")
        await user.see(newest)
        await user.send("/goal archive clean -1")
        await user.see("not a whole number")
        for key, outcome in [("n", "0 deleted, 2 kept"), ("y", "1 deleted, 1 kept")]:
            await user.send("/goal archive clean 1")
            await user.see("for good")
            await user.press(key)
            await user.see(outcome)
    assert [archive.name for archive in world.goals.archives()] == [newest]


async def test_the_terms_are_shown_at_approval_and_edited_with_no_call_to_the_director(world):
    world.script([say("CHECK: test -f never\nNEXT: Go."), ACHIEVED], [FIX, REPORT])
    async with open_app(world, (100, 40)) as user:
        await user.plan(GOAL)
        await user.see("1. test -f never  (not run; /baseline runs it now)")
        assert all(part in user.screen for part in ("Protected: no files", "Budget: $10.00", "Sandbox:"))
        for typed, shown in [
            (f"/check {CHECK}", f"2. {CHECK}  (failed"),
            ("/uncheck 7", "There is no check 7"),
            ("/uncheck 1", f"1. {CHECK}"),
            ("/unprotect test_*.py", "NOT protected: test_*.py"),
            ("/budget 2.5", "Budget: $2.50"),
            ("/sandbox off", "Sandbox: off"),
        ]:
            await user.send(typed)
            await user.see(shown)
        assert user.screen.count("Budget:") == 1
        await user.send("ok")
        await user.see("Achieved and proved")
    assert len(world.to_director) == 2


async def test_a_goal_that_ends_short_rings_and_is_read_rolled_back_and_given_more_money_in_the_app(world):
    wreck = call("write_file", path="greeting.py", content="wreck [/bold]\n")
    world.script([CHECKED_PLAN, GO_ON, GO_ON, ACHIEVED], [FIX, REPORT, wreck, REPORT])
    world.configure(ui={"max_rounds": 2})
    async with open_app(world, (80, 24)) as user:
        rings = []
        user.app.bell = lambda: rings.append(1)
        await user.plan(GOAL)
        await user.send("ok")
        await user.see("/goal rollback 1")
        await user.send("/goal diff 2")
        await user.see("1 + wreck [/bold]")
        await user.press("left")
        await user.see('2 +     return f"Hello, {name}"')
        assert "Round 1" in user.screen and len(rings) == 2  # for the plan, and for the ending
        await user.press("escape")
        for answer, text in [("n", "wreck [/bold]\n"), ("y", RIGHT)]:
            await user.send("/goal rollback 1")
            await user.see("Changed back: greeting.py")
            await user.press(answer)
            await user.until(lambda text=text: "y yes" not in user.screen and world.read("greeting.py") == text)
        await user.see("/goal rollback u1")
        await user.send("/budget 3")
        await user.see("Budget: $3.00")


async def test_a_rollback_pauses_a_running_goal_first(world):
    world.script([CHECKED_PLAN], [FIX, hang()])
    async with open_app(world) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.until(lambda: len(world.to_developer) == 2)
        await user.send("/goal rollback 5")
        await user.see("is not a round")
        assert world.goals.status().status == "running"
        await user.send("/goal rollback 0")
        await user.see("before the work?")
        await user.press("y")
        await user.see("Files put back: 1")
        assert world.goals.status().status == "paused" and world.read("greeting.py") != RIGHT


async def test_a_check_whose_old_failure_is_allowed_is_not_shown_as_mended(world):
    world.put("test_old.py", "def test_old():\n    assert False\n")
    world.script([say(f"CHECK: {PYTEST}\nNEXT: Do it."), hang()], [FIX, REPORT])
    async with open_app(world, (200, 40)) as user:
        await user.plan(GOAL)
        await user.send("/allow-failing test_old")
        await user.see("Allowed to go on failing (1): test_old")
        await user.send("ok")
        await user.see("no new failure · old ones that still fail: 1")
        await user.press("escape")
        await user.until(lambda: "🎯" not in user.status_bar)
