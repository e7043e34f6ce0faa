"""What the app shows of running commands, long lines, long pastes and endings."""

import pytest
from rich.cells import cell_len

from nexforge import Terms
from nexforge.commands import Merge
from nexforge.tui.widgets.diff_lines import DiffLine
from nexforge.tui.widgets.endings import Endings
from nexforge.tui.widgets.note import Note
from tests.scripted_model import Reply, call, say
from tests.tui.user import open_app
from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, REPORT, keep_goals_in_this_process, shell

pytestmark = pytest.mark.slow

LOG = "".join(f"log line {number}\n" for number in range(150))
LABEL = "[Paste 1: 150 lines]"


async def test_a_commands_last_lines_show_while_it_runs_and_stay_after_esc(world):
    world.configure(ui={"mode": "auto"})
    world.script(developer=[shell("seq 1001 $((1000 + 42)); sleep 100")])
    async with open_app(world, (80, 24)) as user:
        await user.send("Run it")
        await user.see("1042")
        assert "1038" in user.screen and "1037" not in user.screen
        await user.press("escape")
        await user.see("✗ run_shell")
        assert "1041" in user.screen and "▸ lines: 39" in user.screen


@pytest.mark.parametrize("words", [20, 3000])
async def test_the_change_in_a_long_line_is_seen_in_the_question_the_card_and_the_diff(world, words):
    world.put("words.py", f"TEXT = '{'long ' * words}before{' more' * words}'\n")
    world.script(developer=[call("edit_file", path="words.py", search="before", replace="afterwards"), REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Change it")
        await user.see("y  yes")
        assert "afterwards" in user.screen
        await user.press("y", "enter")
        await user.see(REPORT.text)
        assert "before" in user.screen and "afterwards" in user.screen
        await user.send("/diff")
        await user.until(lambda: "1 + TEXT" in user.screen and "afterwards" in user.screen)


async def test_a_long_paste_is_one_label_that_is_sent_whole_each_time(world):
    world.script(developer=[say("Read once."), say("Read twice.")])
    async with open_app(world, (80, 24)) as user:
        await user.paste("Why? ")
        await user.paste(LOG)
        await user.press("left", "left", "!")
        await user.see(f"Why? {LABEL}!")
        await user.press("enter")
        await user.see("Read once.")
        assert user.screen.count("log line") == 5 and "145 more lines" in user.screen
        await user.press("up", "enter")
        await user.see("Read twice.")
        assert [request.news for request in world.to_developer] == [f"Why? {LOG}!"] * 2


async def test_a_label_goes_whole_and_the_large_editor_shows_its_text(world):
    async with open_app(world, (80, 24)) as user:
        prompt = user.app.screen.prompt
        await user.paste(LOG)
        await user.press("backspace")
        assert prompt.text == ""
        await user.press("ctrl+underscore", "f2")
        await user.see("log line 149")
        await user.press("escape")
        await user.until(lambda: user.app.screen is prompt.screen and prompt.text == LABEL)
        assert prompt.whole_text == LOG


async def ended_unseen(world, text):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    goal = await world.goals.start(Terms(text=text, checks=[CHECK], worktree=True), approved=True)
    await goal.wait()
    return goal


async def test_several_endings_are_one_list_and_a_merged_one_offers_no_merge(world):
    world.make_repository()
    first, second = await ended_unseen(world, "The first goal"), await ended_unseen(world, "The second goal")
    await second.send(Merge())
    for goal in (first, second):
        goal.mark_as_unseen()
    async with open_app(world, (80, 24)) as user:
        await user.see("2 goals ended while you were away")
        [row] = [line for line in user.screen.split("\n") if "The second goal" in line]
        assert "Merged" in row and "The first goal" in user.screen and len(user.app.screen.query(Endings)) == 1
    second.mark_as_unseen()
    async with open_app(world, (80, 24)) as user:
        await user.see("F9: d diff")
        assert "m merge" not in user.screen and "| merge" not in user.screen


async def test_the_plan_can_still_be_read_after_the_ending(world, monkeypatch):
    keep_goals_in_this_process(monkeypatch)
    world.script([say(f"MILESTONE 1: Names appear\nCHECK: {CHECK}\nNEXT: Do it."), ACHIEVED], [FIX, REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.until(
            lambda: user.app.context.goal.session.goal.status().archive and not user.app.context.goal.is_on
        )
        await user.press("ctrl+b")
        await user.until(lambda: "Names appear" in user.app.screen.plan_panel._plan)
        assert "No plan yet" not in user.screen


@pytest.mark.parametrize("width", range(20, 32))
def test_wrapping_loses_no_character_and_no_row_is_too_wide(width):
    line = DiffLine("+a few words,   then 很长的一句话 and_one_very_long_name_of_a_thing   ")
    rows = [row.plain for row in line.rows(width)]
    assert "".join(row[1:] for row in rows) == line.text[1:] and max(map(cell_len, rows)) <= width


async def test_a_no_is_shown_as_the_users_own_and_a_files_underscores_stay(world):
    both = Reply(calls=[*FIX.calls, *shell("touch ran").calls])
    world.script(developer=[both, say("I left pkg/__init__.py alone.")])
    async with open_app(world, (80, 24)) as user:
        await user.send("Fix it")
        await user.see("y  yes")
        await user.press("n", "enter")
        await user.see("pkg/__init__.py")
        assert "You declined this." in user.screen and "Error" not in user.screen
    assert "not run, since the user declined" in world.to_developer[-1].news and not world.has("ran")


async def test_quitting_names_the_jobs_that_end_and_the_next_chat_shows_an_own_commands_output(world):
    world.configure(ui={"mode": "auto"})
    world.script(developer=[call("run_background", command="sleep 100"), REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Serve it")
        await user.see(REPORT.text)
        await user.send("!echo $((6 * 7))!")
        await user.until(lambda: "42!" in user.screen and not user.app.context.is_working)
        assert "ended with NexForge: sleep 100" in user.app.context._farewell()
    async with open_app(world, (80, 24)) as user:
        await user.see("42!")


async def test_a_new_syntax_error_is_shown_beneath_its_edit(world):
    world.configure(ui={"mode": "auto"})
    world.script(developer=[call("write_file", path="a.json", content="[\n1,,]"), REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Write it")
        await user.see(REPORT.text)
        assert "a.json now has a syntax error at line 2. The model" in user.screen


async def test_news_that_comes_while_the_app_closes_is_no_crash(world):
    async with open_app(world) as user:
        chat = user.app.screen.chat
        user.app.exit()
        await chat.add(Note("late"))
    assert user.app.return_code == 0


async def test_a_checks_last_lines_show_in_the_goals_pane_while_it_runs(world):
    world.script([say("CHECK: echo step $((6 * 7)); sleep 100\nNEXT: Do it.")])
    world.drop_tests()
    async with open_app(world) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.see("step 42")
