"""Words a goal's number for the two roles, and a measure's failure for the user."""

import re

from nexforge.base.prompts import prompt
from nexforge.base.text import command_in_one_line, fenced, last_line, listed, one_line
from nexforge.base.wording import t
from nexforge.display.metric_text import amount, change_in_percent
from nexforge.events import VISIBLE_DEVIATIONS
from nexforge.goal.machine import facts
from nexforge.goal.machine.number import Measurement, Number
from nexforge.goal.machine.state import State

SHORTEST_IDEA_CHARACTERS, MAX_IDEA_CHARACTERS = 20, 110
MAX_ROWS, MAX_ROWS_IN_A_SMALL_WINDOW = 200, 12

_DONE = re.compile(r"^[\s#>*_-]*(?:done|已完成|完成)[*_]*\s*[:：][*_\s-]*", re.IGNORECASE | re.MULTILINE)
_OUTCOMES = {
    "kept": "KEPT",
    "no_gain": "discarded: no gain beyond the noise",
    "worse": "discarded: worse",
    "checks_fail": "discarded: a check fails",
    "unchanged": "nothing to measure",
    "measure_failed": "discarded: the measure failed",
    "held_out_fails": "discarded: no gain on other inputs",
    "rejected": "discarded by the director",
}


def idea_of(state: State) -> str:
    """What the developer says that it did, or else what it was told to do."""
    report = state.outcome.report if isinstance(state.outcome, facts.Reported) else ""
    done = _DONE.split(report, maxsplit=1)[-1].strip().partition("\n")[0]
    told = one_line(state.instruction.partition("\n")[0], MAX_IDEA_CHARACTERS - SHORTEST_IDEA_CHARACTERS)
    if len(done) < SHORTEST_IDEA_CHARACTERS:
        done = f"{told} {done}"
    return one_line(done, MAX_IDEA_CHARACTERS)


def failure_sentence(failure: facts.MeasureFailure) -> str:
    """For the user."""
    return t(f"number.failure_{failure.kind}", detail=last_line(failure.detail, 200) or "…")


def problem_sentence(number: Number) -> str:
    """For the user: why the work cannot begin. Empty if it can."""
    if not (problem := number.problem):
        return ""
    if problem.kind in ("target_met", "target_unfit"):
        problem = facts.MeasureFailure(problem.kind, amount(number.start_value or 0, number.unit.name))
    return t(
        "ending.cannot_measure", command=command_in_one_line(number.measure.command, 200), why=failure_sentence(problem)
    )


def number_section(number: Number | None, is_short: bool = False) -> str:
    """For a role that knows nothing of it yet: the rules, where it stands, and all attempts."""
    if not number:
        return ""
    files = listed(number.files.own, 20) or "none found"
    rules = prompt(
        "number/rules", aim=prompt(f"number/{number.measure.kind}", command=number.measure.command), files=files
    )
    rows = [_row(number, each) for each in number.measurements.values()]
    limit = MAX_ROWS_IN_A_SMALL_WINDOW if is_short else MAX_ROWS
    table = prompt("number/attempts", rows="\n".join(rows[-limit:])) if rows else ""
    return "\n".join(filter(None, [rules, table, *_remarks(number), _standing(number)])) + "\n\n"


def last_attempt_section(number: Number | None) -> str:
    """For a role that has seen the earlier attempts."""
    if not (number and number.measurements):
        return ""
    row = _row(number, number.measurements[max(number.measurements)])
    return "\n".join(["# The number", row, *_remarks(number), _standing(number)]) + "\n\n"


def problem_section(number: Number | None) -> str:
    """For the director, whose own measure cannot be used."""
    if not (number and number.problem):
        return ""
    return f"# Your measure, `{number.measure.command}`, cannot be used\n{_failure_for_model(number.problem)}\n\n"


def shortfall(number: Number) -> str:
    """For the developer: why the goal cannot end yet."""
    if not number.best:
        outcomes = [each.outcome for each in number.measurements.values()]
        why = "held_out" if "held_out_fails" in outcomes else "no_gain"
    else:
        why = "unconfirmed" if number.confirmation and not number.confirmation.is_gain else "target"
    return prompt("number/fell_short", why=prompt(f"number/short_{why}"))


def _remarks(number: Number) -> list[str]:
    """On the last attempt."""
    if not number.measurements:
        return []
    last = number.measurements[max(number.measurements)].measured
    remarks = [_failure_for_model(last.failure)] if last.failure else []
    return [*remarks, prompt("number/touched")] if last.has_touched_measure else remarks


def _standing(number: Number) -> str:
    if (start := number.start_value) is None:
        return ""
    unit, best = number.unit.name, number.value_at(number.best)
    parts = [f"Start: {amount(start, unit)}"]
    if number.best and best is not None:
        parts.append(f"Best: {amount(best, unit)} (round {number.best})")
    if (target := number.target_from(start)) is not None:
        parts.append(f"Target: {amount(target, unit)}")
    if noise := number.noise_at(number.best):
        parts.append(f"Smallest gain that can be seen: {amount(VISIBLE_DEVIATIONS * noise, unit, digits=2)}")
    return ". ".join(parts) + "."


def _row(number: Number, measurement: Measurement) -> str:
    value, outcome = "no number", _OUTCOMES[measurement.outcome]
    if comparison := measurement.measured.comparison:
        change = change_in_percent(comparison.reference, comparison.candidate)
        value = f"{amount(comparison.candidate, number.unit.name)} {change}".rstrip()
    if measurement.is_carried:
        outcome = outcome.replace("discarded", "carried into the next round")
    return f"- Round {measurement.round} | {measurement.measured.idea} | {value} | {outcome}"


def _failure_for_model(failure: facts.MeasureFailure) -> str:
    told = f"The measure's failure: {failure.kind.replace('_', ' ')}."
    return f"{told}\n{fenced(failure.detail)}" if failure.detail else told
