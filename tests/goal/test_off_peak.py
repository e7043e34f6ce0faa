import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.events import FilesChanged, OffPeakWait, TermsShown, Usage
from nexforge.goal.machine.facts import TermsSet
from nexforge.providers import prices
from nexforge.providers.token_counts import TokenCounts
from tests.tui.user import open_app
from tests.world import ACHIEVED, CHECK, DEVELOPER, FIX, GO_ON, GOAL, PLAN, REPORT, keep_goals_in_this_process, until


class Clock:
    def __init__(self):
        self.set(6, 30)

    def set(self, hour, minute=0):
        self.now = datetime(2026, 12, 21, hour, minute, tzinfo=UTC)  # a Monday


@pytest.fixture
def clock(world, monkeypatch):
    clock = Clock()
    monkeypatch.setattr(prices, "now", lambda: clock.now)
    monkeypatch.setattr("nexforge.goal.roles.off_peak.POLL_SECONDS", 0.01)
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    return clock


async def waiting(world, runner):
    task = asyncio.create_task(runner.run())
    await until(lambda: world.seen(OffPeakWait))
    return task


@pytest.mark.slow
async def test_a_round_that_has_begun_ends_and_the_next_waits_and_costs_half(world, clock):
    def into_the_peak(_):
        clock.set(6)
        return REPORT

    clock.set(5, 59)
    world.configure(goal={"off_peak": True})
    world.script([PLAN, GO_ON, ACHIEVED], [into_the_peak, FIX, REPORT])
    task = await waiting(world, world.goal())
    assert world.seen(OffPeakWait) == [OffPeakWait("2026-12-21T10:00:00+00:00", 4 * 3600)]
    world.put("notes.txt", "what the user did meanwhile")
    await asyncio.sleep(0.1)
    assert (len(world.to_director), len(world.to_developer)) == (2, 1)
    clock.set(10)
    assert (await task).status == "achieved" and world.seen(OffPeakWait)[-1].seconds == 0
    assert world.seen(FilesChanged)[-1] == FilesChanged((), ("greeting.py",), ())
    usage = [each for each in world.seen(Usage) if each.model == DEVELOPER][-1]
    dear = prices.own_rates(DEVELOPER, at_peak=True)
    assert usage.cost_usd == dear.cost(TokenCounts(usage.prompt_tokens, usage.cached_tokens, usage.output_tokens)) / 2


async def test_a_waiting_goal_can_be_paused_keeps_the_term_and_can_be_told_to_go_on(world, clock):
    task = await waiting(world, runner := world.goal(off_peak=True))
    runner.pause()
    assert (await task).status == "paused"
    world.events.clear()
    task = await waiting(world, runner := world.resume())
    runner.amend(TermsSet(off_peak=False))
    assert (await task).status == "achieved"


@pytest.mark.slow
async def test_the_time_limit_holds_while_it_waits(world, clock):
    assert (await world.goal(off_peak=True, time_limit=2).run()).status == "limit" and not world.to_developer


async def test_without_the_term_nothing_waits(world, clock):
    assert (await world.goal().run()).status == "achieved" and not world.seen(OffPeakWait)


async def test_models_with_one_price_do_not_wait_and_the_user_is_told(world, clock):
    flat = {"input_cache_hit": 1, "input_cache_miss": 1, "output": 1}
    world.configure(models={"pricing": {"flash": flat, "pro": flat}})
    assert (await world.goal(off_peak=True).run()).status == "achieved" and not world.seen(OffPeakWait)
    assert any("no effect" in warning for warning in world.seen(TermsShown)[0].warnings)


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "flag", "holds"), [(False, "--off-peak", True), (True, "--no-off-peak", False)])
def test_the_flag_outranks_the_setting(world, setting, flag, holds):
    world.configure(goal={"off_peak": setting})
    world.script([PLAN], [REPORT])
    process = world.start("goal", "run", GOAL, "--check", CHECK, flag, "--yes", "--json")
    assert next(event for event in map(json.loads, process.stdout) if event["type"] == "terms")["off_peak"] is holds


@pytest.mark.slow
async def test_the_app_counts_down(world, clock, monkeypatch):
    keep_goals_in_this_process(monkeypatch)
    world.configure(goal={"off_peak": True})
    async with open_app(world, (80, 24)) as user:
        await user.plan(GOAL)
        await user.send("ok")
        await user.see("Cheap hours begin in 3:29:5")
        await user.send("/off-peak off")
        await user.see("Achieved")


@given(st.datetimes(datetime(2026, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC)))
def test_the_wait_ends_at_the_first_cheap_moment(moment):
    end = prices.end_of_peak(moment)
    assert not prices.is_peak(end) and moment <= end <= moment + timedelta(hours=4)
    assert end == moment or prices.is_peak(end - timedelta(seconds=1))
