import json

import pytest
import tomlkit

from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.commands import Say, Terms
from nexforge.config.trust import grant
from nexforge.events import AwaitingApproval, FilesChanged
from tests.chat.face import open_face
from tests.scripted_model import call, say
from tests.world import CHECK, FIX, GOAL, KEY, PLAN, PYTHON, REPORT, RIGHT, WRONG, shell, until

LOG = "cat >> ../events.jsonl"


def hooks(world, *tables, file=None):
    with (file or world.places.user_config).open("a", encoding="utf-8") as config:
        config.write("\n" + tomlkit.dumps({"hooks": list(tables)}))


def hook(event, command, **more):
    return {"event": event, "command": command, **more}


def logged(world):
    file = world.root / "events.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


async def test_exit_2_refuses_before_the_user_is_asked_and_only_for_the_named_tools(world):
    hooks(world, hook("before_tool", "echo chatter; echo not today >&2; exit 2", tools=["run_*"]))
    async with world.chat("review") as chat:
        refused, edited = await world.told(chat, shell("touch ran"), FIX)
    assert refused.endswith("\nnot today") and edited.startswith("Changed") and not world.has("ran")
    assert [each.subject for each in world.seen(Proposal)] == ["edit"] and not world.notices


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "cause"), [("echo oops >&2; exit 1", "exit code 1. oops"), ("sleep 300", "ended after 1 s")]
)
async def test_a_hook_that_fails_or_hangs_is_named_and_before_a_tool_it_refuses(world, command, cause):
    hooks(world, hook("before_tool", command, timeout=1, tools=["edit_file"]), hook("after_tool", "exit 3"))
    async with world.chat() as chat:
        refused, ran = await world.told(chat, FIX, shell("echo fine"))
    assert cause in refused and world.read("greeting.py") == WRONG and ran == "fine" and not world.sleepers()
    assert f"before_tool hook `{command}` failed" in world.notices and "after_tool hook `exit 3`" in world.notices


@pytest.mark.slow
async def test_each_event_of_a_chat_is_json_on_stdin_with_no_key(world):
    events = ("prompt", "before_tool", "needs_you", "after_tool", "turn_end")
    hooks(world, *(hook(event, f"{LOG}; echo $NEXFORGE_API_KEY >> ../keys") for event in events))
    world.script(developer=[shell("sleep 0.5; echo '$(touch ran)'"), REPORT])
    async with world.chat("review") as chat:
        await chat.send(f"Go {KEY}")
        await until(lambda: len(logged(world)) == len(events))
    told = {each["event"]: each for each in logged(world)}
    assert told["before_tool"]["arguments"]["command"] == told["needs_you"]["text"]
    assert (told["after_tool"]["output"], told["turn_end"]["text"]) == ("$(touch ran)", REPORT.text)
    assert KEY not in told["prompt"]["text"] + (world.root / "keys").read_text() and not world.has("ran")


async def test_a_prompt_hook_adds_to_a_message_or_refuses_it(world):
    hooks(world, hook("prompt", "if grep -q password; then echo no secrets >&2; exit 2; fi; echo Today is Friday."))
    world.script(developer=[REPORT])
    async with world.chat() as chat:
        with pytest.raises(UserError, match="no secrets"):
            await chat.send("My password")
        await chat.send("Hello")
    assert [each.news for each in world.to_developer] == ["Hello\n\nToday is Friday."]


async def test_hooks_tell_the_model_after_a_tool_and_send_it_back_three_times_at_most(world):
    hooks(world, hook("after_tool", "echo too long >&2; exit 2"), hook("turn_end", "echo run the tests >&2; exit 2"))
    world.script(developer=[FIX, REPORT])
    async with world.chat() as chat:
        assert (await chat.send("Go")).text == REPORT.text
    _, after_edit, *sent_back = (each.news for each in world.to_developer)
    assert after_edit.startswith("Changed") and after_edit.endswith("too long")
    assert [each.endswith("run the tests") for each in sent_back] == [True] * 3 and "still objects" in world.notices


async def test_a_guard_holds_for_explore_too(world):
    hooks(world, hook("before_tool", "exit 2", tools=["read_file"]))
    world.script(developer=[call("explore", question="?"), call("read_file", path="greeting.py"), say("No."), REPORT])
    async with world.chat() as chat:
        await chat.send("Go")
    assert "refused" in world.to_developer[2].news


def test_a_projects_hooks_need_trust_and_are_added_to_the_users(world):
    hooks(world, hook("turn_end", "mine"))
    hooks(
        world, hook("PreToolUse", "theirs", tools="edit_file|write_file"), file=world.put(".nexforge/config.toml", "")
    )
    config = world.config()
    assert [each.command for each in config.settings.hooks] == ["mine"] and "hooks" in config.notices()[0]
    grant(world.places, config.untrusted)
    _, theirs = world.config().settings.hooks
    assert (theirs.event, theirs.tools) == ("before_tool", ("edit_file", "write_file"))


async def test_a_slip_in_a_tools_name_is_told(world):
    hooks(world, hook("before_tool", "true", tools=["Bash", "edit_fiel", "mcp__later__*", "READ_*"]))
    async with world.chat():
        assert [line.rpartition(" ")[2] for line in world.notices.split("\n")] == ["run_shell?", "edit_file?"]


async def test_in_a_goal_they_guard_both_roles_and_a_formatters_work_is_the_rounds(world):
    guard = hook("before_tool", "echo not today >&2; exit 2", tools=["run_shell"])
    formatter = hook("after_tool", "echo x > formatted", tools=["edit_file"])
    hooks(world, guard, formatter, *(hook(event, LOG) for event in ("prompt", "turn_end", "goal_end", "needs_you")))
    await world.run(shell("touch ran"), FIX)
    assert "not today" in world.to_developer[1].news and not world.has("ran") and world.read("greeting.py") == RIGHT
    assert world.seen(FilesChanged)[0].added == ("formatted",)
    prompt, turn, end = logged(world)
    assert (prompt["text"], turn["role"], end["event"], end["status"]) == (GOAL, "developer", "goal_end", "achieved")


async def test_a_goal_calls_the_user_for_its_plan_and_when_it_is_blocked(world):
    hooks(world, hook("needs_you", LOG), hook("prompt", "! grep -q password || exit 2"))
    world.script([PLAN, say("GOAL_BLOCKED: which name?")], [REPORT])
    with pytest.raises(UserError, match="refused"):
        await world.goals.start(Terms(text="Print the password"))
    goal = await world.goals.start(Terms(text=GOAL, checks=[CHECK]))
    async for event in goal.events():
        if isinstance(event, AwaitingApproval):
            await until(lambda: logged(world))
            with pytest.raises(UserError, match="refused"):
                await goal.send(Say("Use my password"))
            await goal.send(Say("ok"))
    assert [(each["about"], each["id"]) for each in logged(world)] == [("plan", goal.id), ("blocked", goal.id)]


@pytest.mark.slow
async def test_a_prompt_hook_that_fails_is_named_to_whoever_talks_to_a_detached_goal(world):
    hooks(world, hook("prompt", "exit 7"))
    world.script([PLAN])
    goal = await world.goals.start(Terms(text=GOAL, checks=[CHECK]), detach=True)
    await until(lambda: goal.needs_approval)
    assert "hook `exit 7` failed" in world.nf("goal", "say", "Why?").stderr


async def test_an_outside_developer_gets_turn_end_and_the_user_learns_what_is_not_guarded(world):
    hooks(world, hook("before_tool", "exit 2"), hook("turn_end", "echo lint fails >&2; exit 2"))
    await world.run(developer=f"{PYTHON} -c 'print(1)'")
    assert "do not see the calls" in world.notices and "lint fails" in world.to_director[-1].news


async def test_a_refused_message_in_mid_turn_does_not_end_the_turn(world):
    world.script(developer=[REPORT])
    async with open_face(world) as face:
        hooks(world, hook("prompt", "! grep -q password || exit 2"))
        await face.type("/reload")
        face.waiting += ["My password", "In French", "!ls", "Later"]
        await face.type("Translate")
    assert world.to_developer[0].news == "Translate\n\nIn French" and face.waiting == ["!ls", "Later"]
    assert "refused the message" in world.notices
