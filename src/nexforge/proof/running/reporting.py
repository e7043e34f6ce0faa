"""Has whichever runners a check starts report each test, and gathers their reports into one."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

from nexforge.proof.running.stand_ins import path_with_stand_ins
from nexforge.proof.scope import CheckScope
from nexforge.proof.test_results.files import junit_reader, read_files, read_own_lines
from nexforge.proof.test_results.orders import Orders
from nexforge.proof.test_results.report import Report
from nexforge.proof.test_runners import ECOSYSTEMS
from nexforge.system.shells import current_shell


def command_and_variables(
    scope: CheckScope, orders: Orders, repository: Path | None = None
) -> tuple[str, dict[str, str]]:
    """`repository` is given for a run with replaced files."""
    is_posix = current_shell().is_posix
    if scope.only_inspects:
        as_they_are = dataclasses.replace(orders, only_tests=False)  # its linters are the check
        if not is_posix:
            return scope.command, {}
        return scope.command, path_with_stand_ins(scope, as_they_are, repository)
    command, variables = scope.command, orders.write()
    for ecosystem in ECOSYSTEMS:
        variables |= ecosystem.reporting_variables(scope, orders)
        command = ecosystem.reporting_command(command, orders) if is_posix else command
    if is_posix:
        variables |= path_with_stand_ins(scope, orders, repository)
    return command, variables


def junit_files(scope: CheckScope, folder: Path, named: Iterable[str]) -> list[Path]:
    """Those in the project, or in a private view's folder, that a runner may have written. `named` are the user's."""
    if scope.only_inspects:
        return []
    globs = [*named, *(glob for each in ECOSYSTEMS for glob in each.junit_globs(scope))]
    return sorted({path for glob in globs for path in folder.glob(glob) if path.is_file()})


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
