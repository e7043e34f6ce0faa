"""Which tests reach which site of a break, as the switches have noted it."""

import contextlib
import functools
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from nexforge.proof.test_results.report import ReportedTest

_NOTE = msgspec.json.Decoder(tuple[str, bool, list[int], float])


@dataclass
class Reach:
    """The tests that reach one site."""

    tests: list[ReportedTest] = field(default_factory=list)
    is_reached: bool = False  # also if only outside any test, as at import
    is_sure: bool = False  # no other test can depend on what happens there
    has_strangers: bool = False  # a test with an id that the plain run did not have


class LineMap:
    """The notes name an *owner*: a test, a file of tests, a package, or nothing."""

    def __init__(self, notes: Path, tests: Iterable[ReportedTest], root: Path) -> None:
        """`tests` are all that the check has, and `root` is the project as commands see it. Blocking."""
        self._tests_by_owner: dict[str, list[ReportedTest]] = {}
        for test in tests:
            for owner in {test.id, test.unit, str(root / test.unit), (root / test.unit).as_posix()} - {"", str(root)}:
                self._tests_by_owner.setdefault(owner, []).append(test)
        self._owners: dict[str, int] = {}
        self._owners_by_site: defaultdict[int, array[int]] = defaultdict(lambda: array("I"))
        self._sure: set[int] = set()
        self._reaching: set[str] = set()
        self.seconds: dict[str, float] = {}  # that each test takes, where that is noted
        with notes.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError):  # a process was ended as it wrote
                    self._add(*_NOTE.decode(line))
        self._names = list(self._owners)
        self.reach_of = functools.lru_cache(maxsize=100)(self._reach_of)

    @property
    def is_empty(self) -> bool:
        return not self._owners_by_site

    def reaches_any(self, test: ReportedTest) -> bool:
        return test.id in self._reaching

    def _reach_of(self, site: int) -> Reach:
        owners = [self._names[at] for at in dict.fromkeys(self._owners_by_site.get(site, ()))]
        strangers = [owner for owner in owners if owner not in self._tests_by_owner]
        known = (test for owner in owners for test in self._tests_by_owner.get(owner, ()))
        tests = [test for test in known if test.outcome == "passed"]
        return Reach(
            tests=tests,
            is_reached=bool(tests or strangers),
            is_sure=site in self._sure and not strangers,
            has_strangers=any(strangers),
        )

    def _add(self, owner: str, is_sure: bool, sites: list[int], seconds: float) -> None:
        place = self._owners.setdefault(owner, len(self._owners))
        for site in sites:
            self._owners_by_site[site].append(place)
        if sites:
            self._reaching.add(owner)
        if is_sure:
            self._sure.update(sites)
        if seconds:
            self.seconds[owner] = seconds
