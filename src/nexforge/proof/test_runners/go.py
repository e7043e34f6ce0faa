"""Go and `go test`."""

import os
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from nexforge.proof.check_result import Tally
from nexforge.proof.scope import CheckScope, Read, without_quoted
from nexforge.proof.test_results.orders import Orders, within_limit
from nexforge.proof.test_results.report import Report, ReportedTest
from nexforge.proof.test_runners.go_reports import as_text, read_go
from nexforge.proof.test_runners.interface import Ecosystem, FileRole, Patterns, with_options
from nexforge.proof.test_runners.summaries import tally_from
from nexforge.system.programs import find_program
from nexforge.system.shells import current_shell

_OTHER_FOLDER = r"""(?: --?C[ =](?:'[^']*'|"[^"]*"|\S+))?"""  # go takes it only as the first flag
_GO_TEST = f"go{_OTHER_FOLDER} test"
_VERBOSE_LINE = re.compile(r"^(?:=== (?:RUN|PAUSE|CONT|NAME) | *--- PASS: ).*\n", re.MULTILINE)


# Beside each program is a file with its package, its folder and its arguments, one a line.
_KEEP_PROGRAM = """\
#!/bin/sh
kept=$(mktemp -d "${0%/*}/program-XXXXXX")
cp "$1" "$kept/program"
NEXFORGE_TEST=$(GOFLAGS= go list -e -find . 2>/dev/null)
export NEXFORGE_TEST
printf '%s\\n' "$NEXFORGE_TEST" "$PWD" "$@" >"$kept/start"
exec "$@"
"""


class Go(Ecosystem):
    """Go, whose runner says which tests ran only when it is verbose."""

    linters = frozenset({"gofmt", "golangci-lint", "go vet"})
    patterns = Patterns(
        program="go",
        test_start="func Test",
        import_line="import",
        no_tests=r"matched no packages|no Go files in|\[no test files\]",
        no_setup=r"go\.mod file not found|does not contain main module",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        return "go test ./..." if read("go.mod") and find_program("go") else ""

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        return FileRole.RUNNER_SETTINGS if name.rpartition("/")[2].lower() == "go.work" else None

    def is_build_file(self, name: str) -> bool:
        return name.rpartition("/")[2] in ("go.mod", "go.sum")

    def lines_before(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        """A `GOFLAGS` variable replaces the flags that `go env -w` has stored, so go is asked which are in force."""
        if not (scope.runs(_GO_TEST) and _finds_go_on_path(scope)):
            return {}
        return {"go": f'export GOFLAGS={shlex.quote(_flags_for(orders))}" $("$program" env GOFLAGS)"\n'}

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        if not scope.runs(_GO_TEST) or _finds_go_on_path(scope):
            return {}
        theirs = _flags_in_force()
        return {} if theirs is None else {"GOFLAGS": f"{_flags_for(orders)} {theirs}".strip()}

    def reporting_command(self, command: str, orders: Orders) -> str:
        command = command if orders.may_stop_early else with_options(command, _GO_TEST, _without_fail_fast)
        is_read = re.search(r"[|>]", without_quoted(command).replace("2>&1", "").replace("||", ""))
        return command if is_read else with_options(command, _GO_TEST, _with_json)

    def prints_a_long_report(self, scope: CheckScope) -> bool:
        return scope.runs(_GO_TEST)

    def read_report(self, scope: CheckScope, orders: Orders, output: str, report: Report) -> bool:
        return scope.runs(_GO_TEST) and read_go(output, report)

    def readable(self, output: str) -> str:
        return _VERBOSE_LINE.sub("", as_text(output))

    def tallies(self, output: str, scope: CheckScope) -> list[Tally]:
        output = as_text(output)
        packages = Counter(re.findall(r"^(ok|FAIL) *\t\S+[\t ]", output, re.M))
        if not packages:
            return []
        tests = Counter(re.findall(r"(?<! )--- (PASS|FAIL|SKIP): ", output))
        # A verbose run ends each package with PASS. One that exits early is "ok" without it.
        is_verbose = "=== RUN" in output or (scope.runs(_GO_TEST) and "GOFLAGS" not in scope.text)
        unfinished = max(packages["ok"] - len(re.findall(r"PASS$", output, re.M)), 0) if is_verbose else 0
        unbuilt = 0 if tests["FAIL"] else packages["FAIL"]
        return [tally_from(tests["PASS"], tests["FAIL"], tests["SKIP"], unfinished + unbuilt)]


def choice_of(tests: Iterable[ReportedTest]) -> str:
    """The option that runs these. Empty where all must run."""
    names = sorted({test.id.removeprefix(f"{test.unit}.").partition("/")[0] for test in tests})
    if names and all(name.isidentifier() for name in names):
        return within_limit(f"-test.run=^({'|'.join(names)})$")
    return ""


def _flags_for(orders: Orders) -> str:
    """The user's own come after these, and so win. `-json` would change what a script reads."""
    flags = ["-test.v", choice_of(orders.chosen)]
    if orders.only_tests:
        flags += ["-count=1", "-vet=off"]
    if orders.task == "map":
        flags += ["-gcflags=-e", _keeping_programs(orders.folder)]
    return " ".join(filter(None, flags))


def _finds_go_on_path(scope: CheckScope) -> bool:
    """Then a stand-in can take its place."""
    return current_shell().is_posix and not re.search(r"/go |\bPATH\s*:?=(?!\W*PATH)", scope.text)


def _flags_in_force() -> str | None:
    """None if go does not tell. It is asked outside the project, whose `go.mod` could name a toolchain to fetch."""
    asking = [find_program("go") or "go", "env", "GOFLAGS"]
    try:
        told = subprocess.run(asking, cwd=Path(os.sep), stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return None
    return None if told.returncode else os.fsdecode(told.stdout).strip()


def _with_json(options: str) -> str:
    return re.sub(f"^{_OTHER_FOLDER}", r"\g<0> -json", options)


def _keeping_programs(folder: Path) -> str:
    """The option by which each package's built tests stay in the folder, to be run again for each break."""
    script = folder / "keep_program"
    if not current_shell().is_posix or re.search(r"""[\s'"\\]""", str(script)):
        return ""
    script.write_text(_KEEP_PROGRAM, encoding="utf-8")
    script.chmod(0o755)
    return f"-exec={script}"


def _without_fail_fast(options: str) -> str:
    return re.sub(r" --?failfast(?!\S)", "", options)
