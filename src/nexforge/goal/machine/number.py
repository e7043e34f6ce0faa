"""Where a goal with a number stands, and the rules that decide which state of the files is the best. No I/O.

    the files are the best state  -- a round -->  an attempt  -- kept ----->  the new best state
                                                              -- else ----->  put back after the review
                                                              -- CARRY ---->  the next round goes on from it

`since` is the snapshot at which the files last were the best state. All that the goal has changed after it is the
attempt, so the user's own edits count neither as a gain nor as something to take back.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from nexforge.events import RoundOutcome
from nexforge.goal.machine import facts
from nexforge.proof.check_result import CheckResult
from nexforge.proof.terms import MeasureFiles

RUNS_THAT_SHOW_NOISE = 8


class Measurement(Struct, frozen=True):
    """One round's attempt."""

    round: int
    measured: facts.RoundMeasured
    outcome: RoundOutcome  # that of `measured`, unless it was kept and then rejected
    against: int  # the round that was the best then
    since: int
    results: tuple[CheckResult, ...] = ()  # of a kept one
    is_carried: bool = False
    why_rejected: str = ""


class Number(Struct, frozen=True):
    """All that is known of a goal's number."""

    measure: facts.Measure
    target: facts.Target | None = None
    files: MeasureFiles = MeasureFiles()
    start: facts.StartMeasured | None = None
    measurements: dict[int, Measurement] = {}
    best: int = 0  # a round; 0 is the start
    since: int = 0
    is_settled: bool = True  # nothing waits to be put back
    is_carried: bool = False
    set_aside: int | None = None
    best_when_saved: tuple[int, ...] = ()  # for each of the saved states, so that `rollback undo` restores it too
    confirmation: facts.Confirmed | None = None  # of the best state
    failed_confirmations: int = 0
    has_shown_noise: bool = False  # since the start

    @property
    def sign(self) -> int:
        """Times a change of the number, it is positive for a gain."""
        return 1 if self.measure.kind == "maximize" else -1

    @property
    def unit(self) -> facts.Unit:
        return self.start.unit if self.start else facts.Unit()

    @property
    def start_value(self) -> float | None:
        return _median(self.start.values) if self.start and self.start.values else None

    @property
    def start_noise(self) -> float:
        return self.start.noise if self.start else 0

    @property
    def is_exact(self) -> bool:
        """Whether the same files have always given the same number."""
        return not (self.measure.kind == "faster" or self.start_noise or self.has_shown_noise)

    @property
    def kept(self) -> list[Measurement]:
        """Those that the best state is made of, oldest first."""
        found, number = [], self.best
        while measurement := self.measurements.get(number):
            found.append(measurement)
            number = measurement.against
        return [each for each in reversed(found) if each.outcome == "kept"]

    def value_at(self, round: int) -> float | None:
        comparison = self._comparison_at(round)
        return comparison.candidate if comparison else self.start_value

    def noise_at(self, round: int) -> float:
        """Its own runs may have met a busy minute, so later rounds that changed nothing have their say too."""
        comparison = self._comparison_at(round)
        own = comparison.noise if comparison else self.start_noise
        alike = (each for each in self.measurements.values() if each.against == round and each.outcome == "no_gain")
        comparisons = filter(None, (each.measured.comparison for each in alike))
        return _median([own, *(each.noise for each in comparisons if each.runs >= RUNS_THAT_SHOW_NOISE)])

    def target_from(self, before: float | None) -> float | None:
        """In the measure's unit. A share is counted from `before`."""
        if not self.target or self.target.value is None:
            return None
        if self.target.is_share:
            return None if before is None else before + self.sign * abs(before) * self.target.value
        if not self.target.unit.name:
            return self.target.value
        return self.target.value * (self.target.unit.size / self.unit.size)

    @property
    def problem(self) -> facts.MeasureFailure | None:
        """What keeps the work from beginning."""
        if not self.start or self.start.failure or not self.target:
            return self.start.failure if self.start else None
        target, start = self.target, self.start_value or 0
        is_impossible = self.measure.kind == "faster" and (self.target_from(start) or 0) <= 0
        is_in_other_unit = target.unit.name and target.unit.family != self.unit.family
        if is_impossible or is_in_other_unit or (target.is_share and not start):
            return facts.MeasureFailure("target_unfit")
        return facts.MeasureFailure("target_met") if self._reaches(start, start) else None

    @property
    def seems_reached(self) -> bool:
        """Whether the target is reached, by fresh runs if there are any, and else by the rounds' own."""
        if not (self.target and self.best):
            return False
        if self.confirmation:
            return self.is_met
        start = self.start_value or 0
        best = self._value_without_drift if self.target.is_share else self.value_at(self.best)
        return self._reaches(start, best)

    @property
    def is_met(self) -> bool:
        """Whether the number lets the goal be achieved."""
        if not (self.confirmation and self.confirmation.is_gain and (fresh := self.confirmation.comparison)):
            return False
        return not self.target or self._reaches(fresh.reference, fresh.candidate)

    @property
    def _value_without_drift(self) -> float:
        """Each gain was measured beside the state before it, so it holds even if the machine has slowed down since."""
        value = self.start_value or 0
        for each in filter(None, (measurement.measured.comparison for measurement in self.kept)):
            is_positive = min(value, each.reference) > 0
            if is_positive:
                value = value * each.candidate / each.reference
            else:
                value = value + each.candidate - each.reference
        return value

    def _reaches(self, before: float, after: float | None) -> bool:
        target = self.target_from(before)
        rounding = 1e-9 * abs(target or 0)  # 30% off 1,000 is 700, whatever the last bit says
        return target is not None and after is not None and self.sign * (after - target) >= -rounding

    def _comparison_at(self, round: int) -> facts.Comparison | None:
        """A round with no number of its own has that of the state that it was compared with."""
        while (measurement := self.measurements.get(round)) and not measurement.measured.comparison:
            round = measurement.against
        return measurement.measured.comparison if measurement else None


def amended(number: Number | None, terms: facts.TermsSet, has_begun: bool) -> Number | None:
    """The measure is fixed once the work has begun, since the rounds could not be compared otherwise."""
    if terms.measure and not has_begun and not (number and number.measure == terms.measure):
        is_comparable = number and number.measure.by_user  # the director's target goes with the director's measure
        number = Number(terms.measure, number.target if number and is_comparable else None)
    if not (number and number.measure.command):
        return None
    if terms.target:
        number = replace(number, target=None if terms.target.value is None else terms.target)
    if not has_begun and (terms.sandbox is not None or terms.setup is not None):
        number = replace(number, start=None)
    return replace(number, confirmation=None) if terms.holdout else number


def planned(number: Number | None, plan: facts.Planned) -> Number | None:
    """A new plan replaces the old plan's measure, and never the user's."""
    if number and number.measure.by_user:
        return number
    if not plan.measure:
        return None
    if not number or number.measure != plan.measure:
        number = Number(plan.measure)
    return replace(number, target=plan.target)


def measured(
    number: Number, round: int, fact: facts.RoundMeasured, snapshot: int, results: tuple[CheckResult, ...]
) -> Number:
    is_kept = fact.outcome == "kept"
    measurement = Measurement(round, fact, fact.outcome, number.best, number.since, results if is_kept else ())
    number = replace(_with(_having_seen(number, fact.comparison), measurement), is_settled=False, is_carried=False)
    if not is_kept:  # runs that showed nothing may have met a busy machine, so they may be made again
        if number.confirmation and number.confirmation.is_gain:
            return number
        return replace(number, confirmation=None)
    return replace(number, best=round, since=snapshot, confirmation=None, is_settled=not fact.has_touched_measure)


def reviewed(number: Number, round: int, review: facts.Reviewed) -> Number:
    if review.discard and number.best == round:
        number = best_rejected(number, "rejected", review.discard)
    if not (review.carry and not review.achieved and number.best != round and round in number.measurements):
        return number
    return replace(_with(number, replace(number.measurements[round], is_carried=True)), is_carried=True)


def best_rejected(number: Number, outcome: RoundOutcome, why: str = "") -> Number:
    """The state before it is the best again, and its own changes are an attempt once more."""
    if not (best := number.measurements.get(number.best)):
        return number
    number = _with(number, replace(best, outcome=outcome, why_rejected=why, results=()))
    return replace(number, best=best.against, since=best.since, confirmation=None, is_settled=False)


def confirmed(number: Number, fact: facts.Confirmed) -> Number:
    """A gain on the measure's own inputs alone is given up, since no honest round could beat it."""
    number = _having_seen(number, fact.comparison)
    number = replace(number, confirmation=fact, failed_confirmations=number.failed_confirmations + (not fact.is_gain))
    while number.best and not fact.is_gain and fact.comparison and fact.comparison.is_gain:
        number = best_rejected(number, "held_out_fails")
    return number


def rolled_back(number: Number, fact: facts.RolledBack) -> Number:
    """The user's rollback chooses the state that stands. The director's only begins an attempt from there."""
    if not fact.by_user:
        return replace(number, is_settled=False, is_carried=True) if fact.target else number
    if fact.target.isdecimal():
        best = int(fact.target)
    else:
        saved_number = int(fact.target[1:])
        best = number.best_when_saved[saved_number - 1]
    best = best if best in number.measurements or not best else number.best  # a round that was cut short
    return replace(
        number, best=best, since=fact.snapshot, is_settled=True, is_carried=False, set_aside=None, confirmation=None
    )


def _having_seen(number: Number, comparison: facts.Comparison | None) -> Number:
    return replace(number, has_shown_noise=True) if comparison and not comparison.is_exact else number


def _median(values: Sequence[float]) -> float:
    import statistics  # slow to load, and every goal loads this module

    return statistics.median(values)


def _with(number: Number, measurement: Measurement) -> Number:
    return replace(number, measurements={**number.measurements, measurement.round: measurement})
