"""A goal's number in words, for every face and for the receipt."""

import math
from collections.abc import Sequence

from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.events import VISIBLE_DEVIATIONS, Measured, MeasureShown, Metric

SLOW_RUN_SECONDS = 10  # from which approval says what measuring will take


def amount(value: float, unit: str, digits: int = 4) -> str:
    """Whole numbers keep all their digits, since sizes and counts differ in the last."""
    if unit == "s" and 0 < abs(value) < 1:
        value, unit = value * 1000, "ms"
    is_large = 10**digits <= abs(value) < 1e15 or (value == round(value) and abs(value) < 1e15)
    figure = f"{value + 0:,.0f}" if is_large else f"{float(f'{value:.{digits}g}'):,.{digits}g}"
    return f"{figure}{unit}" if unit in ("", "%") else f"{figure} {unit}"


def change_in_percent(before: float, after: float) -> str:
    """In brackets. Empty where there is no share to speak of."""
    return f"({_percent(after - before, before)})" if before and after != before else ""


def from_to(before: float, after: float, unit: str) -> str:
    """With as many digits as it takes to tell the two apart."""
    digits = next((each for each in range(4, 16) if amount(before, unit, each) != amount(after, unit, each)), 4)
    return f"{amount(before, unit, digits)} → {amount(after, unit, digits)} {change_in_percent(before, after)}".rstrip()


def measure_lines(measure: MeasureShown) -> list[str]:
    """For approval."""
    unit, details = measure.unit, [t("number.waiting")]
    if measure.start is not None:
        details = start_lines(measure.start, measure.smallest_gain, unit, measure.runs)
        details += [t("number.read_from", line=measure.line)] if " " in measure.line else []
    elif measure.has_failed:
        details = []
    if measure.noise and measure.seconds >= SLOW_RUN_SECONDS:
        details.append(t("number.slow_runs", seconds=round(measure.seconds)))
    targets = [] if measure.target is None else [amount(measure.target, unit)]
    targets += [] if measure.target_share is None else [t("number.by_share", share=f"{100 * measure.target_share:g}%")]
    details += [t("number.target", target=" · ".join(targets))] if targets else []
    details.append(t("number.own_files", names=listed(measure.files, 8)) if measure.files else t("number.no_own_files"))
    aim = t(f"number.aim_{measure.kind}", command=measure.command.replace("\n", "\n    "))
    return [aim, *(f"  {line}" for line in details)]


def start_lines(value: float, smallest_gain: float, unit: str, runs: int) -> list[str]:
    if not smallest_gain:
        return [t("number.start_exact", value=amount(value, unit))]
    gain = amount(smallest_gain, unit, digits=2) + (f" ({_percent(smallest_gain, value).lstrip('+')})" if value else "")
    noise = amount(smallest_gain / VISIBLE_DEVIATIONS, unit, digits=2)
    return [
        t("number.start_noisy", value=amount(value, unit), noise=noise, runs=runs),
        t("number.smallest_gain", gain=gain),
    ]


def measured_line(event: Measured) -> str:
    if event.outcome == "start":
        return start_lines(event.best, event.smallest_gain, event.unit, event.runs)[0]
    parts = [f"{'✓' if event.outcome == 'kept' else '✗'} {t(f'number.outcome_{event.outcome}')}"]
    if event.value is not None:
        parts += [from_to(event.best, event.value, event.unit), t("number.runs", count=event.runs)]
    return " · ".join(filter(None, [*parts, event.detail]))


def standing_line(metric: Metric) -> str:
    """One line, with no verdict."""
    if metric.before is None or metric.after is None:
        return t("number.not_measured")
    line = (
        from_to(metric.before, metric.after, metric.unit) if metric.kept_rounds else amount(metric.before, metric.unit)
    )
    return (
        line if metric.target is None else f"{line} · {t('number.target', target=amount(metric.target, metric.unit))}"
    )


def metric_lines(metric: Metric) -> list[str]:
    """What was gained, for an ending."""
    if metric.before is None or metric.after is None:
        return []
    if metric.after == metric.before and not metric.kept_rounds:
        return [t("number.no_gain", value=amount(metric.before, metric.unit))]
    rounds = listed(list(map(str, metric.kept_rounds)), 12) or "–"
    return [*confirmation_lines(metric), t("number.kept_rounds", rounds=rounds)]


def confirmation_lines(metric: Metric) -> list[str]:
    before, change = metric.before or 0, from_to(metric.before or 0, metric.after or 0, metric.unit)
    verdict = "gain" if metric.improved else "unconfirmed" if metric.confirmed is None else "refuted"
    lines = [t(f"number.result_{verdict}", change=change)]
    if metric.interval and metric.interval[0] != metric.interval[1]:
        low, high = (_percent(each, before) if before else amount(each, metric.unit) for each in metric.interval)
        lines.append(t("number.interval", low=low, high=high, runs=metric.runs))
    elif metric.interval:
        lines.append(t("number.no_noise", runs=metric.runs))
    if metric.held_out:
        lines.append(t("number.held_out", change=from_to(*metric.held_out, metric.unit)))
    return lines


def chart_range(points: Sequence[Measured], target: float | None) -> tuple[float, float]:
    """It holds the noise band and the target. A far worse round is drawn at the edge, or it would flatten all."""
    held = [each.best + side * each.smallest_gain for each in points for side in (-1, 1)]
    held += [each.value for each in points if each.value is not None and each.outcome in ("start", "kept")]
    held += [] if target is None else [target]
    low, high = min(held), max(held)
    room = (high - low) / 2 or math.inf
    values = [each.value for each in points if each.value is not None]
    low, high = max(min(low, *values), low - room), min(max(high, *values), high + room)
    margin = abs(low) / 10 or 1
    return (low, high) if high - low > abs(low) * 1e-9 else (low - margin, high + margin)


def _percent(change: float, whole: float) -> str:
    percent = 100 * change / abs(whole)
    return f"{percent:+,.1f}%" if abs(percent) >= 0.1 else f"{percent:+.1g}%"
