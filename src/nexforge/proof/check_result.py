"""What one run of a check has shown. A goal's journal stores these: add fields with defaults, and rename nothing."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from nexforge.events import FailedTest


class Tally(Struct, frozen=True, omit_defaults=True):
    """What a test runner said of its own run."""

    ran: int = 0  # over all the summaries in the output
    surely_ran: int = 0  # without those that a test may merely have printed
    failed: int = 0  # errors too
    skipped: int = 0
    wanting: int = 0  # of the failed, those that only lack a fixture
    failing: tuple[str, ...] = ()  # by name, from a runner that also names the tests that pass
    no_setup: bool = False  # there is no such script, target or project file


class Objection(Struct, frozen=True):
    """Why an exit code of 0 does not count."""

    kind: Literal[
        "protected",
        "unfinished",
        "runner",
        "rewritten",
        "not_kept",
        "rebuilt",
        "held_out",
        "vanished",
        "not_changed",
        "made_flaky",
        "report_missing",
        "report_cut",
        "report_unreadable",
        "report_huge",
    ]
    detail: str = ""


class CheckResult(Struct, frozen=True, omit_defaults=True):
    """The outcome of one run of a check."""

    command: str
    exit_code: int | None  # None when the time limit ended it
    output: str = ""
    tally: Tally | None = None
    missing: str = ""  # the program for want of which it cannot run at all
    runners: dict[str, str] = {}  # at the baseline, a fingerprint of each
    objection: Objection | None = None
    # The fewest tests that it passes with: the approved ones, also those that the director froze, or the developer's.
    basis: Literal["approved", "frozen", "own"] = "approved"
    level: int = field(default=0, name="rung")  # of protection, at which it passed
    ran_on_level: int = field(default=0, name="ran_on_rung")
    report: str = ""  # at the baseline, the digest under which the snapshots' store has each test's result
    failing: tuple[FailedTest, ...] = ()  # the first of those that count
    failing_count: int = 0
    allowed: tuple[str, ...] = ()  # tests that fail, and may
    flaky: tuple[str, ...] = ()
    is_excused: bool = False  # its exit code is not 0, but only for failures that do not count
    is_cut_short: bool = False  # at the baseline: a failing test has kept later steps of the command from running

    @property
    def passed(self) -> bool:
        return (self.exit_code == 0 or self.is_excused) and not self.objection


def result_of(command: str, results: Iterable[CheckResult]) -> CheckResult | None:
    return next((result for result in results if result.command == command), None)
