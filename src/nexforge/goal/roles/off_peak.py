"""Waiting between rounds until the provider's peak hours are over."""

import asyncio
from collections.abc import Callable
from datetime import datetime

from nexforge.config.loading import Config
from nexforge.events import Emit, OffPeakWait
from nexforge.goal.machine.state import State
from nexforge.providers import prices
from nexforge.providers.endpoint import endpoints_of_goal

POLL_SECONDS = 1  # the wall clock is asked again, since a timer stands still while a laptop sleeps


def has_peak_hours(config: Config, state: State) -> bool:
    used = endpoints_of_goal(config, has_outside_developer=bool(state.developer))
    return any(prices.varies_by_hour(endpoint, config) for endpoint in used)


async def wait_for_off_peak(config: Config, state: State, is_wanted: Callable[[], bool], emit: Emit) -> bool:
    """Whether it waited."""
    announced: datetime | None = None
    while is_wanted() and prices.is_peak(now := prices.now()) and (announced or has_peak_hours(config, state)):
        if (until := prices.end_of_peak(now)) != announced:
            announced = until
            emit(OffPeakWait(until.isoformat(), (until - now).total_seconds()))
        await asyncio.sleep(POLL_SECONDS)
    if announced:
        emit(OffPeakWait(prices.now().isoformat(timespec="seconds"), 0))
    return bool(announced)
