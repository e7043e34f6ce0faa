"""Ruby: Minitest, test-unit and RSpec, whether Rake, Rails or Bundler starts them."""

import os
import posixpath
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from nexforge.proof.scope import CheckScope, Read, SimpleCommand
from nexforge.proof.test_results.orders import REPORTERS, Orders
from nexforge.proof.test_runners.interface import CommandFiles, Ecosystem, FileRole, Patterns
from nexforge.system.programs import find_program

_PROGRAMS = frozenset({"ruby", "rake", "rspec", "bundle", "rails"})
_REPORTER = REPORTERS / "nexforge_reporter.rb"
_RAKEFILES = ("Rakefile", "rakefile", "Rakefile.rb")
_SETTINGS = re.compile(r"(?:^|/)(?:\.rspec(?:-local)?|\.simplecov)$")
_BUILD_FILE = re.compile(r"(?:^|/)(?:Gemfile(?:\.lock)?|[^/]+\.gemspec)$")
_FRAME_IN_LIBRARY = re.compile(r"^\s*from (?:<internal:|/\S*/(?:gems|lib/ruby|bin)/).*:in [`'].*\n?", re.MULTILINE)
_TEST_TASK = re.compile(r"TestTask\.\w+(?![( ]+[:'\"](?!test\b))|task\W+test\b|Hoe\.spec")


class Ruby(Ecosystem):
    """Ruby. A reporter is loaded into each interpreter of a check, and acts only when a known runner starts."""

    linters = frozenset({"rubocop", "standardrb"})
    patterns = Patterns(
        program="ruby|rake|rspec|bundle",
        test_start=r"def test_|(?:it|test|specify) +[\"'{d]",
        import_line="require|require_relative",
        no_setup=r"Don't know how to build task|No Rakefile found",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        prefix = "bundle exec " if read("Gemfile") and find_program("bundle") else ""
        if any(root.glob("spec/**/*_spec.rb")) and not _uses_minitest(read):
            return f"{prefix}rspec" if prefix or find_program("rspec") else ""
        if read("bin/rails") and (root / "test").is_dir():
            return "ruby bin/rails test" if find_program("ruby") else ""
        if any(_TEST_TASK.search(read(name) or "") for name in _RAKEFILES):
            return f"{prefix}rake test" if prefix or find_program("rake") else ""
        return ""

    def task_texts(self, words: set[str], folders: Sequence[str], read: Read) -> dict[str, str]:
        if "rake" not in map(posixpath.basename, words):
            return {}
        texts = {f"{folder}{name}:": read(folder + name) for folder in folders for name in _RAKEFILES}
        return {key: text for key, text in texts.items() if text}

    def files_in(self, command: SimpleCommand) -> CommandFiles:
        is_runner = command.program == "rspec" and not command.may_name_source
        return CommandFiles(tests=command.words[1:] if is_runner else ())

    def is_build_file(self, name: str) -> bool:
        return bool(_BUILD_FILE.search(name))

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        is_rakefile = "rake" in scope.words and posixpath.basename(name) in _RAKEFILES
        return FileRole.RUNNER_SETTINGS if is_rakefile or _SETTINGS.search(name) else None

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        """Ruby splits `RUBYOPT` at every space, and a `RUBYLIB` of ours would be lost to a script that sets its own."""
        is_ruby = not _PROGRAMS.isdisjoint(scope.words) or any(word.endswith(".rb") for word in scope.words)
        if not is_ruby:
            return {}
        reporter = Path(shutil.copy(_REPORTER, orders.folder)) if " " in str(_REPORTER) else _REPORTER
        if " " in str(reporter):
            return {}
        return {"RUBYOPT": f"{os.getenv('RUBYOPT', '')} -r{reporter.as_posix()}".strip()}

    def readable(self, output: str) -> str:
        """Ruby prints an error first, and its libraries' frames would push it out of the end that is shown."""
        return _FRAME_IN_LIBRARY.sub("", output)


def _uses_minitest(read: Read) -> bool:
    """Its specs may lie in `spec/` too."""
    return "minitest" in (read("spec/spec_helper.rb") or "") and not read(".rspec")
