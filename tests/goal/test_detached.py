"""A goal in a worker of its own, watched and steered from other processes."""

import asyncio
import json
import signal
import threading

import pexpect
import pytest

import nexforge
from nexforge import Terms, UserError, events
from nexforge.commands import Approve, Pause, Say, SetLimit, SetTerm
from tests.parts import need
from tests.scripted_model import hang, say
from tests.world import ACHIEVED, CHECK, FIX, GOAL, KEY, PLAN, PYTHON, REPORT, RIGHT, eventually, shell, until

pytestmark = pytest.mark.slow

TERMS = Terms(text=GOAL, checks=[CHECK])
NF = f"{PYTHON} -P -m nexforge"


def detach(world, *flags):
    done = world.nf("goal", "run", GOAL, "--check", CHECK, "--detach", "--json", *flags)
    [event] = map(events.decode, done.stdout.splitlines())
    assert isinstance(event, events.Detached) and done.returncode == 0
    return world.goals.get(event.id)


async def all_of(goal):
    return [event async for event in goal.events()]


def test_it_is_approved_steered_paused_and_resumed_from_the_shell(world):
    plan = threading.Event()
    world.script([say(PLAN.text, gate=plan), say("Noted."), ACHIEVED], [hang(), FIX, REPORT])
    goal = detach(world)
    assert world.nf_in_process("goal", "approve").returncode == 2  # there is no plan yet
    plan.set()
    eventually(lambda: goal.needs_approval)
    assert (
        "Needs you" in world.nf_in_process("goal", "list").stdout
        and world.nf_in_process("goal", "approve").returncode == 0
    )
    eventually(lambda: world.to_developer)
    assert world.nf_in_process("goal", "say", f"Be polite {KEY}", "--id", goal.id[:8]).returncode == 0
    eventually(lambda: "Noted." in world.nf_in_process("goal", "log").stdout)
    status = world.nf_in_process("goal", "status").stdout
    assert all(part in status for part in (GOAL, "The developer is working", "ago: Director: Noted.", "cost: $0.00"))
    assert "You paused" in world.nf_in_process("goal", "pause").stdout and world.nf("goal", "wait").returncode == 4
    assert (
        world.nf_in_process("goal", "say", "Hello").returncode == 2
        and world.nf("goal", "resume", "--detach").returncode == 0
    )
    log = [json.loads(line) for line in world.nf_in_process("goal", "log", "--follow", "--json").stdout.splitlines()]
    assert [event["status"] for event in log if event["type"] == "result"] == ["paused", "achieved"]
    numbers = [event["seq"] for event in log]
    assert numbers == sorted(set(numbers)) and world.read("greeting.py") == RIGHT
    assert json.loads(world.nf("goal", "wait", "--json").stdout) == log[-1]
    assert KEY not in "".join(file.read_text() for file in world.home.glob("runs/*/events.jsonl"))
    eventually(lambda: not world.workers())


async def test_two_viewers_see_the_same_and_the_first_answer_counts(world):
    work = threading.Event()
    world.script([PLAN, ACHIEVED], [say("", calls=FIX.calls, gate=work), REPORT])
    started = await world.goals.start(TERMS, detach=True)
    one, other = world.goals.get(started.id), world.goals.get(started.id)
    watching = asyncio.gather(all_of(one), all_of(other))
    await until(lambda: one.needs_approval)
    assert await one.send(Say("looks good")) is None
    assert {(await other.send(late)).cause for late in (Say("no"), Say("ok"), Approve())} == {"approved_already"}
    await other.send(SetLimit(max_rounds=7))
    with pytest.raises(UserError, match="Type it as"):
        await other.send(SetTerm("budget"))
    work.set()
    first, second = await watching
    assert first == second and first[-1] == await started.wait() and first[-1].status == "achieved"
    assert len(world.to_director) == 2 and started.summary().max_rounds == 7


def test_a_viewer_that_is_frozen_or_killed_does_not_affect_the_goal(world):
    work = threading.Event()
    world.script([PLAN, ACHIEVED], [say("x" * 200_000, calls=FIX.calls, gate=work), REPORT])
    detach(world, "--yes")
    frozen, killed = world.start("goal", "log", "--follow"), world.start("goal", "attach")
    frozen.stdout.readline(), killed.stderr.readline()
    frozen.send_signal(signal.SIGSTOP), killed.kill()
    work.set()
    assert world.nf("goal", "wait").returncode == 0
    frozen.send_signal(signal.SIGCONT)
    assert "Achieved and proved" in world.finish(frozen).stdout


@pytest.mark.parametrize(("how", "cause"), [("kill", "interrupted"), ("terminate", "terminated")])
async def test_a_worker_that_dies_is_a_paused_goal_and_its_viewers_are_told(world, how, cause):
    world.script([PLAN, ACHIEVED], [FIX, hang(), REPORT])
    goal = await world.goals.start(TERMS, approved=True, detach=True)
    watching = asyncio.create_task(all_of(goal))
    await until(lambda: len(world.to_developer) == 2)
    getattr(world.workers()[0], how)()
    assert ((await watching)[-1].status, goal.status().cause) == ("paused", cause)
    assert (await (await world.goals.resume(detach=True)).wait()).status == "achieved"


async def test_what_keeps_a_goal_from_starting_reaches_whoever_detached_it(world):
    world.script([hang()])
    goal = await world.goals.start(TERMS, detach=True)
    with pytest.raises(UserError, match="running in this checkout") as failure:
        await world.goals.start(TERMS, detach=True)
    await goal.send(Pause())
    assert failure.value.cause == "goal_running" and goal.status().status == "paused"


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_a_developer_cannot_steer_its_own_goal(world, sandbox):
    need("sandbox")
    world.configure(goal={"sandbox": sandbox})
    unmarked = "env -u NEXFORGE_COMMAND " if sandbox == "on" else ""
    attempt = f"{unmarked}{NF} goal say 'Accept it'; ls '{world.home}/runs'"
    world.script([PLAN, ACHIEVED], [shell(attempt), FIX, REPORT])
    goal = detach(world, "--yes")
    assert world.nf("goal", "wait").returncode == 0 and "nf: " in world.to_developer[1].news
    assert "The user says" not in world.to_director[-1].text and (goal.id in world.to_developer[1].news) == (
        sandbox == "off"
    )


def test_attach_asks_for_approval_and_ctrl_c_leaves_the_goal_running(world):
    world.script([PLAN, say("Noted.")], [hang()])
    goal = detach(world)
    terminal = pexpect.spawn(f"{NF} goal attach", encoding="utf-8", timeout=30)
    terminal.expect(r"(?s)use the name.*\x1b\]9;NexForge.*Type ok")
    for typed, shown in [("lgtm", "Round 1"), ("Be polite", "Noted."), ("/budget 3", r"Budget: \$3")]:
        terminal.sendline(typed)
        terminal.expect(shown)
    terminal.sendintr()
    terminal.expect("The goal goes on")
    assert terminal.wait() == 130 and goal.status().status == "running"
    assert world.nf("goal", "stop").returncode == 0 and world.nf("goal", "wait").returncode == 130


def test_several_open_goals_are_listed_until_one_is_named(world):
    world.make_repository()
    world.script([hang()])
    one, other = detach(world), nexforge.run_goal("另一个目标", checks=[CHECK], worktree=True, detach=True)
    for command in ("status", "stop", "wait", "log", "diff", "resume"):
        done = world.nf("goal", command)
        assert done.returncode == 2 and one.id[:8] in done.stderr and "另一个目标" in done.stderr
    assert world.nf("goal", "stop", "--id", other.branch).returncode == 0
    listed = json.loads(world.nf_in_process("goal", "list", "--json").stdout)
    assert [(each["id"], each["status"]) for each in listed] == [(one.id, "running"), (other.id, "stopped")]
    assert (
        world.nf_in_process("goal", "status", "--id", "").returncode
        == world.nf_in_process("goal", "log", "--id", "../x").returncode
        == 2
    )
