"""Money, time, stalls and repeated failures."""

import asyncio
import itertools

import pytest

from nexforge.events import Notice, TermsShown, Usage
from nexforge.goal.machine.facts import TermsSet
from nexforge.goal.machine.state import Stage
from tests.scripted_model import Reply, call, cut, hang, http_error, say
from tests.world import ACHIEVED, FIX, GO_ON, PLAN, REPORT, shell, until, write


def costing(dollars, reply):
    return Reply(**vars(reply) | {"usage": (1000, 0, int(dollars * 1e6) - 1000)})


@pytest.fixture(autouse=True)
def a_dollar_a_million(world):
    price = {"input_cache_miss": 1, "input_cache_hit": 1, "output": 1}
    world.configure(models={"pricing": {"flash": price, "pro": price}})


async def test_the_budget_counts_both_roles_stops_inside_a_turn_and_outlives_a_restart(world):
    world.script([costing(0.6, PLAN), ACHIEVED], [costing(0.6, FIX), REPORT])
    result = await world.goal(budget_usd=1).run()
    assert (result.status, result.cost_usd, len(world.model.requests)) == ("limit", 1.2, 2) and "$1 " in result.reason
    assert (await world.resume().run()).status == "limit" and len(world.model.requests) == 2
    result = await world.resume(budget_usd=0).run()
    assert (result.status, result.rounds) == ("achieved", 1)


async def test_the_budget_comes_from_the_settings_and_a_paid_consent_still_counts(world):
    world.configure(goal={"budget_usd": 1})
    world.script([PLAN, costing(2, GO_ON), costing(2, ACHIEVED)], [FIX, REPORT])
    result = await world.goal().run()
    assert (result.status, result.rounds) == ("limit", 1)
    assert (await world.resume(budget_usd=3).run()).status == "achieved"


@pytest.mark.parametrize("failure", [cut("Half a rep"), hang()], ids=["broken", "silent"])
async def test_failed_calls_are_counted_and_the_budget_ends_their_retries(world, failure):
    world.configure(network={"patience": 600, "idle_timeout": 0.2})
    world.script([failure])
    result = await world.goal(budget_usd=0.004).run()
    assert result.status == "limit" and 1 < len(world.to_director) == len(world.seen(Usage)) < 6
    assert all(usage.estimated for usage in world.seen(Usage))


@pytest.mark.slow
async def test_a_refused_request_costs_nothing(world):
    world.script([http_error(503)])
    assert (await world.goal().run()).cost_usd == 0 and len(world.to_director) > 2


@pytest.mark.slow
async def test_a_paid_model_with_no_price_has_a_token_limit_that_a_higher_budget_raises(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_MODEL", "mystery")
    world.script([PLAN, GO_ON, ACHIEVED])
    world.model.script("mystery", *[say("Not yet.", usage=(500_000, 500_000, 60_000))] * 2, FIX, REPORT)
    result = await world.goal(budget_usd=1).run()
    terms = world.seen(TermsShown)[0]
    assert terms.token_limit == 200_000 and any("mystery has no known price" in each for each in terms.warnings)
    assert (result.status, result.cause, result.rounds, result.unpriced_tokens) == ("limit", "budget", 2, 220_000)
    assert "200,000 tokens" in result.reason
    assert (await world.resume(budget_usd=2).run()).status == "achieved"


async def test_a_server_that_gets_no_key_has_no_token_limit(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_API_KEY")
    monkeypatch.setenv("NEXFORGE_MODEL", "mystery")
    monkeypatch.delenv("NEXFORGE_DIRECTOR_MODEL")
    world.model.script("mystery", PLAN, FIX, say("Done.", usage=(500_000, 0, 1)), ACHIEVED)
    assert (await world.goal(budget_usd=1).run()).status == "achieved" and not world.seen(TermsShown)[0].token_limit


@pytest.mark.parametrize("step", [hang(), shell("sleep 300", timeout=300)], ids=["request", "command"])
async def test_the_time_limit_interrupts_a_turn_and_a_resume_starts_the_clock_again(world, step):
    world.script([PLAN, ACHIEVED], [step, FIX, REPORT])
    runner = world.goal()
    running = asyncio.create_task(runner.run())
    await until(lambda: world.to_developer)
    runner.amend(TermsSet(time_limit=0.01))
    result = await running
    assert result.status == "limit" and "time limit" in result.reason and not world.sleepers()
    assert (await world.resume(time_limit=600).run()).status == "achieved"


@pytest.mark.slow
async def test_waiting_for_approval_is_not_counted_as_time(world):
    world.script([PLAN])
    runner = world.goal(approved=False, time_limit=600)
    running = asyncio.create_task(runner.run())
    await until(lambda: runner.state.stage is Stage.APPROVAL)
    worked = runner.limits.seconds_worked
    await asyncio.sleep(0.6)
    runner.stop()
    await running
    assert runner.state.seconds == pytest.approx(worked, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "first_idle"),
    [([REPORT], 1), ([shell("ls"), REPORT], 2), ([write("a", "1"), REPORT, write("a", "2"), REPORT], 3)],
    ids=["talk", "the same look", "back and forth"],
)
async def test_a_stall_tells_the_director_to_change_course_and_then_pauses(world, work, first_idle):
    world.configure(goal={"stall_rounds": 2})
    steps = itertools.cycle(work)
    world.script([PLAN, GO_ON], [lambda _: next(steps)])
    result = await world.goal().run()
    assert (result.status, result.rounds) == ("paused", first_idle + 3)
    warned = [number for number, request in enumerate(world.to_director) if "STALLED" in request.news]
    assert warned == [first_idle + 1, first_idle + 2, first_idle + 3]
    assert sum("change course" in notice.text for notice in world.seen(Notice)) == 1
    world.script([ACHIEVED], [FIX, REPORT])
    assert (await world.resume("Use an f-string.").run()).status == "achieved"


@pytest.mark.slow
async def test_rounds_that_try_something_new_are_no_stall(world):
    world.configure(goal={"stall_rounds": 1})
    world.script([PLAN, GO_ON], [step for n in range(4) for step in (shell(f"echo {n}"), REPORT)])
    assert (await world.goal(max_rounds=4).run()).status == "limit"


@pytest.mark.slow
async def test_the_same_failing_call_gets_a_warning_and_then_ends_the_turn(world):
    steps = itertools.cycle([shell("echo took 0.$RANDOM s; false"), call("list_dir")])
    world.script([PLAN, GO_ON], [lambda _: next(steps)])
    await world.goal(max_rounds=1).run()
    assert len(world.to_developer) == 9 and "failed 3 times" in world.to_developer[5].news
    assert "the same call failed 5 times: run_shell" in world.to_director[1].news


@pytest.mark.slow
async def test_a_failing_command_may_be_run_again_after_each_edit(world):
    work = [step for n in range(6) for step in (write("a", str(n)), shell("false"))]
    world.script([PLAN, ACHIEVED], [*work, FIX, REPORT])
    assert (await world.goal(max_rounds=1).run()).status == "achieved"
