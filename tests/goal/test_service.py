"""`Goals` and `Goal`, as a program uses them."""

import asyncio
import contextlib
import json
import threading

import pytest

from nexforge import Goals, Terms, UserError, events
from nexforge.base.wording import language
from nexforge.commands import Approve, Pause, Rollback, Say, SetLimit, SetTerm, SkipTurn, Stop
from nexforge.goal import stored
from tests.scripted_model import hang, http_error, say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, PLAN, REPORT, RIGHT, WRONG, cause_of, until

TERMS = Terms(text=GOAL, checks=[CHECK])


async def all_of(goal, after=0):
    return [event async for event in goal.events(after)]


async def first(goal, kind, after=0):
    async with contextlib.aclosing(goal.events(after)) as stream:
        return await anext(event async for event in stream if isinstance(event, kind))


async def test_every_reader_gets_the_same_events_with_the_goals_id_numbered_from_one(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    goal = await world.goals.start(TERMS, approved=True)
    one, other = await asyncio.gather(all_of(goal), all_of(goal))
    assert one == other == await all_of(goal) and one[10:] == await all_of(goal, after=10)
    assert [(event.id, event.seq) for event in one] == [(goal.id, seq) for seq in range(1, len(one) + 1)]
    assert one[-1] == await goal.wait() and (one[-1].status, one[-1].cause) == ("achieved", "achieved")
    assert [events.decode(events.encode(event)) for event in one] == one


async def test_the_plan_waits_for_approval_and_is_asked_about_again_after_each_change(world):
    world.script([PLAN, say("It is short."), ACHIEVED], [FIX, REPORT])
    goal = await world.goals.start(TERMS)
    asked = await first(goal, events.AwaitingApproval)
    for command in (Say("Why so?"), SetLimit(max_rounds=3), SetLimit(budget_usd=2), SetTerm("check", "true")):
        await goal.send(command)
        asked = await first(goal, events.AwaitingApproval, asked.seq)
    assert goal.plan == PLAN.text and not world.to_developer
    await goal.send(Approve())
    terms = [event for event in await all_of(goal) if isinstance(event, events.TermsShown)][-1]
    assert (terms.max_rounds, terms.budget_usd, len(terms.checks)) == (3, 2, 2) and goal.status().status == "achieved"


@pytest.mark.parametrize("is_killed", [False, True])
async def test_numbers_go_on_rising_after_a_pause_or_a_kill(world, is_killed):
    world.script([PLAN, ACHIEVED], [FIX, hang(), REPORT])
    goal = await world.goals.start(TERMS, approved=True)
    await until(lambda: len(world.to_developer) == 2)
    await (goal.aclose() if is_killed else goal.send(Pause()))
    assert (await goal.wait()).cause == ("interrupted" if is_killed else "user_paused")
    both = await all_of(goal) + await all_of(await world.goals.resume())
    numbers = [event.seq for event in both]
    assert numbers == sorted(set(numbers)) and {event.id for event in both} == {goal.id}
    assert goal.status().status == "achieved"


@pytest.mark.parametrize(
    ("terms", "director", "developer", "status", "cause"),
    [
        ({"max_rounds": 1}, [PLAN, GO_ON], [REPORT], "limit", "rounds"),
        ({"budget_usd": 0.01}, [PLAN], [say("", calls=FIX.calls, usage=(10**6, 0, 1))], "limit", "budget"),
        ({"time_limit": 0.5}, [hang()], [], "limit", "time"),
        ({}, [PLAN], [http_error(402)], "limit", "balance"),
        ({}, [http_error(401)], [], "paused", "key_refused"),
        ({}, [http_error(400)], [], "paused", "director_failed"),
        ({}, [PLAN, GO_ON], [http_error(400)], "failed", "no_reports"),
        ({}, [say("GOAL_BLOCKED: Which name?")], [], "blocked", "blocked"),
        ({"checks": ["no-such-runner"]}, [], [], "blocked", "cannot_run"),
    ],
)
async def test_each_ending_has_a_cause_that_is_still_known_later(world, terms, director, developer, status, cause):
    world.script(director, developer)
    result = await (await world.goals.start(Terms(text=GOAL, **{"checks": [CHECK], **terms}), approved=True)).wait()
    later = world.goals.get(result.id).status()
    assert (result.status, result.cause) == (later.status, later.cause) == (status, cause)
    assert (later.reason, later.archive) == (result.reason, result.archive)


async def test_failures_on_the_way_have_causes_too(world):
    world.script([PLAN, ACHIEVED], [hang(), FIX, REPORT])
    goal = await world.goals.start(TERMS, approved=True)
    assert await cause_of(goal.send(SkipTurn())) == "not_running"
    await until(lambda: world.to_developer)
    await goal.send(SkipTurn())
    seen = await all_of(goal)
    assert [event.cause for event in seen if isinstance(event, events.Notice)] == ["developer_failed", "checks_fail"]
    assert [event.cause for event in seen if isinstance(event, events.CheckFinished)] == ["exit_code", "exit_code", ""]


@pytest.mark.slow
async def test_what_cannot_be_done_raises_an_error_with_a_cause(world, monkeypatch):
    world.script([hang()])
    goals = world.goals
    assert await cause_of(goals.resume()) == "not_found"
    goal = await goals.start(TERMS)
    assert await cause_of(world.goals.start(TERMS)) == "goal_running"
    assert await cause_of(goal.send(Rollback(7))) == "not_found" and goal.is_running
    assert await cause_of(goal.send("stop")) == await cause_of(goal.send(SetTerm("colour", "red"))) == "invalid"
    await goal.send(Pause())
    assert await cause_of(goals.start(TERMS)) == "goal_paused"
    assert await cause_of(goal.send(Say("Hello"))) == "not_running"
    assert await cause_of(goals.resume(terms=TERMS)) == "invalid"
    assert await cause_of(goals.resume(can_ask=False)) == "needs_approval"
    monkeypatch.delenv("NEXFORGE_API_KEY")
    monkeypatch.delenv("NEXFORGE_BASE_URL")
    assert await cause_of(goals.resume()) == "no_key"


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"checks": "pytest -q"}, "checks"),
        ({"budget_usd": float("nan")}, "budget_usd"),
        ({"max_rounds": -1}, "max_rounds"),
        ({"protect": [1]}, "protect"),
        ({"checks": ["\udcff"]}, "surrogate"),
    ],
)
async def test_terms_that_no_user_could_type_are_refused_before_anything_is_written(world, wrong, named):
    with pytest.raises(UserError, match=named):
        await world.goals.start(Terms(text=GOAL, **wrong))
    assert not world.has(".nexforge")


async def test_a_goal_is_followed_from_running_to_archived_and_changed_while_it_rests(world):
    world.script([PLAN, hang()], [FIX, REPORT])
    goals = world.goals
    goal = await goals.start(TERMS, approved=True)
    await until(lambda: len(world.to_director) == 2)
    assert goals.current() is goal and world.goals.status().status == "running"
    answer = await goal.send(Rollback(0))
    assert (answer.restored, world.read("greeting.py"), goal.status().status) == (1, WRONG, "paused")
    assert (await goal.send(SetLimit(max_rounds=9))).max_rounds == 9
    assert "Archive" in (await goal.send(Stop())).text and goals.current() is None
    await goal.send(Rollback("undo"))
    assert world.read("greeting.py") == RIGHT and [each.id for each in goals.list()] == [goal.id]
    goals.delete_archives(goals.archives())
    with pytest.raises(UserError, match="no goal with the id"):
        goal.status()


async def test_a_goal_that_runs_elsewhere_can_be_stopped(world):
    world.script([hang()])
    goal = await world.goals.start(TERMS)
    await world.goals.get(goal.id).send(Stop())
    assert (await goal.wait()).cause == "user_stopped"


async def test_giving_up_a_wait_leaves_the_goal_running(world):
    gate = threading.Event()
    world.script([say(PLAN.text, gate=gate), ACHIEVED], [FIX, REPORT])
    goal = await world.goals.start(TERMS, approved=True)
    for waiting in (goal.wait(), all_of(goal)):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(waiting, 0.05)
    gate.set()
    assert (await goal.wait()).status == "achieved"


async def test_a_late_reader_is_told_of_the_events_that_are_gone_and_a_slow_one_misses_none(world, monkeypatch):
    monkeypatch.setattr("nexforge.goal.output.stream.MAX_KEPT_EVENTS", 5)
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    goal = await world.goals.start(TERMS, approved=True)
    slow = goal.events()
    await anext(slow)
    result = await goal.wait()
    assert [event.seq async for event in slow] == list(range(2, result.seq + 1))
    notice, *kept = await all_of(goal)
    assert (notice.cause, notice.seq, len(kept)) == ("events_dropped", result.seq - 5, 5)


async def test_two_goals_in_one_loop_keep_their_own_projects_and_languages(world):
    other = world.root / "other"
    (other / ".nexforge").mkdir(parents=True)
    (other / ".nexforge/config.toml").write_text('[ui]\nlang = "zh"\n')
    (other / "greeting.py").write_text(WRONG)
    world.script(
        [lambda asked: ACHIEVED if REPORT.text in asked.news else PLAN],
        [lambda asked: REPORT if "Changed" in asked.news else FIX],
    )
    both = [await Goals(project).start(TERMS, approved=True) for project in (world.project, other)]
    english, chinese = await asyncio.gather(*(goal.wait() for goal in both))
    assert (english.proof, chinese.proof) == ("proved", "proved") and english.id != chinese.id
    assert english.reason.isascii() and not chinese.reason.isascii() and language() == "en"
    assert (other / "greeting.py").read_text() == world.read("greeting.py") == RIGHT


@pytest.mark.slow
def test_the_command_lines_json_is_the_same_events(world):
    world.configure(goal={"on_finish": "cat > ../result.json", "sandbox": "off"})
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    lines = world.nf("goal", "run", GOAL, "--check", CHECK, "--yes", "--json").stdout.splitlines()
    seen = [events.decode(line) for line in lines]
    assert len({event.id for event in seen}) == 1 and seen[-1].proof == "proved"
    assert json.loads((world.root / "result.json").read_text()) == json.loads(lines[-1])


async def test_a_goal_can_be_read_at_the_moment_when_its_journal_is_moved(world, monkeypatch):
    await world.run(FIX)
    goal, replay = world.goals.archived(), stored.replay

    def moved_once(folder):
        monkeypatch.setattr(stored, "replay", replay)
        raise FileNotFoundError(folder)

    monkeypatch.setattr(stored, "replay", moved_once)
    assert goal.plan and stored.replay is replay
