"""What the test runners of one run are asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from nexforge.proof.test_results.report import ReportedTest

REPORTERS = Path(__file__).with_name("reporters")
FOLDER_VARIABLE, SWITCHES_VARIABLE = "NEXFORGE_TESTS", "NEXFORGE_SWITCHES"
MAX_CHOICE_CHARACTERS = 6000  # of a filter on a command line, which Windows keeps short


# What a runner does with code that has switches: note which test reaches which, or wait for requests, before or after
# it has loaded the tests, or answer one such request.
Task = Literal["", "map", "serve_early", "serve", "trial"]


@dataclass(frozen=True)
class Orders:
    """The orders for one run. A runner that cannot choose among its tests runs them all."""

    folder: Path  # for the reports
    root: Path  # the project, as commands see it
    chosen: tuple[ReportedTest, ...] = ()  # none is all
    allowed: frozenset[str] = frozenset()  # tests that may fail
    only_tests: bool = False  # only their results matter, so linters are skipped and none is taken from a cache
    may_stop_early: bool = False  # at the first failure, if the check says so. Else every test's result is needed
    allows_all: bool = False  # at a baseline, where it is not yet known which tests may fail
    files: Path | None = None  # the project, as this program sees it, if that differs
    stops_at_failure: bool = False  # whatever the check says, if the runner can
    task: Task = ""
    is_hasty: bool = False  # a trial may share its process with earlier ones
    seconds: float = 0  # that a trial may take
    busy_seconds: float = 0  # and for which one of its tests may use a processor. 0 is no limit

    @property
    def goes_on(self) -> bool:
        """Whether a runner whose tests fail is to exit 0, so that the rest of the check runs."""
        return bool(self.allowed or self.allows_all) and not self.only_tests

    @property
    def hidden_exit_code(self) -> Path:
        """Such a runner writes its true one there."""
        return self.folder / "hidden_exit_code"

    def write(self) -> dict[str, str]:
        """For the code in `reporters/`. Returns the variable by which that finds it."""
        orders = {
            "root": str(self.root),
            "tests": [test.id for test in self.chosen],
            "files": sorted({test.unit for test in self.chosen}),
            "allowed": self.allowed,
            "allows_all": self.allows_all,
            "goes_on": self.goes_on,
            "only_tests": self.only_tests,
            "may_stop_early": self.may_stop_early,
            "stops_at_failure": self.stops_at_failure,
            "task": self.task,
            "is_hasty": self.is_hasty,
            "seconds": self.seconds,
            "busy_seconds": self.busy_seconds,
        }
        (self.folder / "orders").write_bytes(msgspec.json.encode(orders))
        switched_on = [name for name, value in orders.items() if value is True]
        lines = [self.root.as_posix(), " ".join(["on:", *switched_on]), *(test.id for test in self.chosen)]
        (self.folder / "plain_orders").write_bytes("\n".join(lines).encode(errors="replace"))  # for Ruby
        return {FOLDER_VARIABLE: str(self.folder)}


def within_limit(choice: str) -> str:
    return choice if len(choice) <= MAX_CHOICE_CHARACTERS else ""
