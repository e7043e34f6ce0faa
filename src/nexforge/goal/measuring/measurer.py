"""The three series of runs: at the start, for a round against the best state, and for the best against the start."""

import asyncio
import time

from msgspec.structs import replace

from nexforge.base.errors import UserError
from nexforge.base.wording import t
from nexforge.events import VISIBLE_DEVIATIONS, MeasureStarted, RoundOutcome
from nexforge.goal.evidence.checker import GoalChecker
from nexforge.goal.machine.facts import Comparison, Confirmed, MeasureFailure, RoundMeasured, StartMeasured
from nexforge.goal.machine.number import Number
from nexforge.goal.measuring.comparing import FOR_A_ROUND, Comparer, Side, Strictness, for_confirming
from nexforge.goal.measuring.descriptions import failure_sentence, idea_of
from nexforge.goal.measuring.estimates import noise_of
from nexforge.goal.measuring.measure_runner import MeasureRunner
from nexforge.goal.measuring.reading import Reading
from nexforge.goal.measuring.states import ComparedStates, compared_states
from nexforge.proof.deciding.runs import leaving_no_trace
from nexforge.proof.protection.conventions import role_of
from nexforge.proof.protection.holdout import held_out_files
from nexforge.proof.protection.protected_files import ANY_RUNNER
from nexforge.proof.test_runners.interface import FileRole
from nexforge.snapshots.restoring import clear_leftovers
from nexforge.snapshots.store import NOW
from nexforge.snapshots.swap import Overlay

# At the start a noisy measure gets the most runs, or the fewest once it has taken so many seconds.
MOST_START_RUNS, FEWEST_START_RUNS, START_SECONDS = 8, 3, 60


class _Failed(Exception):
    """A side has given no number."""

    def __init__(self, side: Side, failure: MeasureFailure) -> None:
        self.side, self.failure = side, failure


class Measurer:
    """What measures one state of a goal. The checker's last snapshot must be of the files as they stand."""

    def __init__(self, checker: GoalChecker, number: Number) -> None:
        self._checker, self._state, self._number = checker, checker.state, number
        self._runner = MeasureRunner(checker, number)

    async def measure_start(self) -> StartMeasured:
        self._checker.emit(MeasureStarted(self._number.measure.command, "start"))
        values: list[float] = []
        first, began, is_timed = None, time.monotonic(), self._number.measure.kind == "faster"
        while len(values) < (MOST_START_RUNS if time.monotonic() - began < START_SECONDS else FEWEST_START_RUNS):
            reading = await self._runner.run({})
            if isinstance(reading, MeasureFailure):
                return StartMeasured(0, failure=reading)
            first = first or reading
            if isinstance(value := reading.in_unit(first.unit), MeasureFailure):
                return StartMeasured(0, failure=value)
            values.append(value)
            if values == [value, value] and not is_timed:
                break
        assert first
        seconds = round((time.monotonic() - began) / len(values), 3)
        snapshot, written = await self._checker.take(), tuple(sorted(self._runner.written))
        return StartMeasured(
            snapshot, tuple(values), noise_of(values), first.unit, seconds, first.line, first.doubt, written
        )

    async def measure_round(self) -> RoundMeasured:
        state, number, snapshots = self._state, self._number, self._checker.snapshots
        states = await self._states(number.since)
        fact = RoundMeasured("unchanged", idea_of(state), has_touched_measure=states.has_touched_measure)
        if states.are_same:
            return fact
        if not all(result.passed for result in state.latest):
            return replace(fact, outcome="checks_fail")
        self._checker.emit(MeasureStarted(number.measure.command, "round"))
        best = number.measurements.get(number.best)
        if best:
            measured_at = best.since
        else:
            measured_at = number.start.snapshot if number.start else 0
        value, has_value = number.value_at(number.best), not best or best.measured.comparison
        still_holds = has_value and not await asyncio.to_thread(snapshots.changed_by_others, measured_at, NOW)
        try:
            known = {Side.REFERENCE: value} if still_holds and value is not None else {}
            comparison = await self._compare(states, FOR_A_ROUND, known)
        except _Failed as failed:
            if failed.side is Side.REFERENCE:  # no round could be judged
                raise UserError(t("number.best_fails", why=failure_sentence(failed.failure))) from None
            return replace(fact, outcome="measure_failed", failure=failed.failure)
        return replace(fact, outcome=self._outcome_of(comparison), comparison=comparison)

    async def confirm(self) -> Confirmed:
        number, command = self._number, self._number.measure.command
        states, strictness = (
            await self._states(self._state.origin.snapshot),
            for_confirming(number.failed_confirmations),
        )
        values = {Side.REFERENCE: number.start_value, Side.CANDIDATE: number.value_at(number.best)}
        self._checker.emit(MeasureStarted(command, "confirm"))
        try:
            known = {side: value for side, value in values.items() if value is not None}
            fact = Confirmed(await self._compare(states, strictness, known))
        except _Failed as failed:
            return Confirmed(None, failure=failed.failure)
        held = await asyncio.to_thread(held_out_files, self._state.holdout) if self._state.holdout else {}
        if not fact.is_gain or all(role_of(name, ANY_RUNNER) is FileRole.TEST for name in held):
            return fact
        self._checker.emit(MeasureStarted(command, "held_out"))
        try:
            async with leaving_no_trace(self._checker, lambda: self._runner.was_in_place):
                return replace(fact, held_out=await self._compare(states, strictness, {}, held))
        except _Failed as failed:
            return replace(fact, failure=MeasureFailure(failed.failure.kind))  # its output could give the inputs away

    async def _states(self, since: int) -> ComparedStates:
        await asyncio.to_thread(clear_leftovers, self._checker.snapshots, self._state.origin.snapshot)
        return await asyncio.to_thread(compared_states, self._state, self._checker.protection, since)

    async def _compare(
        self, states: ComparedStates, strictness: Strictness, known: dict[Side, float], held: Overlay | None = None
    ) -> Comparison:
        async def once(side: Side) -> float | MeasureFailure:
            reading = await self._runner.run({**states.overlays[side], **(held or {})}, has_other_inputs=bool(held))
            return reading.in_unit(self._number.unit) if isinstance(reading, Reading) else reading

        async def run(side: Side) -> float:
            value = await once(side)
            if isinstance(value, MeasureFailure) and (side is Side.REFERENCE or strictness is not FOR_A_ROUND):
                value = await once(side)  # this state has given numbers before, so one failure is taken for chance
            if isinstance(value, MeasureFailure):
                raise _Failed(side, value)
            return value

        comparer = Comparer(run, self._number.sign)
        if self._number.is_exact:
            return await comparer.compare_exactly(strictness, known)
        return await comparer.compare(strictness)

    def _outcome_of(self, comparison: Comparison) -> RoundOutcome:
        if comparison.is_gain:
            return "kept"
        loss = self._number.sign * (comparison.reference - comparison.candidate)
        return "worse" if loss > VISIBLE_DEVIATIONS * self._number.noise_at(self._number.best) else "no_gain"
