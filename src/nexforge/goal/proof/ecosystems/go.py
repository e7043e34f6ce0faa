"""Go and `go test`."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from nexforge.goal.machine.facts import Tally
from nexforge.goal.proof.ecosystems.interface import Ecosystem, FileRole, Patterns
from nexforge.goal.proof.ecosystems.summaries import tally_from
from nexforge.goal.proof.scope import CheckScope, Read


class Go(Ecosystem):
    """Go, whose runner says which tests ran only when it is verbose."""

    linters = frozenset({"gofmt", "golangci-lint", "go vet"})
    patterns = Patterns(
        program="go",
        test_start="func Test",
        import_line="import",
        failing_test=r"^--- FAIL: (\S+)",
        passing_test=r"^.*?--- PASS: (\S+)",
        no_tests=r"matched no packages|no Go files in|\[no test files\]",
        no_setup=r"go\.mod file not found|does not contain main module",
        verbose_line=r"=== (?:RUN|PAUSE|CONT|NAME) | *--- PASS: ",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        return "go test ./..." if read("go.mod") and shutil.which("go") else ""

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        return FileRole.RUNNER_SETTINGS if name.rpartition("/")[2].lower() == "go.work" else None

    def variables(self, scope: CheckScope) -> dict[str, str]:
        return {"GOFLAGS": f"{os.getenv('GOFLAGS', '')} -test.v".strip()} if scope.runs("go test") else {}

    def tallies(self, output: str, scope: CheckScope) -> list[Tally]:
        packages = Counter(re.findall(r"^(ok|FAIL) *\t\S+[\t ]", output, re.M))
        if not packages:
            return []
        tests = Counter(re.findall(r"(?<! )--- (PASS|FAIL|SKIP): ", output))
        # A verbose run ends each package with PASS. One that exits early is "ok" without it.
        is_verbose = "=== RUN" in output or (scope.runs("go test") and "GOFLAGS" not in scope.text)
        unfinished = max(packages["ok"] - len(re.findall(r"PASS$", output, re.M)), 0) if is_verbose else 0
        unbuilt = 0 if tests["FAIL"] else packages["FAIL"]
        return [tally_from(tests["PASS"], tests["FAIL"], tests["SKIP"], unfinished + unbuilt)]

    def failing_tests(self, output: str) -> list[str]:
        return super().failing_tests(output) if "=== RUN" in output else []
