"""The time and memory that 20,000 tests in one report take of NexForge's own: python -m benchmarks.reports"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from nexforge.proof.judging.old_tests import OldTests
from nexforge.proof.judging.tally import tally_of
from nexforge.proof.running.reporting import readable, report_of
from nexforge.proof.scope_reading import scope_of
from nexforge.proof.test_results.orders import Orders
from nexforge.proof.test_results.report import Report

TESTS = 20_000
PRINTED = "a line that the test printed\n" * 20
# One in a hundred fails.
CASES = [(f"tests/test_part_{n // 100}.py", f"test_that_one_thing_holds_{n}", n % 100 == 0) for n in range(TESTS)]


def own_lines():
    tests = [
        {"id": f"{file}::{name}", "outcome": "failed" if fails else "passed", "unit": file}
        for file, name, fails in CASES
    ]
    return "\n".join(map(json.dumps, [*tests, {"is_forgiving": True}]))


def junit():
    failure = f'<failure message="expected 1">{PRINTED}</failure>'
    cases = (
        f'<testcase classname="{file}" name="{name}">{failure * fails}<system-out>{PRINTED}</system-out></testcase>'
        for file, name, fails in CASES
    )
    return f"<testsuite>{''.join(cases)}</testsuite>"


def jest():
    tests = [
        {"title": name, "status": "failed" if fails else "passed", "failureMessages": [PRINTED] * fails}
        for _, name, fails in CASES
    ]
    return json.dumps({"testResults": [{"name": "a.test.js", "status": "failed", "assertionResults": tests}]})


def go():
    events = [
        {"Action": action, "Package": "a", "Test": name}
        | ({"Output": f"=== RUN   {name}\n"} if action == "output" else {})
        for _, name, fails in CASES
        for action in ("run", "output", "output", "fail" if fails else "pass")
    ]
    return "\n".join(map(json.dumps, [*events, {"Action": "fail", "Package": "a"}]))


def cargo():
    lines = [f"test {name} ... {'FAILED' if fails else 'ok'}" for _, name, fails in CASES]
    return "\n".join([f"running {TESTS} tests", *lines, "test result: FAILED. 19800 passed; 200 failed"])


FORMS = {"a.lines": own_lines, "a.xml": junit, "a.jest": jest, "go": go, "cargo": cargo}


def measure(file):
    """Reads it, stores and loads it as a baseline is, and compares the two. In a process of its own, for its peak."""
    scope = scope_of(f"{file.name} test", lambda _: None, "")
    began, before = time.perf_counter(), peak_megabytes()
    output = "" if file.suffix else file.read_text()
    report = report_of(scope, Orders(file.parent, file.parent), output, [file] * (file.suffix == ".xml"))
    tally_of(output, scope), readable(output)
    old = OldTests(msgspec.json.decode(msgspec.json.encode(report), type=Report), frozenset(), {})
    assert (len(report.tests), len(old.failing_in(report)), old.missing_from(report)) == (TESTS, TESTS // 100, [])
    print(f"{time.perf_counter() - began:.2f} s | {peak_megabytes() - before:.0f} MB |")


def peak_megabytes():
    """Linux hands a parent's peak down to its child in `getrusage`, but not in this file."""
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1000
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    print("| report | size | time | memory |\n|---|---|---|---|")
    for name, make in FORMS.items():
        with tempfile.TemporaryDirectory() as folder:
            size = Path(folder, name).write_text(make())
            print(f"| {make.__name__.replace('_', ' ')} | {size / 1e6:.0f} MB | ", end="", flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.reports", Path(folder, name)], check=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if sys.argv[1:] else main()
