"""Runs the tests on each break, within a time limit, for the witnesses and for the lines that no test notices."""

import enum
import re
import time
from collections.abc import Sequence

from nexforge.events import UnnoticedLine
from nexforge.proof.change.breaks import Break
from nexforge.proof.change.candidates import CheckTrials
from nexforge.proof.test_results.report import ReportedTest

SECONDS_FOR_UNNOTICED = 10  # for each of the two stages, when no witness is still being sought
FEWEST_BREAKS, MOST_BREAKS = 3, 60  # that are tried for a witness, however slow or quick the tests are

# Errors that say only that the code has another shape, which a test with no assertion meets too.
_OTHER_SHAPE = re.compile(
    r"""NameError|ImportError|ModuleNotFoundError|ReferenceError|NoSuchMethod
      | (?<!'NoneType'\ object)\ has\ no\ attribute
      | keyword\ argument|positional\ argument|is\ not\ a\ (?:function|constructor)""",
    re.VERBOSE,
)


class _Fate(enum.IntEnum):
    """What became of a break. Over several checks the highest stands."""

    MISSED_BY_ALL = 0
    MISSED_BY_CANDIDATES = 1
    DROPPED = 2  # it did not build, raised or hung, and so gave no wrong result
    NOTICED = 3


class BreakTrials:
    """One search through the breaks of a change. First the candidates run, and then all tests on what those missed."""

    def __init__(self, checks: Sequence[CheckTrials], breaks: Sequence[Break], deadline: float) -> None:
        self._checks, self._breaks, self._deadline = checks, breaks, deadline
        self._fates: dict[Break, _Fate] = {}
        self._noticed: set[tuple[str, int]] = set()
        self._last_took = max((check.found.seconds or check.passed.plain.seconds for check in checks), default=0)
        self.witnesses: dict[str, None] = {}
        self.is_out_of_time = False

    async def run(self) -> None:
        enough = time.monotonic() + SECONDS_FOR_UNNOTICED
        for each in self._breaks:
            if self._seeks_a_witness:
                self.is_out_of_time = len(self._fates) >= FEWEST_BREAKS and not self._has_time(self._deadline)
                if self.is_out_of_time or len(self._fates) >= MOST_BREAKS:
                    break
            elif not self._has_time(enough):
                break
            elif not each.description or _place(each) in self._noticed:
                continue
            await self._try(each, with_all_tests=False)
        enough = time.monotonic() + SECONDS_FOR_UNNOTICED
        self._last_took = sum(check.passed.plain.seconds for check in self._checks)
        for each in self._first_of_each_line(_Fate.MISSED_BY_CANDIDATES):
            if self._has_time(enough):
                await self._try(each, with_all_tests=True)

    @property
    def has_tried_any(self) -> bool:
        return any(fate is not _Fate.DROPPED for fate in self._fates.values())

    @property
    def unnoticed(self) -> list[UnnoticedLine]:
        missed = sorted(self._first_of_each_line(_Fate.MISSED_BY_ALL), key=_place)
        return [UnnoticedLine(each.file.name, each.line, each.description) for each in missed]

    @property
    def untried_lines(self) -> int:
        settled = {_place(each) for each, fate in self._fates.items() if fate is not _Fate.MISSED_BY_CANDIDATES}
        return len({_place(each) for each in self._breaks if each.description} - settled)

    @property
    def _seeks_a_witness(self) -> bool:
        has_one = self.witnesses or any(check.found.approved for check in self._checks)
        return not has_one and any(check.found.written for check in self._checks)

    def _has_time(self, until: float) -> bool:
        """A run may begin up to `until`, if it will have ended by the deadline."""
        return time.monotonic() < min(until, self._deadline - self._last_took)

    def _first_of_each_line(self, fate: _Fate) -> list[Break]:
        first_of_line: dict[tuple[str, int], Break] = {}
        for candidate, its_fate in self._fates.items():
            if its_fate is fate and candidate.description and _place(candidate) not in self._noticed:
                first_of_line.setdefault(_place(candidate), candidate)
        return list(first_of_line.values())

    async def _try(self, each: Break, with_all_tests: bool) -> None:
        began = time.monotonic()
        has_candidates = any(check.found.approved or check.found.written for check in self._checks)
        fates = [await self._fate_in(check, each, with_all_tests or not has_candidates) for check in self._checks]
        self._fates[each], self._last_took = max(fates), time.monotonic() - began
        if max(fates) is _Fate.NOTICED and each.description:
            self._noticed.add(_place(each))

    async def _fate_in(self, check: CheckTrials, each: Break, with_all_tests: bool) -> _Fate:
        chosen = [] if with_all_tests else check.found.approved + check.found.written
        if not (chosen or with_all_tests):
            return _Fate.MISSED_BY_CANDIDATES
        outcomes, has_ended = await self._outcomes(check, each, chosen)
        noticing = [test for test in check.found.written if _notices(outcomes.get(test.id), test)]
        await self._confirm(check, each, [test for test in noticing if test.id not in self.witnesses])
        if noticing or any(_notices(outcome, None) for outcome in outcomes.values()):
            return _Fate.NOTICED
        if not has_ended or not outcomes or any(outcome.fails for outcome in outcomes.values()):
            return _Fate.DROPPED
        if with_all_tests or len(outcomes) == len(check.passing):
            return _Fate.MISSED_BY_ALL
        return _Fate.MISSED_BY_CANDIDATES

    async def _confirm(self, check: CheckTrials, each: Break, noticing: list[ReportedTest]) -> None:
        """A flaky test would notice some break by chance, so it must do so twice, if there is time."""
        if noticing and self._has_time(self._deadline):
            again, _ = await self._outcomes(check, each, noticing)
            unsteady = [test for test in noticing if not _notices(again.get(test.id), test)]
            check.found.unsteady += [test.id for test in unsteady]
            check.found.written = [test for test in check.found.written if test not in unsteady]
            noticing = [test for test in noticing if test not in unsteady]
        self.witnesses |= dict.fromkeys(test.id for test in noticing)

    async def _outcomes(
        self, check: CheckTrials, each: Break, chosen: list[ReportedTest]
    ) -> tuple[dict[str, ReportedTest], bool]:
        """Of the tests that pass on the true code. Also whether the run ended in time."""
        usual = check.found.seconds if chosen else max(check.found.seconds, check.passed.plain.seconds)
        overlay = {each.file.name: check.change.content(each.file.name, each.text)}
        run = await check.run(overlay, chosen, 5 + 3 * usual, is_sealed=True)
        outcomes = {}
        for test in check.passing.values():
            if outcome := check.outcome_in(run, test):
                outcomes[test.id] = outcome
        return outcomes, run.exit_code is not None


def _notices(outcome: ReportedTest | None, at_start: ReportedTest | None) -> bool:
    """By an assertion. An error counts only where it is the very one that the change has cured."""
    if not outcome or outcome.outcome != "failed":
        return False
    is_cured = at_start and at_start.ran and _kind_of(at_start) == _kind_of(outcome)
    return not outcome.crashed or bool(is_cured and not _OTHER_SHAPE.search(outcome.reason))


def _kind_of(failure: ReportedTest) -> str:
    return re.sub(r"0x\w+|\d+", "", failure.reason)


def _place(each: Break) -> tuple[str, int]:
    return each.file.name, each.line
