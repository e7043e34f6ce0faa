"""Says of each requirement what its evidence shows, or else why it shows nothing."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from nexforge.proof.requirements.matching import Piece, matched, pieces_apart
from nexforge.proof.requirements.naming import Names, function_of, words_of
from nexforge.proof.terms import Claim, Judged, Shortfall

MAX_EVIDENCE = 20  # tests or files that are listed for one requirement


@dataclass(frozen=True)
class Shown:
    """What the runs have shown of the tests."""

    witnesses: Container[str]
    kept: Container[str]  # they pass before and after
    why_no_witness: Callable[[str], Shortfall]  # of a test that passes


class Claims:
    """The claims of all requirements, read against one run of the checks."""

    def __init__(self, claims: Sequence[Claim], names: Names) -> None:
        self._claims, self.names = claims, names
        by_tests = [claim for claim in claims if claim.kind != "docs"]
        self.readings = {claim.number: names.tests_in(claim.evidence) for claim in by_tests}
        self._new = [claim for claim in by_tests if claim.kind == "new"]
        self._pieces = pieces_apart({claim.number: self.readings[claim.number].found for claim in self._new})
        self._times_named = Counter(piece for pieces in self._pieces.values() for piece in pieces)

    @property
    def wanting_a_witness(self) -> list[frozenset[str]]:
        """Groups of tests. With a witness in each, every requirement that can have one of its own has one."""
        groups = [piece for piece, count in self._times_named.items() if count > 1]
        for pieces in self._pieces.values():
            groups.append(frozenset(test for piece in pieces if self._times_named[piece] == 1 for test in piece))
        return list(filter(None, groups))

    @property
    def said_to_be_kept(self) -> list[frozenset[str]]:
        """For each requirement that must stay, its tests."""
        return [self._tests_of(claim) for claim in self._claims if claim.kind == "keep"]

    def judged(self, shown: Shown) -> tuple[Judged, ...]:
        witnessed = {}
        for claim in sorted(self._new, key=self._words_in_common, reverse=True):
            pieces = self._pieces[claim.number]
            witnessed[claim.number] = [piece for piece in pieces if any(test in shown.witnesses for test in piece)]
        own_piece = matched(witnessed)
        verdicts = []
        for claim in self._claims:
            if claim.no_test:
                verdicts.append(Judged(claim.number, "claimed"))
            elif claim.kind == "docs":
                verdicts.append(self._of_documents(claim))
            elif claim.kind == "keep":
                verdicts.append(self._of_old_behaviour(claim, shown))
            else:
                verdicts.append(self._of_new_behaviour(claim, shown, own_piece))
        return tuple(verdicts)

    def _words_in_common(self, claim: Claim) -> int:
        """Where two requirements name one test, it goes to the one that it is named after."""
        last_parts = (each.name.rpartition("::")[2] for each in self.readings[claim.number].found)
        return len(set(words_of(claim.text)).intersection(words_of(" ".join(last_parts))))

    def _tests_of(self, claim: Claim) -> frozenset[str]:
        return frozenset().union(*(each.tests for each in self.readings[claim.number].found))

    def _rivals_of(self, claim: Claim) -> Iterator[str]:
        """The numbers of the others that name one of its tests."""
        own = self._tests_of(claim)
        for other in self._new:
            if other is not claim and any(not own.isdisjoint(each.tests) for each in self.readings[other.number].found):
                yield str(other.number)

    def _of_documents(self, claim: Claim) -> Judged:
        files, unknown = self.names.files_in(claim.evidence)
        if files:
            return Judged(claim.number, "written", tuple(files[:MAX_EVIDENCE]))
        if not claim.evidence:
            return Judged(claim.number, "open", shortfall="unnamed")
        name = unknown[0] if unknown else claim.evidence
        return _open(claim, "unchanged", [name], self.names.nearest_files(name))

    def _of_old_behaviour(self, claim: Claim, shown: Shown) -> Judged:
        found = self.readings[claim.number].found
        evidence = []
        for each in found:
            if each.name in each.tests and each.name in shown.kept:
                evidence.append(each.name)
            else:
                evidence += sorted(test for test in each.tests if test in shown.kept)
        if evidence:
            return Judged(claim.number, "kept", tuple(dict.fromkeys(evidence))[:MAX_EVIDENCE])
        if not found:
            return self._naming_nothing(claim)
        passes_now = any(map(self._passes, self._tests_of(claim)))
        return _open(claim, "fails_before" if passes_now else "not_passing", [each.name for each in found])

    def _of_new_behaviour(self, claim: Claim, shown: Shown, own_piece: dict[int, Piece]) -> Judged:
        found, pieces = self.readings[claim.number].found, self._pieces[claim.number]
        if claim.number in own_piece:
            own = [piece for piece in pieces if self._times_named[piece] == 1 or piece == own_piece[claim.number]]
            witnesses = (test for piece in own for test in sorted(piece) if test in shown.witnesses)
            return Judged(claim.number, "proved", _each_function_first(witnesses)[:MAX_EVIDENCE])
        if not found:
            return self._naming_nothing(claim)
        names = [each.name for each in found]
        unshared = [piece for piece in pieces if piece not in own_piece.values()]
        if not unshared:
            return _open(claim, "shared" if pieces else "too_wide", names, list(self._rivals_of(claim)))
        passing = [test for piece in unshared for test in piece if self._passes(test)]
        reasons = {shown.why_no_witness(test) for test in passing}
        most_telling_first: tuple[Shortfall, ...] = ("out_of_time", "unnoticing", "unsteady", "passes_before")
        reason = next((each for each in most_telling_first if each in reasons), None)
        return _open(claim, reason or "not_passing", names)

    def _naming_nothing(self, claim: Claim) -> Judged:
        if not claim.evidence:
            return Judged(claim.number, "open", shortfall="unnamed")
        unknown = self.readings[claim.number].unknown or [claim.evidence]
        if self.names.has_no_ids:
            return _open(claim, "no_ids", unknown)
        if unknown[0] in self.names.files:
            return _open(claim, "only_a_file", unknown)
        return _open(claim, "unknown", unknown, self.names.nearest_tests(unknown[0]))

    def _passes(self, test_id: str) -> bool:
        """Every check passes by now."""
        return test_id not in self.names.tests or self.names.tests[test_id].outcome == "passed"


def _open(claim: Claim, shortfall: Shortfall, names: Sequence[str], others: Sequence[str] = ()) -> Judged:
    return Judged(claim.number, "open", (), shortfall, tuple(names[:MAX_EVIDENCE]), tuple(others[:MAX_EVIDENCE]))


def _each_function_first(test_ids: Iterable[str]) -> tuple[str, ...]:
    """So that the many cases of one test do not crowd the other tests out."""
    all_ids = list(test_ids)
    first_cases: dict[str, str] = {}
    for test_id in all_ids:
        first_cases.setdefault(function_of(test_id), test_id)
    return tuple(dict.fromkeys([*first_cases.values(), *all_ids]))
