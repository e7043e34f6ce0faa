"""A goal's number as the faces get it: in events, in the terms and in the result."""

from collections.abc import Iterator

from msgspec.structs import replace

from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.display.metric_text import amount
from nexforge.events import VISIBLE_DEVIATIONS, Event, GainTried, Measured, MeasureShown, Metric, Notice
from nexforge.goal.machine import facts
from nexforge.goal.machine.number import Measurement, Number
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.measuring.descriptions import failure_sentence, problem_sentence


def metric_of(state: State, number: Number) -> Metric:
    confirmation, best = number.confirmation, number.measurements.get(number.best)
    fresh, held_out = (confirmation.comparison, confirmation.held_out) if confirmation else (None, None)
    # Where there is no noise, a kept round needs no fresh runs to be a gain. Held-out inputs still may say otherwise.
    is_certain = number.is_exact and best and best.outcome == "kept" and not state.holdout
    before, after = number.start_value, number.value_at(number.best)
    runs = len(number.start.values) if number.start else 0
    if fresh:
        before, after, runs = fresh.reference, fresh.candidate, fresh.runs
    elif best and best.measured.comparison:
        runs += best.measured.comparison.runs
    return Metric(
        before,
        after,
        confirmation.is_gain if confirmation else bool(is_certain),
        tuple(each.round for each in number.kept),
        number.measure.command,
        number.measure.kind,
        number.unit.name,
        number.target_from(before),
        confirmation.is_gain if confirmation else None,
        fresh.interval if fresh else None,
        runs,
        (held_out.reference, held_out.candidate) if held_out else None,
    )


def measure_shown(number: Number) -> MeasureShown:
    start, target = number.start or facts.StartMeasured(0), number.target
    return MeasureShown(
        number.measure.command,
        number.measure.kind,
        number.start_value,
        number.unit.name,
        number.start_noise,
        VISIBLE_DEVIATIONS * number.start_noise,
        len(start.values),
        start.seconds,
        start.line,
        number.files.own,
        number.target_from(number.start_value),
        target.value if target and target.is_share else None,
        has_failed=bool(start.failure),
    )


def measure_warnings(state: State, number: Number) -> Iterator[str]:
    if number.problem:
        yield problem_sentence(number)
    if (start := number.start) and start.doubt:
        yield t(f"number.doubt_{start.doubt}", line=start.line, value=amount(start.values[0], start.unit.name))
    target = number.target_from(number.start_value)
    if number.target and number.target.is_share and number.unit.family == "share" and target is not None:
        typed = f"{100 * (number.target.value or 0):g}"
        yield t("number.share_of_a_share", typed=typed, value=amount(target, number.unit.name))
    if number.files.unbuilt:
        yield t("number.unbuilt", names=listed(number.files.unbuilt, 3))
    if not state.checks:
        yield t("number.no_checks")


def measurements_of(number: Number | None) -> list[Measured]:
    if not (number and (start := _start_event(number))):
        return []
    return [start, *(round_event(number, each) for each in number.measurements)]


def number_events(before: State, fact: facts.Fact, after: State) -> Iterator[Event]:
    if not (number := after.number):
        return
    if isinstance(fact, facts.Baselined) and number.start != (before.number and before.number.start):
        yield from filter(None, [_start_event(number)])
    earlier = before.number.measurements if before.number else {}
    if number.measurements is not earlier:
        for each in number.measurements.values():
            old = earlier.get(each.round)
            if not old or old.measured is not each.measured or old.outcome != each.outcome:
                yield round_event(number, each.round)
            if each.is_carried and not (old and old.is_carried):
                yield Notice(t("number.carried", round=each.round))
    match fact:
        case facts.Confirmed(failure=failure) if before.number and before.number.best:
            if failure:
                yield Notice(failure_sentence(failure), "warning", "measure_failed")
            yield GainTried(metric_of(after, replace(before.number, confirmation=fact)))
        case facts.FellShort() if after.stage is Stage.READY:
            key = "number.short_of_target" if number.target else "number.short_of_gain"
            yield Notice(t(key), "warning", "no_gain")
        case facts.BestPutBack():
            yield from _put_back_notices(fact, after, number)
        case facts.BroughtBack(edited_since):
            names = ", ".join(edited_since)
            if names:
                yield Notice(t("number.not_brought_back", names=names), "warning")
            else:
                yield Notice(t("number.brought_back"))


def _put_back_notices(fact: facts.BestPutBack, after: State, number: Number) -> Iterator[Notice]:
    if fact.names:
        key = "number.put_back" if number.set_aside is None else "number.set_aside"
        yield Notice(t(key, names=listed(fact.names, 5)))
    if fact.edited_since:
        yield Notice(
            t("number.edits_saved", names=", ".join(fact.edited_since), name=f"u{len(after.saved)}"), "warning"
        )
    if fact.left:
        yield Notice(t("rollback.left", names=", ".join(fact.left)), "warning")
    if fact.uncertain:
        yield Notice(t("rollback.uncertain", names=", ".join(fact.uncertain)), "warning")


def _start_event(number: Number) -> Measured | None:
    if not number.start or (value := number.start_value) is None:
        return None
    band = VISIBLE_DEVIATIONS * number.start_noise
    return Measured(0, "start", value, value, band, number.unit.name, len(number.start.values))


def round_event(number: Number, round: int) -> Measured:
    measurement = number.measurements[round]
    measured, comparison = measurement.measured, measurement.measured.comparison
    return Measured(
        measurement.round,
        measurement.outcome,
        comparison.candidate if comparison else None,
        comparison.reference if comparison else number.value_at(measurement.against) or 0,
        VISIBLE_DEVIATIONS * number.noise_at(measurement.against),
        number.unit.name,
        comparison.runs if comparison else 0,
        measured.idea,
        _detail_of(measurement),
    )


def _detail_of(measurement: Measurement) -> str:
    measured = measurement.measured
    if measured.failure:
        return failure_sentence(measured.failure)
    if measured.outcome == "unchanged" and measured.has_touched_measure:
        return t("number.only_measure_changed")
    return measurement.why_rejected
