"""PHP: PHPUnit, whether Composer or a script starts it."""

import contextlib
import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from nexforge.proof.scope import CheckScope, Read, SimpleCommand
from nexforge.proof.test_results.files import cases_in, junit_test, read_files
from nexforge.proof.test_results.orders import REPORTERS, Orders
from nexforge.proof.test_results.report import Report, ReportedTest, short_reason
from nexforge.proof.test_runners.installed import files_under
from nexforge.proof.test_runners.interface import CommandFiles, Ecosystem, FileRole, Patterns
from nexforge.proof.test_runners.settings_files import Keys, Table, with_approved
from nexforge.system.programs import find_program

_PHPUNIT_SETTINGS = ("phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
_PROGRAM = re.compile(r"php|composer|(?:simple-)?phpunit.*")
_DATA_SET = re.compile(r' with data set "?(.*?)"?$', re.DOTALL)


class Php(Ecosystem):
    """PHP. A settings file of ours has each interpreter run a script first, which acts only when PHPUnit starts."""

    linters = frozenset({"phpcs", "phpstan", "psalm", "php-cs-fixer"})
    cache_folder = ".phpunit."
    patterns = Patterns(
        program="php|phpunit|composer",
        test_start=r"(?:public )?function test|#\[Test\]|/?\*+ @test\b",
        import_line="use",
        no_tests="^No tests executed!",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        has_settings = any(map(read, _PHPUNIT_SETTINGS))
        if not (has_settings or any(root.glob("tests/**/*Test.php"))):
            return ""
        where = "" if has_settings else " tests"
        if (root / "vendor/bin/phpunit").is_file() and find_program("php"):
            return f"php vendor/bin/phpunit{where}"
        return f"phpunit{where}" if find_program("phpunit") else ""

    def task_texts(self, words: set[str], folders: Sequence[str], read: Read) -> dict[str, str]:
        if "composer" not in map(posixpath.basename, words):
            return {}
        scripts = ((folder, name, line) for folder in folders for name, line in _scripts_in(folder, read).items())
        return {f"{folder}composer:{name}": line for folder, name, line in scripts if name in words}

    def files_in(self, command: SimpleCommand) -> CommandFiles:
        is_runner = command.program == "phpunit" and "--bootstrap" not in command.words
        return CommandFiles(tests=command.words[1:] if is_runner else ())

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        if posixpath.basename(name) in (*_PHPUNIT_SETTINGS, "composer.json"):
            return FileRole.RUNNER_SETTINGS
        return FileRole.TEST if name.endswith("Test.php") and _runs_php(scope) else None

    def with_approved_settings(self, name: str, approved: str | None, present: str, scope: CheckScope) -> str | None:
        def protected_keys(*tables: Table) -> Keys:
            scripts = {each for table in tables for each in table.get("scripts", {}) if each in scope.words}
            return [("scripts", each) for each in sorted(scripts)]

        if posixpath.basename(name) != "composer.json":
            return None
        return with_approved(protected_keys, approved, present, json.loads, json.dumps)

    def runner_files(
        self, root: Path, scope: CheckScope, programs: Mapping[str, list[Path]]
    ) -> Iterator[tuple[str, list[Path]]]:
        folders = [root / folder / "vendor/phpunit/phpunit/src/Framework" for folder in scope.folders]
        if _runs_php(scope) and (files := files_under(folders)):
            yield "phpunit", files

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        """An empty entry in the list stands for PHP's own folder of settings."""
        theirs = os.getenv("PHP_INI_SCAN_DIR")
        if not _runs_php(scope):
            return {}
        folder = orders.folder / "php"
        folder.mkdir(exist_ok=True)
        reporter = (REPORTERS / "nexforge_reporter.php").as_posix()
        (folder / "nexforge.ini").write_bytes(os.fsencode(f'auto_prepend_file="{reporter}"\n'))
        if theirs == "":  # which means no folder at all
            return {"PHP_INI_SCAN_DIR": str(folder)}
        return {"PHP_INI_SCAN_DIR": f"{theirs or ''}{os.pathsep}{folder}"}

    def read_report(self, scope: CheckScope, orders: Orders, output: str, report: Report) -> bool:
        def read(path: Path, report: Report) -> None:
            for test in _tests_in(path, orders.root):
                report.add(test)

        return read_files(orders.folder.glob("*.phpunit"), read, report)


def _runs_php(scope: CheckScope) -> bool:
    return any(map(_PROGRAM.fullmatch, scope.words))


def _tests_in(path: Path, root: Path) -> Iterator[ReportedTest]:
    for case in cases_in(path):
        name = _DATA_SET.sub(r"[\1]", case.get("name", ""))
        test_id = "::".join(filter(None, [case.get("class"), name]))
        file = case.get("file", "").replace("\\", "/").removeprefix(f"{root.as_posix()}/")
        for part in case:
            if part.tag == "error" and "Risky" in part.get("type", ""):  # which fails no run, unless it is told to
                case.remove(part)
            elif part.text:  # its first line is the test's name, and its end the stack
                part.text = part.text.partition("\n")[2].partition("\n\n")[0]
        test = junit_test(case, test_id, file)
        if test.fails and not case.get("class"):  # a data provider has failed
            test = replace(test, outcome="unloaded")
        yield replace(test, reason=short_reason(re.sub(r"^PHPUnit[\w\\]+: ", "", test.reason)))


def _scripts_in(folder: str, read: Read) -> dict[str, str]:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        scripts = json.loads((read(f"{folder}composer.json") or "").removeprefix("\ufeff"))["scripts"]
        return {name: lines if isinstance(lines, str) else "\n".join(lines) for name, lines in scripts.items()}
    return {}
