"""All that the proof is told: what the work is held to, and what earlier runs have shown.

A goal's journal stores the classes above `Claim`: add fields with defaults, and rename nothing.
"""

from typing import Literal

from msgspec import Struct

from nexforge.events import RequirementKind, RequirementStatus
from nexforge.proof.check_result import CheckResult, result_of


class TestChange(Struct, frozen=True):
    """The director's leave for the old tests of this name to change."""

    test: str
    why: str


class Rule(Struct, frozen=True):
    """A glob that protects files, or frees them."""

    glob: str
    protects: bool
    by_user: bool
    snapshot: int | None = 0  # that the files are held to. 0 is the approved one; None is one yet to be taken


class Holdout(Struct, frozen=True):
    """The folder of held-out tests, as it was when the user named it."""

    folder: str
    digest: str
    files: int


class MeasureFiles(Struct, frozen=True):
    """The files that belong to the measure, and not to what it measures."""

    own: tuple[str, ...] = ()  # a folder ends in a slash
    shadows: tuple[str, ...] = ()  # none of these exists. One that did would be loaded in place of a library
    unbuilt: tuple[str, ...] = ()  # what a build has made, where the measure builds nothing
    builds: bool = False

    def holds(self, name: str) -> bool:
        folders = tuple(each for each in self.own + self.shadows if each.endswith("/"))
        return name in self.own or name in self.shadows or name.startswith(folders)


# Why a requirement is open. Each has a sentence for the user, and one for a model.
Shortfall = Literal[
    "unnamed",
    "unknown",
    "no_ids",
    "only_a_file",
    "not_passing",
    "passes_before",
    "unnoticing",
    "unsteady",
    "shared",
    "too_wide",
    "fails_before",
    "unchanged",
    "out_of_time",
]


class Judged(Struct, frozen=True, omit_defaults=True):
    """What the program has seen of one requirement."""

    number: int
    status: RequirementStatus
    evidence: tuple[str, ...] = ()
    shortfall: Shortfall | None = None
    named: tuple[str, ...] = ()  # what the shortfall speaks of
    others: tuple[str, ...] = ()  # the nearest real names, or the requirements that have the same test


class Claim(Struct, frozen=True):
    """A requirement, with the words in which a model has named its evidence."""

    number: int
    text: str
    kind: RequirementKind
    evidence: str
    no_test: str = ""


class ProofTerms(Struct, frozen=True, kw_only=True):
    """What the work is held to."""

    checks: tuple[str, ...]
    guards: tuple[str, ...] = ()  # commands that nobody gave as a check. All their old failures are allowed
    rules: tuple[Rule, ...] = ()
    holdout: Holdout | None = None
    allow_failing: tuple[str, ...] = ()
    test_changes: tuple[TestChange, ...] = ()
    no_test: str = ""  # why no test can show the work, if the director has said so
    claims: tuple[Claim, ...] = ()
    junit: tuple[str, ...] = ()
    sandbox: bool | None = None  # None follows the settings
    proof_time: float = 0  # in seconds. 0 is the default of `lines/schedule.py`
    measure: str = ""  # the command that gives a goal's number. It is protected as a check is
    measure_files: MeasureFiles = MeasureFiles()


class EarlierRuns(Struct, frozen=True, kw_only=True):
    """What the checks have shown so far."""

    start_snapshot: int = 0  # the files before the work
    baseline: tuple[CheckResult, ...] = ()  # the checks on those files
    has_work_begun: bool = False
    latest: tuple[CheckResult, ...] = ()
    flaky: tuple[str, ...] = ()  # the tests that have failed by chance

    def baseline_of(self, command: str) -> CheckResult | None:
        return result_of(command, self.baseline)
