"""Finds out which of the developer's candidates are witnesses: those whose assertions notice a break, twice."""

import itertools
import re
from collections.abc import Iterator, Sequence

from nexforge.proof.breaking.breaks import Break
from nexforge.proof.change.candidates import CheckTrials
from nexforge.proof.change.last_resorts import MOST_LAST_RESORTS, last_resorts
from nexforge.proof.lines.side import Side
from nexforge.proof.lines.trials import Fate, Trial, Trials
from nexforge.proof.test_results.report import ReportedTest

MOST_COLD_BREAKS = 60  # that are tried for the next witness where there is no map

# Errors that say only that the code has another shape, which a test with no assertion meets too.
_OTHER_SHAPE = re.compile(
    r"""NameError|ImportError|ModuleNotFoundError|ReferenceError|NoSuchMethod
      | (?<!'NoneType'\ object)\ has\ no\ attribute
      | keyword\ argument|positional\ argument|is\ not\ a\ (?:function|constructor)""",
    re.VERBOSE,
)


class WitnessSearch:
    """One search, over all checks. The second run of a break is always a cold one."""

    def __init__(self, checks: Sequence[CheckTrials], side: Side, groups: Sequence[frozenset[str]]) -> None:
        """It seeks any one witness, and one in each of the `groups` of tests."""
        self._checks, self._side, self._groups = checks, side, groups
        self.witnesses: dict[str, None] = {}
        self.has_tried_any = False  # a break has given a wrong result, and not only an error
        self.has_ended = False

    async def run(self) -> None:
        searched = [check for check in self._checks if check.found.written and check.suite in self._side.trials]
        for check in searched:
            await self._confirm_what_was_seen(check, self._side.trials[check.suite])
        for check in searched:
            trials = self._side.trials[check.suite]
            for each in self._breaks_to_try(trials):
                if not (wanted := self._wanted_of(check)):
                    break
                trial = await trials.attempt_with([each], wanted)
                await self._confirm(check, trials, [each], self._noticing(check, trial))
            await self._try_last_resorts(check, trials)
        self.has_ended = True

    async def _try_last_resorts(self, check: CheckTrials, trials: Trials) -> None:
        resorts = last_resorts(self._side, trials, self._wanted_for_groups(check), check.change.tests)
        for each, tests in itertools.islice(resorts, MOST_LAST_RESORTS):
            still_wanted = self._wanted_for_groups(check)
            tests = [test for test in tests if test in still_wanted]
            for _ in range(2):  # a flaky test would fail once by chance
                if tests:
                    trial = await trials.attempt_with([each], tests, is_cold=True)
                    failing = {test.id for test in trial.failing if test.ran}
                    tests = [test for test in tests if test.id in failing]
            self.witnesses |= dict.fromkeys(test.id for test in tests)

    def _wanted_of(self, check: CheckTrials) -> list[ReportedTest]:
        """The candidates that are still worth trying."""
        return self._wanted_for_groups(check) if self._known_witnesses else check.found.written

    @property
    def _known_witnesses(self) -> set[str]:
        return {*self.witnesses, *(test.id for check in self._checks for test in check.found.approved)}

    def _wanted_for_groups(self, check: CheckTrials) -> list[ReportedTest]:
        known = self._known_witnesses
        wanted = {test_id for group in self._groups if group.isdisjoint(known) for test_id in group}
        return [test for test in check.found.written if test.id in wanted]

    async def _confirm_what_was_seen(self, check: CheckTrials, trials: Trials) -> None:
        """Breaks that do not get in each other's way are confirmed in one run."""
        chosen = self._breaks_apart(check, trials)
        noticing = [test for tests in chosen.values() for test in tests]
        if chosen and trials.survey.map:  # each of those runs stopped at its first failure
            noticing += self._noticing(check, await trials.attempt_with(list(chosen), check.found.written))
        await self._confirm(check, trials, list(chosen), list(dict.fromkeys(noticing)))

    def _breaks_apart(self, check: CheckTrials, trials: Trials) -> dict[Break, list[ReportedTest]]:
        """Each with the candidates that noticed it. None of those reaches another of the breaks."""
        chosen: dict[Break, list[ReportedTest]] = {}
        all_noticing: set[str] = set()
        all_reaching: set[str] = set()
        for seen in sorted(self._side.judge.noticed, key=lambda seen: (seen.break_.file.name, seen.break_.start)):
            each, last = seen.break_, next(reversed(chosen), None)
            tests = self._noticing(check, Trial(Fate.NOTICED, seen.failing))
            noticing = {test.id for test in tests}
            reaching = noticing | {test.id for test in trials.tests_reaching(each)}
            overlaps = last and last.file is each.file and each.start < last.end
            if noticing and not (overlaps or noticing & all_reaching or reaching & all_noticing):
                chosen[each] = tests
                all_noticing |= noticing
                all_reaching |= reaching
        return chosen

    async def _confirm(
        self, check: CheckTrials, trials: Trials, breaks: Sequence[Break], noticing: list[ReportedTest]
    ) -> None:
        """A flaky test would notice some break by chance."""
        if not noticing:
            return
        wanted = {test.id for test in noticing}
        again = self._noticing(check, await trials.attempt_with(breaks, noticing, is_cold=True))
        self.witnesses |= dict.fromkeys(test.id for test in again if test.id in wanted)
        if len(breaks) == 1:
            unsteady = [test for test in noticing if test not in again]
            check.found.unsteady += [test.id for test in unsteady]
            check.found.written = [test for test in check.found.written if test not in unsteady]

    def _breaks_to_try(self, trials: Trials) -> Iterator[Break]:
        """Those that were noticed in some way, then each line's first, then old code put back, and then the rest."""
        lines = self._side.all_lines
        seen = [each.break_ for each in self._side.judge.noticed if each.failing]
        hanging = {each.break_ for each in self._side.judge.noticed if not each.failing}
        firsts = [each for line in lines for each in line.breaks[:1]]
        others = [each for line in lines for each in line.breaks[1:]]
        cold, found = 0, len(self.witnesses)
        in_order = dict.fromkeys([*seen, *firsts, *self._side.put_backs, *others])
        for each in sorted(in_order, key=hanging.__contains__):
            if len(self.witnesses) > found:
                cold, found = 0, len(self.witnesses)
            is_mapped = trials.survey.reach_of(each) is not None
            cold += not is_mapped
            if is_mapped or cold <= MOST_COLD_BREAKS:
                yield each

    def _noticing(self, check: CheckTrials, trial: Trial) -> list[ReportedTest]:
        """The candidates, each as it fails on the starting code."""
        failing = {test.id: test for test in trial.failing}
        noticing = [test for test in check.found.written if test.id in failing and _notices(failing[test.id], test)]
        self.has_tried_any |= trial.fate is Fate.MISSED or any(_notices(test, None) for test in trial.failing)
        return noticing


def _notices(outcome: ReportedTest | None, at_start: ReportedTest | None) -> bool:
    """By an assertion. An error counts only where it is the very one that the change has cured."""
    if not outcome or outcome.outcome != "failed":
        return False
    if not outcome.crashed:
        return True
    if not (at_start and at_start.ran and _kind_of(at_start) == _kind_of(outcome)):
        return False
    return at_start.crashed_in_code or not _OTHER_SHAPE.search(outcome.reason)


def _kind_of(failure: ReportedTest) -> str:
    return re.sub(r"0x\w+|\d+", "", failure.reason)
