import asyncio
import threading

import psutil
import pytest
from acp import schema

from nexforge.commands import Approve
from tests.acp.editor import PNG, open_editor
from tests.backlog.night import Night
from tests.scripted_model import Reply, say
from tests.world import ACHIEVED, CHECK, FIX, GOAL, REPORT, RIGHT, SAMPLE_SERVER, WRONG, until, write

pytestmark = pytest.mark.slow

PLAN = say(f"Use the name.\nMILESTONE 1: Greet by name\nMILESTONE 2: Tidy up\nCHECK: {CHECK}\nNEXT: Put the name in.")


@pytest.fixture(autouse=True)
def no_test_suite(world):
    """The check alone is much quicker."""
    world.drop_tests()


def held(reply):
    return Reply(reply.text, reply.calls, gate=threading.Event())


def plans_in(editor):
    return [[(each.content, each.status) for each in plan.entries] for plan in editor.seen(schema.AgentPlanUpdate)]


async def test_a_goal_shows_its_plan_and_terms_asks_and_ends_with_the_proof(world):
    world.make_repository()
    world.script([PLAN, say("MILESTONE 1 (done): it does\nGOAL_ACHIEVED")], [fix := held(FIX), REPORT])
    async with open_editor(world, has_files=True, opens_chat=False) as editor:
        await editor.open(servers=[schema.McpServerStdio(**SAMPLE_SERVER, env=[])])
        editor.buffers[world.project / "greeting.py"] = "# not saved\n"
        turn = editor.begin(f"/goal {GOAL}")
        await until(lambda: plans_in(editor)[-1:] == [[("Greet by name", "in_progress"), ("Tidy up", "pending")]])
        editor.buffers.clear()
        fix.gate.set()
        assert await turn == "end_turn"
        shown, _, work = editor.text.partition("Once you approve")
        assert all(each in shown for each in ("Use the name.", CHECK, "Budget: $10.00"))
        assert "unsaved changes in greeting.py" in shown and "unsaved" not in work
        [(question, options)] = editor.questions
        assert CHECK in question.content[0].content.text and options[0].kind == "allow_once"
        assert "Achieved and proved" in work and CHECK in work.partition("Proved by these")[2] and "NEXT" not in shown
        assert plans_in(editor)[-1] == [("Greet by name", "completed"), ("Tidy up", "pending")]
        assert (
            '+    return f"Hello, {name}"' in next(c for c in editor.calls if c.kind == "edit").content[0].content.text
        )
        assert not any(name.startswith("mcp__") for name in world.to_developer[0].tools)

        cost = editor.seen(schema.UsageUpdate)[-1].cost.amount
        assert cost == pytest.approx(world.goals.archived().status().cost_usd, abs=1e-6)
        assert "Achieved and proved" in await editor.say("/goal attach") and not editor.seen(schema.UsageUpdate)
        assert "greeting.py" in await editor.say("/goal diff")
        assert "Committed (files: 1)" in await editor.say("/goal commit")
        await editor.say("What happened?")
        assert (
            world.to_developer[-1].news.count("achieved, proof: proved") == 1
            and "/goal commit" in world.to_developer[-1].news
        )


async def test_the_editors_plan_ticks_only_the_requirements_that_are_confirmed(world):
    world.script([say(f"CHECK: {CHECK}\nNEXT: Do it."), ACHIEVED], [FIX, say(f"MET 1: `{CHECK}`")])
    async with open_editor(world) as editor:
        await editor.begin("/goal Greet.\n- by name\n- in French")
        ticked = (f"Requirement 1: by name (proved: {CHECK})", "completed")
        assert plans_in(editor)[-1] == [ticked, ("Requirement 2: in French", "pending")]
        assert "| ✗ 2 | in French | open | no evidence is named |" in editor.text


async def test_the_plan_can_be_questioned_amended_and_refused(world):
    world.script([PLAN, say("Because it is short.")], [REPORT])
    async with open_editor(world) as editor:
        editor.answers = ["change", None, "fail", "change", "change", "stop"]
        assert "The plan waits" in await editor.say(f"/goal {GOAL}")
        assert "Because it is short." in await editor.say("Why this plan?")
        assert "Why this plan?" not in editor.text
        assert "2. `true`" in await editor.say("/check true")
        assert "2. `true`" in await editor.say("/check true")
        assert "rounds: 3" in await editor.say("/max 3")
        assert "`/goal detach`" in await editor.say("/undo")
        assert "Needs you" in await editor.say("/goal list")
        assert "Stopped" in await editor.say("/budget 2")
        assert not editor.answers and "$2.00" in editor.questions[-1][0].content[0].content.text
        assert (world.to_developer, world.goals.current()) == ([], None)
        assert await editor.say("Back in the chat?") == REPORT.text


async def test_a_cancel_pauses_the_goal_and_the_next_message_resumes_it(world):
    world.script([PLAN, say("Noted."), ACHIEVED], [held(FIX), FIX, REPORT])
    async with open_editor(world) as editor:
        turn = editor.begin(f"/goal {GOAL}")
        await until(lambda: world.to_developer)
        await editor.cancel()
        assert await turn == "cancelled" and "resumes the goal" in editor.text
        assert world.goals.status().status == "paused"
        assert "Achieved and proved" in await editor.say("Keep it short")
    assert "Keep it short" in world.to_director[1].news and world.read("greeting.py") == RIGHT


async def test_a_cancel_at_the_very_start_or_at_the_question_leaves_nothing_at_work(world):
    world.script([plan := held(PLAN)], [REPORT])
    async with open_editor(world) as editor:
        turn = editor.begin(f"/goal {GOAL}")
        await until(world.workers)
        await editor.cancel()
        assert await turn == "cancelled" and world.goals.status().status == "paused"
        plan.gate.set()
        editor.answers = ["wait"]
        turn = editor.begin("/goal resume")
        await until(lambda: editor.questions)
        await editor.cancel()
        assert await turn == "cancelled" and "The plan waits" in editor.text
        assert "Stopped" in await editor.say("/goal stop")
    assert not world.to_developer


async def test_a_prompt_during_the_work_reaches_the_goal_and_watches_on(world):
    world.script([PLAN, say("Noted."), ACHIEVED], [fix := held(FIX), REPORT])
    async with open_editor(world) as editor:
        first = editor.begin(f"/goal {GOAL}")
        await until(lambda: world.to_developer)
        second = editor.begin("Is it going well?")
        assert await first == "end_turn"
        await editor.see("Noted.")
        fix.gate.set()
        assert await second == "end_turn"
    assert editor.text.count("Achieved and proved") == editor.text.count("Round 1/") == 1


async def test_a_question_is_withdrawn_when_another_window_approves(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    async with open_editor(world) as editor:
        editor.answers = ["wait"]
        turn = editor.begin(f"/goal {GOAL}")
        await until(lambda: editor.questions)
        await world.goals.current().send(Approve())
        assert await turn == "end_turn" and "Achieved and proved" in editor.text and len(editor.questions) == 1


@pytest.mark.parametrize("how", ["closes the input", "kills the process tree"])
async def test_the_goal_goes_on_when_the_editor_ends_and_its_thread_finds_it_again(world, how):
    world.script([PLAN, ACHIEVED], [fix := held(FIX), REPORT])
    async with open_editor(world) as editor:
        session, turn = editor.session, editor.begin(f"/goal {GOAL}")
        await until(lambda: world.to_developer)
        if how == "kills the process tree":
            agent = psutil.Process(editor.process.pid)
            for process in [*agent.children(recursive=True), agent]:
                process.kill()
    await asyncio.gather(turn, return_exceptions=True)
    assert world.read("greeting.py") == WRONG
    async with open_editor(world, opens_chat=False) as editor:
        await editor.load(session)
        assert editor.seen(schema.UserMessageChunk)[0].content.text == f"/goal {GOAL}" and "Running" in editor.text
        if how == "closes the input":
            turn = editor.begin("/goal attach")
            await editor.see("Round 1/")
            fix.gate.set()
            await turn
        else:
            fix.gate.set()
            await until(lambda: not world.workers())
            await editor.load(session)
        assert "Achieved and proved" in editor.text and not editor.questions
        await editor.say("Thanks")
        assert world.to_developer[-1].text.count("achieved, proof: proved") == 1


async def test_a_goal_in_a_worktree_is_left_running_followed_up_and_merged(world):
    world.make_repository()
    world.configure(goal={"worktree": True})
    world.script([PLAN, ACHIEVED, PLAN, ACHIEVED], [fix := held(FIX), REPORT, write("notes.md", "More"), REPORT])
    async with open_editor(world) as editor:
        watching = editor.begin(f"/goal {GOAL}")
        await until(lambda: world.to_developer)
        assert "chat again" in await editor.say("/goal detach") and await watching == "end_turn"
        assert "Running" in await editor.say("/goal status")
        fix.gate.set()
        assert "Achieved and proved" in await editor.say("/goal attach")
        assert not any(call.locations for call in editor.calls)
        selection = schema.TextResourceContents(uri=f"{(world.project / 'a.py').as_uri()}#L1:2", text="selected words")
        assert "Achieved" in await editor.say(
            "/goal continue Add notes on ", schema.EmbeddedResourceContentBlock(resource=selection)
        )
        assert "selected words" in world.to_director[-2].text and world.read("greeting.py") == WRONG
        assert "Merged" in await editor.say("/goal merge")
    assert (world.read("greeting.py"), world.read("notes.md")) == (RIGHT, "More")


async def test_an_ended_goal_can_be_rolled_back_and_its_archive_deleted(world):
    await world.run(FIX)
    async with open_editor(world) as editor:
        await editor.say("/goal rollback 0")
        assert world.read("greeting.py") == WRONG
        assert "achieved" in await editor.say("/goal archive")
        await editor.say("/goal archive clean")
        assert "no goals" in await editor.say("/goal list") and len(editor.questions) == 2
        assert "takes no images" in await editor.say(
            "/goal Do this", schema.ImageContentBlock(data=PNG, mime_type="image/png")
        )


async def test_a_backlogs_morning_is_a_table_in_the_thread(world):
    night = Night(world)
    night.tickets(alpha="")
    night.run()
    async with open_editor(world) as editor:
        await editor.begin("/backlog")
        assert "| Add alpha | Landed" in editor.text


async def test_several_endings_that_nobody_saw_are_one_list(world):
    world.make_repository()
    for text in ("The first goal", "The second goal"):
        (await world.run(FIX, text=text, worktree=True)).mark_as_unseen()
    world.script(developer=[REPORT])
    async with open_editor(world) as editor:
        await editor.prompt("Hello")
        assert "2 goals ended while you were away" in editor.text and "every check passes" not in editor.text
        assert "The first goal" in editor.text and "The second goal" in editor.text
    assert not world.goals.unseen_ids()
