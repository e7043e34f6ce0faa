"""Rust and cargo."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from nexforge.proof.check_result import Tally
from nexforge.proof.scope import CheckScope, Read
from nexforge.proof.test_results.orders import Orders, within_limit
from nexforge.proof.test_results.report import Report
from nexforge.proof.test_runners.interface import Ecosystem, FileRole, InlineTests, Patterns, with_options
from nexforge.proof.test_runners.rust_reports import read_rust, split_nextest_runs, tally_of_nextest
from nexforge.proof.test_runners.settings_files import Keys, toml_with_approved
from nexforge.proof.test_runners.summaries import counts_in, tally_from
from nexforge.system.programs import find_program

_SETTINGS = re.compile(
    r"(?:^|/)(?:cargo\.toml|\.cargo/config(?:\.toml)?|rust-toolchain(?:\.toml)?|\.config/nextest\.toml)$", re.IGNORECASE
)
_TEST_KEYS: Keys = [
    ("lib", "test"),
    ("lib", "doctest"),
    ("lib", "harness"),
    ("package", "autotests"),
    ("project", "default-members"),
    ("project", "exclude"),
    ("test",),
    ("profile", "dev", "debug-assertions"),
    ("profile", "test", "debug-assertions"),
]
_NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \bb?r(\#*)".*?"\1 | "(?>(?:\\.|[^"\\])*)" | '(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'""",
    re.DOTALL | re.VERBOSE,
)
_ITEM = re.compile(
    r"""(?P<attributes>(?>(?:\#\[[^\[\]]*+(?>(?:\[[^\[\]]*+\][^\[\]]*+)*)\]\s*+)+))
        (?:pub(?:\([^)]*+\))?\s++)?(?:async\s++)?(?P<kind>mod|fn)\s++(?P<name>\w++)[^{;]*+[{;]""",
    re.VERBOSE,
)
_TEST_ATTRIBUTES = {"mod": re.compile(r"cfg\((?:(?:all|any)\(\s*)?test\b"), "fn": re.compile(r"\[(?:\w+::)*\w*test\b")}
_CARGO = r"cargo(?: \+\S+)?"  # with a toolchain
_STOPS_EARLY = re.compile(r" (?:--(?:no-)?fail-fast|--n?ff|--max-fail[ =]\S+|--status-level[ =]\S+)(?!\S)")


class Rust(Ecosystem):
    """Rust, which keeps tests in the file that they test. There the tests are protected and the rest is not."""

    linters = frozenset({"rustfmt", "cargo fmt", "cargo clippy", "cargo check"})
    patterns = Patterns(
        program="cargo",
        test_start=r"#\[(?:\w+::)*test",
        import_line="use",
        no_tests="no test target named",
        no_setup=r"could not find `Cargo\.toml`",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        return "cargo test" if read("Cargo.toml") and find_program("cargo") else ""

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        return FileRole.RUNNER_SETTINGS if _SETTINGS.search(name) else None

    def inline_tests(self, name: str) -> InlineTests | None:
        return RustTests() if name.endswith(".rs") else None

    def with_approved_settings(self, name: str, approved: str | None, present: str, scope: CheckScope) -> str | None:
        is_manifest = name.rpartition("/")[2].lower() == "cargo.toml"
        return toml_with_approved(_TEST_KEYS, approved, present) if is_manifest else None

    def reporting_command(self, command: str, orders: Orders) -> str:
        """Stable cargo has no structured report, so each test's own line is read, and `--quiet` would hide that."""
        names = [test.id.removeprefix(f"{test.unit}::") for test in orders.chosen]
        choice = ""
        if not any(" " in name for name in names):
            choice = within_limit(shlex.join(names))

        def with_choice(given: str) -> str:
            return f"{given} -- {choice}" if choice and " -- " not in f"{given} " else given

        def for_cargo(given: str) -> str:
            return " --no-fail-fast" + with_choice(re.sub(r" (?:-q|--quiet|--no-fail-fast)(?!\S)", "", given))

        def for_nextest(given: str) -> str:
            return " --no-fail-fast" + with_choice(_STOPS_EARLY.sub("", given))

        command = with_options(command, f"{_CARGO} test", for_cargo)
        return with_options(command, f"{_CARGO} nextest r(?:un)?", for_nextest)

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        """A project's settings may have nextest name only the tests that fail."""
        return {"NEXTEST_STATUS_LEVEL": "pass"} if "nextest" in scope.words else {}

    def read_report(self, scope: CheckScope, orders: Orders, output: str, report: Report) -> bool:
        return "cargo" in scope.text.lower() and read_rust(output, report)

    def folders_built_in(self, scope: CheckScope) -> Iterable[str]:
        named = re.findall(r"(?:CARGO_TARGET_DIR=|--target-dir[ =])([\w./-]+)", scope.text)
        if "cargo" not in scope.words:
            return ()
        return [*named, os.getenv("CARGO_TARGET_DIR", ""), "../target", "../../target"]

    def tallies(self, output: str, scope: CheckScope) -> list[Tally]:
        nextest_runs, output = split_nextest_runs(output)
        summaries = map(counts_in, re.findall(r"test result: \w+\. (.*)", output))
        tallies = [tally_from(counts["passed"], counts["failed"], counts["ignored"]) for counts in summaries]
        unfinished = len(re.findall(r"^running \d+ tests?$", output, re.M)) - len(tallies)
        if (
            "error: could not compile" in output
            and scope.runs(f"{_CARGO} (?:nex)?test")
            and "--no-run" not in scope.text
        ):
            unfinished = max(unfinished, 1)
        return [*tallies, *map(tally_of_nextest, nextest_runs), *(Tally(failed=1) for _ in range(unfinished))]


class RustTests:
    """The `InlineTests` of a Rust file: its test modules and test functions."""

    def text_of(self, source: str) -> str:
        return "\n".join(source[start:end] for start, end in _test_spans(source).values())

    def with_approved(self, source: str, approved: str, keep_new: bool) -> str:
        wanted = {key: approved[start:end] for key, (start, end) in _test_spans(approved).items()}
        parts, position = [], 0
        for key, (start, end) in _test_spans(source).items():
            if_not_approved = source[start:end] if keep_new else ""
            parts += [source[position:start], wanted.pop(key, if_not_approved)]
            position = end
        return "".join([*parts, source[position:], *(f"\n{test}\n" for test in wanted.values())])


def _test_spans(source: str) -> dict[tuple[str, int], tuple[int, int]]:
    """By each item's name, and how many of that name came before it."""
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), source)
    spans: dict[tuple[str, int], tuple[int, int]] = {}
    position = 0
    while item := _ITEM.search(code, position):
        position = item.end()
        if _TEST_ATTRIBUTES[item["kind"]].search(item["attributes"]):
            position = _end_of_block(code, position) if item[0].endswith("{") else position
            spans[item["name"], sum(name == item["name"] for name, _ in spans)] = (item.start(), position)
    return spans


def _end_of_block(code: str, position: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(code, position):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(code)
