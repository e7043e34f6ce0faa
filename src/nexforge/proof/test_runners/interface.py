"""The questions that proof asks of an ecosystem. Each has a default, so a module answers only those that apply."""

import enum
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nexforge.proof.check_result import Tally
from nexforge.proof.scope import CheckScope, Read, SimpleCommand
from nexforge.proof.test_results.orders import Orders
from nexforge.proof.test_results.report import Report

# Up to a separator, a redirection or a comment that the shell takes for one.
_ARGUMENTS = r"""((?:'[^']*'|"(?:\\.|[^"\\])*"|\\[\s\S]|\$\([^()]*\)|`[^`]*`|(?<=\S)#|(?! ?\d?>)[^;&|)\n'"<>#])*)"""


class FileRole(enum.Enum):
    """What a file is to a check. A file with no role is the subject of the work."""

    TEST = enum.auto()
    TEST_DATA = enum.auto()
    RUNNER_SETTINGS = enum.auto()
    SHADOW = enum.auto()  # if it is new, it would be loaded in place of a part of the runner


@dataclass(frozen=True)
class CommandFiles:
    """The words of one command that name files."""

    tests: Sequence[str] = ()
    scripts: Sequence[str] = ()  # that decide what the check does
    modules: Sequence[str] = ()  # named in another form than a path


@dataclass(frozen=True)
class Patterns:
    """An ecosystem's regular expressions. An empty one matches nothing."""

    # The whole name of:
    program: str = ""  # one that must still be the same installed program when the check passes
    # In a source file:
    test_start: str = ""  # a line that begins a test
    import_line: str = ""
    skip: str = ""  # code that skips a test
    # In the output of a runner that has no report. The first two have one group, the test's name.
    failing_test: str = ""
    passing_test: str = ""
    no_tests: str = ""
    no_setup: str = ""  # there is no such script, target or project file


@dataclass(frozen=True)
class ExitHook:
    """How an interpreter is watched for an exit 0 from the code under test. The hooks are in `exit_hooks/`."""

    source: str  # the pattern of a file's name
    hard_exit: str  # of code that exits past the runner's own handling
    program: str  # of a check that may start the interpreter


class InlineTests(Protocol):
    """The tests of a language that keeps them in the file that they test."""

    def text_of(self, source: str) -> str: ...

    def with_approved(self, source: str, approved: str, keep_new: bool) -> str:
        """`source` with the approved tests in place of its own."""


class Ecosystem:
    """A language or build tool, with its test runners."""

    patterns = Patterns()
    linters: frozenset[str] = frozenset()
    cache_folder = ""  # in which a runner writes down its last run
    runs_the_others = False  # where it has a test command, the project needs no other
    exit_hook: ExitHook | None = None

    # Finding the tests

    def own_test_command(self, root: Path, read: Read) -> str:
        """The command that runs the project's tests, if its program is installed."""
        return ""

    def inner_commands(self, commands: Sequence[SimpleCommand], folders: Sequence[str], read: Read) -> list[str]:
        """Command lines that these commands run as if the user had typed them."""
        return []

    def task_texts(self, words: set[str], folders: Sequence[str], read: Read) -> dict[str, str]:
        """The tasks that these words may call, each under a key of its own."""
        return {}

    def files_in(self, command: SimpleCommand) -> CommandFiles:
        return CommandFiles()

    def test_globs(self, text: str, folders: Iterable[str], read: Read) -> Iterable[str]:
        """The names that the check's text, or the settings in these folders, give to tests."""
        return ()

    # Protecting them

    def is_build_file(self, name: str) -> bool:
        """Whether it says which tests there are, or what they need, and so goes with them onto the starting code."""
        return False

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        """Beyond the names and folders that mean "test" in any language."""
        return None

    def test_marker(self, name: str) -> bytes:
        """Text that makes a file of this name a test."""
        return b""

    def inline_tests(self, name: str) -> InlineTests | None:
        return None

    def with_approved_settings(self, name: str, approved: str | None, present: str, scope: CheckScope) -> str | None:
        """For a settings file that also holds honest work, such as dependencies. None puts the whole file back."""
        return None

    def only_adds_fixtures(self, name: str, approved: str | None, present: str) -> bool:
        """Whether a settings file has gained nothing but helpers that a test must ask for."""
        return False

    def indirect_programs(self, scope: CheckScope) -> tuple[set[str], list[str]]:
        """Programs that the check starts without naming them, and the folders that it puts before the PATH."""
        return set(), []

    def runner_files(
        self, root: Path, scope: CheckScope, programs: Mapping[str, list[Path]]
    ) -> Iterator[tuple[str, list[Path]]]:
        """The installed files of each runner, by the name that `--unprotect` takes."""
        return iter(())

    # Running them

    def variables(self, scope: CheckScope) -> dict[str, str]:
        return {}

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        """Those that have its runners report each test, whichever script or task starts them."""
        return {}

    def lines_before(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        """By program: shell lines to run before each start of it, when the check has set all that it sets."""
        return {}

    def reporting_command(self, command: str, orders: Orders) -> str:
        """The check's command line, with the options that no variable can give."""
        return command

    def prints_a_long_report(self, scope: CheckScope) -> bool:
        """Then as much of its output is kept as a report's file may hold."""
        return False

    def read_report(self, scope: CheckScope, orders: Orders, output: str, report: Report) -> bool:
        """Adds its runners' results to the report. False if none of them has reported."""
        return False

    def junit_globs(self, scope: CheckScope) -> list[str]:
        """Of the JUnit files that its runners leave in the project."""
        return []

    def readable(self, output: str) -> str:
        """The output, without what was printed only for the report."""
        return output

    def folders_built_in(self, scope: CheckScope) -> Iterable[str]:
        """Where a build keeps what it made, if that may be outside the project."""
        return ()

    def rebuild_variables(self, scope: CheckScope) -> dict[str, str]:
        """For a deciding run that trusts nothing that was built before. Empty if none is needed."""
        return {}

    def exit_hook_variables(self, hooks: Path) -> dict[str, str]:
        return {}

    def tallies(self, output: str, scope: CheckScope) -> list[Tally]:
        """One for each of its runners' summaries in the output."""
        return []

    def failing_tests(self, output: str) -> list[str]:
        """By name, from a runner that also names the tests that pass."""
        return names_in(output, self.patterns.failing_test)

    def missing_runner(self, command: SimpleCommand, output: str) -> str:
        """The runner that is not installed, where the shell does not say so itself."""
        return ""


def with_options(command: str, runner: str, options: Callable[[str], str]) -> str:
    """Rewrites the arguments of each command of the line that begins with `runner`, a pattern."""
    start = r"((?:^|[;&|(\n])\s*(?:(?:\w+=\S*|env|time|timeout \S+) +)*(?:[\w./~-]*/)?" + runner + r")(?![\w.-])"
    return re.sub(start + _ARGUMENTS, lambda found: f"{found[1]}{options(found[2].rstrip())} ", command)


def names_in(output: str, pattern: str) -> list[str]:
    matches = re.finditer(pattern, output, re.MULTILINE) if pattern else ()
    return ["".join(match.groups("")).strip() for match in matches]
