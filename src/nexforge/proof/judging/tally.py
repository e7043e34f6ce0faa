"""Reads a runner's summary for how many tests it ran. That is all there is of a runner that has no report.

A goal whose baseline was taken by a release without reports is held to this count too.
"""

from nexforge.base.text import ESCAPE_CODE
from nexforge.proof.check_result import CheckResult, Tally
from nexforge.proof.scope import CheckScope
from nexforge.proof.test_runners import ECOSYSTEMS, any_pattern
from nexforge.proof.test_runners.interface import names_in

MAX_NAMES = 200

_NO_TESTS = any_pattern(lambda patterns: patterns.no_tests)
_NO_SETUP = any_pattern(lambda patterns: patterns.no_setup)


def tally_of(output: str, scope: CheckScope) -> Tally | None:
    """None when no runner that is known here has printed a summary."""
    output = ESCAPE_CODE.sub("", output)
    parts = [tally for ecosystem in ECOSYSTEMS for tally in ecosystem.tallies(output, scope)]
    if not parts:
        no_setup = bool(_NO_SETUP.search(output))
        return Tally(no_setup=no_setup) if no_setup or _NO_TESTS.search(output) else None
    failing = dict.fromkeys(name for ecosystem in ECOSYSTEMS for name in ecosystem.failing_tests(output))
    return Tally(
        ran=sum(part.ran for part in parts),
        surely_ran=sum(part.surely_ran for part in parts),
        failed=sum(part.failed for part in parts),
        skipped=sum(part.skipped for part in parts),
        wanting=sum(part.wanting for part in parts),
        failing=tuple(failing)[:MAX_NAMES],
    )


def shortfall(
    before: CheckResult | None, now: Tally | None, output: str, tests_may_differ: bool, is_by_id: bool = False
) -> str:
    """How a run with no failure to show falls short of the baseline; empty if it does not."""
    old = before.tally if before and before.tally else Tally()
    if now is None:
        return "no summary" if old.ran or old.failed else ""
    if now.failed - now.wanting > (old.failed if before and before.passed else 0):
        return f"{now.failed} failed"
    if now.ran < (min(old.surely_ran, 1) if tests_may_differ else old.surely_ran):
        return f"{now.ran} ran, {old.surely_ran} at the start"
    if old.failed and now.skipped and not now.ran:
        return f"0 ran, {now.skipped} skipped"
    if is_by_id or tests_may_differ or not old.failing:
        return ""
    passing = _passing_tests(ESCAPE_CODE.sub("", output))
    unseen = [name for name in old.failing if name not in passing]
    return f"not run: {', '.join(unseen[:5])}" if unseen else ""


def _passing_tests(output: str) -> set[str]:
    return {name for ecosystem in ECOSYSTEMS for name in names_in(output, ecosystem.patterns.passing_test)}
