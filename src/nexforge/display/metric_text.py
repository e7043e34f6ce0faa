"""A goal's number in words, for every face and for the receipt."""

from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.events import VISIBLE_DEVIATIONS, Measured, Metric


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


def start_lines(value: float, smallest_gain: float, unit: str, runs: int) -> list[str]:
    if not smallest_gain:
        return [t("number.start_exact", value=amount(value, unit))]
    gain = amount(smallest_gain, unit, digits=2)
    if value:
        gain += f" ({_percent(smallest_gain, value).lstrip('+')})"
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
    line = amount(metric.before, metric.unit)
    if metric.kept_rounds:
        line = from_to(metric.before, metric.after, metric.unit)
    if metric.target is not None:
        line += f" · {t('number.target', target=amount(metric.target, metric.unit))}"
    return line


def metric_lines(metric: Metric) -> list[str]:
    """What was gained, for an ending."""
    if metric.before is None or metric.after is None:
        return []
    if metric.after == metric.before and not metric.kept_rounds:
        return [t("number.no_gain", value=amount(metric.before, metric.unit))]
    rounds = listed(list(map(str, metric.kept_rounds)), 12) or "–"
    return [*confirmation_lines(metric), t("number.kept_rounds", rounds=rounds)]


def confirmation_lines(metric: Metric) -> list[str]:
    before = metric.before or 0
    change = from_to(before, metric.after or 0, metric.unit)
    verdict = "refuted"
    if metric.improved:
        verdict = "gain"
    elif metric.confirmed is None:
        verdict = "unconfirmed"
    lines = [t(f"number.result_{verdict}", change=change)]
    if metric.interval and metric.interval[0] != metric.interval[1]:
        if before:
            low, high = (_percent(end, before) for end in metric.interval)
        else:
            low, high = (amount(end, metric.unit) for end in metric.interval)
        lines.append(t("number.interval", low=low, high=high, runs=metric.runs))
    elif metric.interval:
        lines.append(t("number.no_noise", runs=metric.runs))
    if metric.held_out:
        lines.append(t("number.held_out", change=from_to(*metric.held_out, metric.unit)))
    return lines


def _percent(change: float, whole: float) -> str:
    percent = 100 * change / abs(whole)
    return f"{percent:+,.1f}%" if abs(percent) >= 0.1 else f"{percent:+.1g}%"
