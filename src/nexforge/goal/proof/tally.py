"""Reads a runner's output for how many tests it ran, so that an early exit 0 is not taken for a pass."""

import re
from collections import Counter

from msgspec.structs import replace

from nexforge.goal.machine.facts import CheckResult, Tally
from nexforge.goal.proof.scope import CheckScope
from nexforge.text import ESCAPE_CODE

MAX_NAMES = 200

_COUNT = re.compile(r"(\d{1,9}) (\w+)")
_PYTEST = re.compile(r"^=* ?(no tests ran|\d+ \w+(?: passed| failed)?(?:, \d+ \w+(?: \w+)?)*) in [\d.]+ ?s", re.M)
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(.*)", re.M)
_JEST = re.compile(r"^ *Test (?:Suites:|Files ) (.*)\n *Tests:? +(.*)", re.M)
_MOCHA = re.compile(r"^ +(\d+ passing) .*((?:\n +\d+ (?:pending|failing))*)", re.M)
_NODE = re.compile(r"^[#ℹ] tests \d+\n((?:[#ℹ] \w+ [\d.]+\n?)+)", re.M)
_CARGO = re.compile(r"test result: \w+\. (.*)")
_FAILING = re.compile(
    r"^(?:test (\S+) \.\.\. FAILED|--- FAIL: (\S+)| *not ok \d+ -? ?([^#\n]+)| *✖ (.+) \([\d.]+m?s\)$)", re.M
)
_PASSING = re.compile(
    r"^(?:test (\S+) (?:- should panic )?\.\.\. ok|.*?--- PASS: (\S+)| *ok \d+ -? ?([^#\n]+)$| *✔ (.+) \([\d.]+m?s\)$)",
    re.M,
)
# A runner reports a file that does not load under the file's name, which is gone once it loads.
_NOT_A_TEST = re.compile(r"\.[cm]?[jt]sx?$")
_NO_TESTS = re.compile(
    r"^(?:No tests found|No test files found|Error: No test files found|Could not find ')|no test target named"
    r"|Start directory is not importable|matched no packages|no Go files in|\[no test files\]",
    re.M,
)
_NO_SETUP = re.compile(
    r"Missing script: |Error: no test specified|ENOENT.*package\.json|could not find `Cargo\.toml`"
    r"|No rule to make target .[^\s,]+\.  Stop|no makefile found|go\.mod file not found|does not contain main module"
)


def tally_of(output: str, scope: CheckScope) -> Tally | None:
    """None when no runner that is known here has spoken."""
    output = ESCAPE_CODE.sub("", output)
    # A failing test's own output may hold a summary, so only the last is sure.
    repeated = [_pytest(output), _unittest(output), _jest(output), _mocha(output), _node(output) or _tap(output)]
    parts = [replace(found[-1], ran=sum(each.ran for each in found)) for found in repeated if found]
    parts += _cargo(output, scope) + _go(output, scope)
    if not parts:
        no_setup = bool(_NO_SETUP.search(output))
        return Tally(no_setup=no_setup) if no_setup or _NO_TESTS.search(output) else None
    ran, surely_ran, failed, skipped, wanting = (
        sum(getattr(part, field) for part in parts) for field in ("ran", "surely_ran", "failed", "skipped", "wanting")
    )
    names = _names(_FAILING, output) if "--- FAIL" not in output or "=== RUN" in output else []
    failing = tuple(name for name in names if not _NOT_A_TEST.search(name))[:MAX_NAMES]
    return Tally(ran, surely_ran, failed, skipped, wanting, failing)


def shortfall(before: CheckResult | None, now: Tally | None, output: str, tests_may_differ: bool) -> str:
    """How a run with no failure to show falls short of the baseline; empty if it does not."""
    old = before.tally if before and before.tally else Tally()
    if now is None:
        return "no summary" if old.ran or old.failed else ""
    if now.failed - now.wanting > (old.failed if before and before.passed else 0):
        return f"{now.failed} failed"
    if now.ran < (min(old.surely_ran, 1) if tests_may_differ else old.surely_ran):
        return f"{now.ran} ran, {old.surely_ran} at the start"
    if old.failed and now.skipped and not now.ran:
        return f"0 ran, {now.skipped} skipped"
    passing = set(_names(_PASSING, ESCAPE_CODE.sub("", output))) if old.failing else set()
    unseen = [name for name in old.failing if name not in passing and not tests_may_differ]
    return f"not run: {', '.join(unseen[:5])}" if unseen else ""


def without_verbose_lines(output: str) -> str:
    """Go is made verbose for the count, which the reader does not need."""
    return re.sub(r"^(?:=== (?:RUN|PAUSE|CONT|NAME) | *--- PASS: ).*\n", "", output, flags=re.MULTILINE)


def _names(pattern: re.Pattern[str], output: str) -> list[str]:
    return list(dict.fromkeys("".join(groups).strip() for groups in pattern.findall(output)))


def _counts(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, word in _COUNT.findall(text):
        counts[word.removesuffix("s")] += int(number)
    return counts


def _of(passed: int, failed: int, skipped: int, errors: int = 0) -> Tally:
    return Tally(passed + failed, passed + failed, failed + errors, skipped)


def _pytest(output: str) -> list[Tally]:
    tallies = []
    for summary in _PYTEST.findall(output):
        n = _counts(summary)
        if n.keys() & {"passed", "failed", "error", "skipped", "xfailed", "deselected", "warning"} or not n:
            tally = _of(n["passed"] + n["xpassed"], n["failed"], n["skipped"] + n["xfailed"], n["error"])
            wanting = min(len(re.findall(r"^E +fixture '.+' not found", output, re.M)), n["error"])
            # Each failing subtest counts as a test, and a passing one does not.
            tallies.append(
                replace(tally, wanting=wanting, surely_ran=n["passed"] if "SUBFAIL" in output else tally.ran)
            )
    return tallies


def _unittest(output: str) -> list[Tally]:
    tallies = []
    for total, verdict in _UNITTEST.findall(output):
        n = Counter({name.strip(): int(number) for name, number in re.findall(r"([a-z ]+)=(\d{1,9})", verdict)})
        skipped = n["skipped"] + n["expected failures"]
        ran = max(int(total) - skipped, 0)
        tallies.append(Tally(ran, ran, n["failures"] + n["errors"], skipped))
    return tallies


def _jest(output: str) -> list[Tally]:
    pairs = [(_counts(files), _counts(tests)) for files, tests in _JEST.findall(output)]
    return [_of(n["passed"], n["failed"], n["skipped"], 0 if n["failed"] else files["failed"]) for files, n in pairs]


def _mocha(output: str) -> list[Tally]:
    return [_of(n["passing"], n["failing"], n["pending"]) for n in map(_counts, map("".join, _MOCHA.findall(output)))]


def _node(output: str) -> list[Tally]:
    summaries = (re.findall(r"(\w+) (\d{1,9})$", block, re.M) for block in _NODE.findall(output))
    counts = (Counter({word: int(number) for word, number in summary}) for summary in summaries)
    return [_of(n["pass"], n["fail"] + n["cancelled"], n["skipped"] + n["todo"]) for n in counts]


def _tap(output: str) -> list[Tally]:
    lines = re.findall(r"^(not )?ok \d+(?:.*# *(SKIP|TODO))?", output, re.M | re.I)
    verdicts = Counter("skipped" if excuse else "failed" if denial else "passed" for denial, excuse in lines)
    return [_of(verdicts["passed"], verdicts["failed"], verdicts["skipped"])] if lines else []


def _cargo(output: str, scope: CheckScope) -> list[Tally]:
    tallies = [_of(n["passed"], n["failed"], n["ignored"]) for n in map(_counts, _CARGO.findall(output))]
    unfinished = len(re.findall(r"^running \d+ tests?$", output, re.M)) - len(tallies)
    unbuilt = "error: could not compile" in output and scope.runs("cargo test") and "--no-run" not in scope.text
    return tallies + [Tally(failed=1)] * max(unfinished, unbuilt)


def _go(output: str, scope: CheckScope) -> list[Tally]:
    packages = Counter(re.findall(r"^(ok|FAIL) *\t\S+[\t ]", output, re.M))
    if not packages:
        return []
    n = Counter(re.findall(r"(?<! )--- (PASS|FAIL|SKIP): ", output))
    # A verbose run ends each package with PASS. One that exits early is "ok" without it.
    is_verbose = "=== RUN" in output or (scope.runs("go test") and "GOFLAGS" not in scope.text)
    unfinished = max(packages["ok"] - len(re.findall(r"PASS$", output, re.M)), 0) if is_verbose else 0
    return [_of(n["PASS"], n["FAIL"], n["SKIP"], unfinished + (0 if n["FAIL"] else packages["FAIL"]))]
