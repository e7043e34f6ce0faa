"""Small programs that take the place of the real ones for one run of a check, at the front of its PATH."""

import os
import re
import shlex
from pathlib import Path

from nexforge.proof.scope import CheckScope
from nexforge.proof.test_results.orders import Orders
from nexforge.proof.test_runners import ECOSYSTEMS
from nexforge.system.programs import find_program
from nexforge.system.shells import current_shell

_BUILDING_LINTERS = {"tsc"}  # what the tests run may be its output

# What the stand-in starts must find the real programs.
_LEAVE_PATH = """PATH=$(printf %s ":$PATH:" | sed "s|:$folder:|:|g; s|^:||; s|:$||")\n"""
_GO_ON = """\
output="$folder/$$.output"
{ "$program" "$@" 2>&1; echo $? >"$output.code"; } | tee "$output"
code=$(cat "$output.code")
if [ "$code" = 0 ] || ! grep -Eq "$failure" "$output"; then exit "$code"; fi
echo "$code" >"$hidden_exit_code"
"""
_RUN_IT = """exec "$program" "$@"\n"""
_GO_TESTS = """case "$1,$3" in test,* | -C,test) ;; *) exec "$program" "$@" ;; esac\n"""
_CARGO_TESTS_TO_THE_END = """\
case "$1 $2 : $* " in
  test*" --no-fail-fast "* | "nextest run"*-fail-fast* | "nextest run"*--max-fail*) ;;
  "test "*) shift; set -- test --no-fail-fast "$@" ;;
  "nextest run "*) shift 2; set -- nextest run --no-fail-fast "$@" ;;
  *) exec "$program" "$@" ;;
esac
"""
# For each runner that no reporter can be loaded into: the lines that come first, and what it prints when tests fail.
_RUNNERS = {
    "go": (_GO_TESTS, '^FAIL|"Action":"fail"'),
    "cargo": (_CARGO_TESTS_TO_THE_END, "test result: .*FAILED|Summary .* run: .*(failed|timed out)"),
    "ctest": ("", "The following tests FAILED"),
}
_CLEAN_TREE = """\
if [ "$("$program" rev-parse --show-toplevel 2>/dev/null)" -ef "$top" ]; then
  case " $* " in
    *" --no-index "* | *" -C /"*) ;;
    *" diff "* | *" diff-index "* | *" diff-files "* | *" status "* | *" update-index "*) exit 0 ;;
    *" ls-files "*) case " $* " in *" -m "* | *" -o "* | *" --modified "* | *" --others "*) exit 0 ;; esac ;;
  esac
fi
exec "$program" "$@"
"""
_ASKS_GIT_FOR_CHANGES = re.compile(
    r"""(?P<by_path>[/\\])?\bgit(?:\.exe)?["']? (?:[^;&|\n]* )?(?:diff|status|ls-files|update-index)\b"""
)


def path_with_stand_ins(scope: CheckScope, orders: Orders, repository: Path | None) -> dict[str, str]:
    """The variables for a POSIX shell. Give the `repository`, as commands see it, for a run with replaced files."""
    folder = orders.folder / "programs"
    scripts: dict[str, str] = {}
    if orders.only_tests:  # a linter would refuse broken code before any test had seen it
        scripts |= dict.fromkeys(scope.linters - _BUILDING_LINTERS, "")
    before = {program: lines for each in ECOSYSTEMS for program, lines in each.lines_before(scope, orders).items()}
    for program, (first_lines, failure) in _RUNNERS.items():
        if (orders.goes_on or program in before) and program in scope.words and find_program(program):
            values = {"failure": failure, "hidden_exit_code": orders.hidden_exit_code.as_posix()}
            start = _setting(program=program, **values) + _LEAVE_PATH + first_lines + before.get(program, "")
            scripts[program] = start + (_GO_ON if orders.goes_on else _RUN_IT)
    if repository and "git" in scope.words:  # the replaced files are ours, and that git sees them shows nothing
        scripts["git"] = _setting(program="git", top=repository.as_posix()) + _LEAVE_PATH + _CLEAN_TREE
    if not scripts:
        return {}
    folder.mkdir()
    for name, script in scripts.items():
        (folder / name).write_bytes(os.fsencode(f"#!/bin/sh\nfolder=${{0%/*}}\n{script}"))
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.getenv('PATH', '')}"}


def git_sees_replaced_files(scope: CheckScope) -> bool:
    """Where no stand-in can answer for git, a check for a clean tree fails on any starting code."""
    questions = _ASKS_GIT_FOR_CHANGES.finditer(scope.text)
    return any(each["by_path"] or not current_shell().is_posix for each in questions)


def _setting(**values: str) -> str:
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
