"""A check's state, and one run of it, in words."""

from collections.abc import Sequence

from nexforge.base.text import listed, one_line
from nexforge.base.wording import t
from nexforge.events import CheckFinished, CheckView, FailedTest


def verdicts_of(check: CheckView) -> tuple[str | None, str | None]:
    """At the start and now: passed, failed, timed_out, or None if it has not run."""
    baseline = "timed_out" if check.baseline_timed_out else check.baseline
    latest = "timed_out" if check.latest_timed_out else check.latest
    return baseline, latest


def run_verdict(passed: bool, exit_code: int | None) -> str:
    """One run of a check, as a mark and a word."""
    if exit_code is None:
        return f"… {t('check.timed_out')}"
    return f"✓ {t('check.passed')}" if passed else f"✗ {t('check.failed')}"


def failure_lines(check: CheckFinished) -> list[str]:
    """Which tests fail, and which of the failures do not count."""
    lines = []
    if check.allowed_count:
        lines.append(t("check.allowed", count=check.allowed_count))
    if check.flaky:
        lines.append(t("check.flaky", tests=listed(check.flaky, 3)))
    return lines + failing_lines(check.failing, check.failing_count, 5)


def check_state(check: CheckView) -> str:
    if check.missing:
        return t("check.cannot_run", program=check.missing)
    baseline, latest = verdicts_of(check)
    if latest == "passed" and check.allowed_count:  # "passes · failed at the start" would read as mended
        return t("check.nothing_new", count=check.allowed_count)
    parts = []
    if latest:
        parts.append(t(f"check.{latest}"))
    if baseline:
        parts.append(t(f"check.at_start_{baseline}"))
    return " · ".join(parts) or t("check.not_run")


def failing_lines(tests: Sequence[FailedTest], count: int, limit: int) -> list[str]:
    lines = []
    for test in tests[:limit]:
        lines.append(f"{test.test}: {one_line(test.reason, 100)}" if test.reason else test.test)
    return lines + and_more(count - len(lines))


def and_more(count: int) -> list[str]:
    """The last line of a list that was cut, if it was."""
    if count <= 0:
        return []
    return [t("proof.more", count=f"{count:,}")]
