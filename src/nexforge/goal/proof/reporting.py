"""Has whichever runners a check starts report each test, and gathers their reports into one."""

import os
from collections.abc import Iterable
from pathlib import Path

from nexforge.goal.proof.ecosystems import ECOSYSTEMS
from nexforge.goal.proof.results.files import junit_reader, read_files, read_own_lines
from nexforge.goal.proof.results.orders import Orders
from nexforge.goal.proof.results.report import Report
from nexforge.goal.proof.scope import CheckScope
from nexforge.tools.shells import current_shell

_BUILDING_LINTERS = {"tsc"}  # what the tests run may be its output


def command_and_variables(scope: CheckScope, orders: Orders) -> tuple[str, dict[str, str]]:
    if scope.only_inspects:
        return scope.command, {}
    command, variables = scope.command, orders.write()
    is_posix = current_shell().is_posix
    for ecosystem in ECOSYSTEMS:
        variables |= ecosystem.reporting_variables(scope, orders)
        command = ecosystem.reporting_command(command, orders) if is_posix else command
    if orders.only_tests and is_posix:
        variables["PATH"] = f"{_idle_linters(scope, orders.folder)}{os.pathsep}{os.getenv('PATH', '')}"
    return command, variables


def junit_files(scope: CheckScope, folder: Path, named: Iterable[str]) -> list[Path]:
    """Those in the project, or in a private view's folder, that a runner may have written. `named` are the user's."""
    globs = [*named, *(glob for each in ECOSYSTEMS for glob in each.junit_globs(scope))]
    return (
        [] if scope.only_inspects else sorted({path for glob in globs for path in folder.glob(glob) if path.is_file()})
    )


def report_of(scope: CheckScope, orders: Orders, output: str, junit: list[Path]) -> Report | None:
    """None if no runner has reported."""
    report = Report()
    found = [read_files(orders.folder.glob("*.lines"), read_own_lines, report)]
    found += [each.read_report(scope, orders, output, report) for each in ECOSYSTEMS]
    if not any(found):  # else they may tell of the same tests by other ids
        found.append(read_files(junit, junit_reader(), report))
    return report if any(found) else None


def readable(output: str) -> str:
    for ecosystem in ECOSYSTEMS:
        output = ecosystem.readable(output)
    return output


def _idle_linters(scope: CheckScope, scratch: Path) -> Path:
    """A folder of programs that do nothing. A linter would refuse broken code before any test had seen it."""
    folder = scratch / "linters"
    folder.mkdir()
    for name in scope.linters - _BUILDING_LINTERS:
        (folder / name).write_bytes(b"#!/bin/sh\n")
        (folder / name).chmod(0o755)
    return folder
