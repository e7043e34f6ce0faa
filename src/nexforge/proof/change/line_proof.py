"""The order in which a change is tried: its candidates, its new lines with its witnesses, and its removed lines."""

from collections.abc import Sequence
from functools import partial

from nexforge.proof.breaking.file_kinds import is_prose_or_settings
from nexforge.proof.change.candidates import CheckTrials
from nexforge.proof.change.groundwork import Groundwork
from nexforge.proof.change.starting_code import Change
from nexforge.proof.change.witnesses import WitnessSearch
from nexforge.proof.line_verdicts import LineVerdict, holds, untested_and_undecided
from nexforge.proof.lines.code import Code
from nexforge.proof.lines.schedule import TimeLimit
from nexforge.proof.lines.side import Side
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.protection.forms import text_of


class LineProof:
    """Call `find_candidates`, `judge` and `aclose`, in this order."""

    def __init__(self, groundwork: Groundwork, checks: Sequence[CheckTrials], groups: Sequence[frozenset[str]]) -> None:
        """A witness is sought in each of the `groups` of tests."""
        self._groundwork, self._checks = groundwork, checks
        self._may_run_code = [check for check in checks if check.suite in groundwork.running_code]
        self._change, self._added = groundwork.change, groundwork.added
        self._removed = Side(_starting_code(self._change, self._added.code.files), is_removed=True)
        suite_seconds = sum(check.suite.plain.seconds for check in checks)
        self._limit = TimeLimit(groundwork.checker.terms.proof_time, suite_seconds)
        self._has_judged_both_sides = False
        self.search = WitnessSearch(checks, self._added, groups)

    async def aclose(self) -> None:
        await self._added.close()
        await self._removed.close()

    @property
    def witnesses(self) -> list[str]:
        approved = [test.id for check in self._checks for test in check.found.approved]
        return list(dict.fromkeys([*approved, *self.search.witnesses]))

    @property
    def verdicts(self) -> list[LineVerdict]:
        return [*self._added.verdicts, *self._removed.verdicts]

    @property
    def left_out(self) -> list[str]:
        return list(dict.fromkeys([*self._added.left_out, *self._removed.left_out]))

    @property
    def has_no_code(self) -> bool:
        """Something has changed, but only prose, comments, settings or dependencies."""
        change = self._change
        has_code = self._added.has_code or self._unread_code or not all(map(is_prose_or_settings, change.deleted))
        return self._added.is_read and not has_code and bool(change.with_new_tests or change.settings)

    @property
    def _unread_code(self) -> list[str]:
        """Changed files that are no text, such as a built library."""
        known = {*(file.name for file in self._added.code.files), *self._change.deleted, *self._change.ignored}
        return [name for name in self._change.with_new_tests if name not in known and not is_prose_or_settings(name)]

    @property
    def is_held(self) -> bool:
        return self._has_judged_both_sides and not (self.left_out or self._unread_code) and holds(self.verdicts)

    @property
    def has_cut_the_search_short(self) -> bool:
        return self._limit.was_reached and not self.search.has_ended

    @property
    def is_unsure_for_lack_of_time(self) -> bool:
        """It is sure if the lines that were left could not have changed the verdict."""
        if not self._limit.was_reached:
            return False
        untested, undecided = untested_and_undecided(self.verdicts)
        if self.witnesses:
            return not untested and (bool(undecided) or not self._added.is_read)
        if any(check.found.written for check in self._checks):
            return not self.search.has_ended
        has_a_gap = untested or any(each.run is False for each in self.verdicts)
        return self._may_be_a_refactoring and not (has_a_gap or self.has_no_code)

    async def find_candidates(self) -> None:
        """This is not cut short, since whether a changed test may stand depends on it."""
        for check in self._checks:
            await check.find_failing_at_start()
        await self._limit.within(self._groundwork.finish)
        await self._groundwork.stop()
        for check in self._checks:
            survey = self._added.surveys.get(check.suite)
            await check.keep_those_that_pass_again(survey.steady if survey else {})

    async def judge(self) -> None:
        if not self._may_run_code:
            self._added.judge_nothing()
            return
        await self._limit.within(partial(self._judge_side, self._added))
        await self._added.close()
        if self._may_be_a_refactoring and not self.has_no_code and self._added.trials:
            await self._limit.within(self._judge_removed_lines)

    @property
    def _may_be_a_refactoring(self) -> bool:
        """No test tells the two sides apart."""
        found = [check.found for check in self._checks]
        return not any(each.approved or each.failing_at_start or each.unsteady for each in found)

    async def _judge_removed_lines(self) -> None:
        await self._removed.read()
        if self._removed.all_lines:
            await self._removed.begin_surveys(self._groundwork.running_code, await self._groundwork.has_own_views())
            await self._removed.finish_surveys()
            await self._judge_side(self._removed)
        self._has_judged_both_sides = True

    async def _judge_side(self, side: Side) -> None:
        running = [check for check in self._may_run_code if _may_run_the_code(check, side)]
        side.prepare({check.suite: check.likeliest for check in running})
        await side.judge_lines(self._limit, self.search.run if side is self._added else None)
        is_shown_to_run = any(check.runs_tests for check in running) or any(each.run for each in side.verdicts)
        if not is_shown_to_run:
            side.judge_nothing()


def _may_run_the_code(check: CheckTrials, side: Side) -> bool:
    """A check that runs no test runner may still be a script that calls the code."""
    if check.runs_tests or check.found.written:
        return True
    line_map = side.surveys[check.suite].map
    return not line_map.is_empty if line_map else check.suite.scope.mentions_tests


def _starting_code(change: Change, sources: Sequence[EditedFile]) -> Code:
    """The change seen backwards, so that the lines which it removes are the changed ones."""
    edited = [EditedFile(file.name, file.after, file.before) for file in sources if file.before]
    deleted = [EditedFile(name, "", text_of(change.original[name]) or "") for name in change.deleted]
    return Code([*edited, *deleted], change.with_new_tests, change.modes)
