"""For the director's review: each requirement's new evidence with the source of its tests, or what is wrong with it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from nexforge.base.prompts import prompt
from nexforge.base.syntax_trees import language_of
from nexforge.base.text import clip, listed
from nexforge.goal.evidence.checker import GoalChecker
from nexforge.goal.machine.facts import Exhibit
from nexforge.proof.descriptions import describe_shortfall
from nexforge.proof.judging.check_round import CheckRound
from nexforge.proof.protection.edited_tests import EditedFile, is_a_file
from nexforge.proof.requirements.judging import Shown
from nexforge.proof.requirements.naming import function_of
from nexforge.proof.terms import Judged
from nexforge.proof.test_results.report import ReportedTest

MAX_SOURCE_CHARACTERS = 6000  # of one requirement's tests
MAX_SEARCHED_FILES = 2000  # for a test whose runner does not tell its file
MAX_SPARE_TESTS = 40


@dataclass
class ForReview:
    """What a review is told of the requirements' evidence."""

    exhibits: list[Exhibit] = field(default_factory=list)
    quoted_files: set[str] = field(default_factory=set)  # that hold those tests
    spare_tests: str = ""


def for_review(checker: GoalChecker, checked: CheckRound) -> ForReview:
    """While a check fails no review can decide, and the tests' source would be sent for nothing. Blocking."""
    if checker.terms.claims and all(result.passed for result in checked.results):
        return _Exhibits(checker, checked).for_review()
    return ForReview()


class _Exhibits:
    """Of a round in which every check passes. Nothing is run, so a new test is taken for a witness."""

    def __init__(self, checker: GoalChecker, checked: CheckRound) -> None:
        from nexforge.proof.change.claims import claims_in  # a goal starts without it

        self._checker, self._snapshot = checker, checked.snapshot
        self._claims = claims_in(checker, checked)
        self._tests, self._changed = self._claims.names.tests, self._claims.names.files
        starts = [passed.attempts.old.start for passed in checked.passes.values()]
        self._passing = {test.id for test in self._tests.values() if test.outcome == "passed"} | set(checked.passes)
        self._new = {each for each in self._passing if not any(start.passes(each) for start in starts)}
        readings = self._claims.readings.values()
        self._named = {test for reading in readings for each in reading.found for test in each.tests}
        self._edited = set(filter(self._may_be_edited, self._named & self._passing - self._new))

    def for_review(self) -> ForReview:
        """What is wrong is told each time, and what is right only until the director has seen it."""
        shown = Shown(self._new | self._edited, self._passing, lambda test_id: "passes_before")
        mask, review = self._checker.project.keys.mask, ForReview(spare_tests=self._spare_tests())
        for judged in self._claims.judged(shown):
            if judged.status == "claimed" or judged.shortfall == "unnamed":
                continue
            sources = self._sources(judged)
            source = clip("\n\n".join(sources), MAX_SOURCE_CHARACTERS)
            exhibit = Exhibit(judged.number, mask(self._finding(judged)), mask(source))
            if judged.status == "open" or self._checker.state.seen_exhibits.get(judged.number) != exhibit:
                review.exhibits.append(exhibit)
                review.quoted_files.update(sources.values())
        return review

    def _spare_tests(self) -> str:
        """So that the director can name what the developer forgot to."""
        if all(claim.evidence or claim.no_test for claim in self._checker.terms.claims):
            return ""
        unnamed = self._new - self._named
        spare = dict.fromkeys(function_of(each) for each in self._tests if each in unnamed)
        return prompt("requirements/spare", tests=listed(list(spare), MAX_SPARE_TESTS)) if spare else ""

    def _finding(self, judged: Judged) -> str:
        if judged.status == "open":
            return f"Not accepted: {describe_shortfall(judged)}"
        finding = f"Evidence: {', '.join(dict.fromkeys(map(function_of, judged.evidence)))}"
        reading = self._claims.readings.get(judged.number)
        if reading and reading.unknown:
            finding += f"\nAlso named, but no check ran such a test: {listed(reading.unknown, 5)}"
        return finding

    def _sources(self, judged: Judged) -> dict[str, str]:
        """Each test's text, with the name of its file."""
        sources = {}
        for test in (self._tests[each] for each in judged.evidence if each in self._tests):
            function = function_of(test.id)
            name = function.replace("::", ".").rpartition(".")[2].partition("(")[0]
            for file in self._files_for(test):
                may_hold_it = is_a_file(test.unit) or name in file.after
                if may_hold_it and (definition := file.forms_of(function)[1]):
                    sources[definition.text] = file.name
                    break
        return sources

    def _files_for(self, test: ReportedTest) -> Iterator[EditedFile]:
        """Those that may hold it, the likeliest first."""
        snapshots, names = self._checker.snapshots, [test.unit]
        if not is_a_file(test.unit):
            yield from self._changed.values()
            others = (name for name in snapshots.names(self._snapshot) if "test" in name.lower() and language_of(name))
            names = list(itertools.islice(others, MAX_SEARCHED_FILES))
        for name in names:
            data = snapshots.content(snapshots.version(name, self._snapshot))
            yield EditedFile(name, "", (data or b"").decode(errors="replace"))

    def _may_be_edited(self, test_id: str) -> bool:
        return any(file.holds(self._tests[test_id]) for file in self._changed.values())
