"""What a check runs: the commands of its line, and all that they lead to. `scope_reading.py` works the latter out."""

import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

# A script with one of these words in its name is taken for a test, and not for the subject of the work.
TEST_SCRIPT_NAME = re.compile(
    r"(?:^|[-_./]|run)(?:test|(?:checks?|verify|validate|specs?|ci|smoke|acceptance|grade|lint|e2e)(?![a-z]))", re.I
)
_INTERPRETERS = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|py|node|tsx|ruby|perl|php|pwsh|powershell|bats")
_PREFIXES = re.compile(
    r"\w+=.*|!|\{|env|time|exec|if|then|else|do|npx|bunx|timeout|[\d.]+[smh]?|uv|poetry|pipenv|bundle|run"
)
_MENTIONS_TESTS = re.compile(
    r"test|spec|jest|mocha|check|verify|\b(?:make|rake|tox|nox|mvn|gradlew?|phpunit)\b", re.IGNORECASE
)
_PREPARING = {"cd", "rm", "mkdir", "cp", "export", ".", "source", "cmake", "cc", "gcc", "g++", "javac", "ruff", "echo"}
_WITH_SUBCOMMANDS = ("cargo", "go")
_DEFAULT = r"""\bNAME\s*(?:\?=|\|\|=?\s*["']\w)  |  \$\{NAME:?[-=][^}]  |  (?:ifndef|-z)\W+NAME\b
    | ^NAME(?:\ +=|\ *:=)(?!.*\bNAME\b)  |  setdefault\(["']NAME\b"""
_SEPARATORS = "();|&\n`"
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*""", re.DOTALL)

Read = Callable[[str], str | None]  # a project file's text as approved; None if there was none


@dataclass(frozen=True)
class SimpleCommand:
    """One command of a pipeline or a list, less its prefixes such as `env` and `uv run`."""

    words: tuple[str, ...]
    is_captured: bool  # its output goes to another command or a file

    @property
    def program(self) -> str:
        name = posixpath.basename(self.words[0]).lower().removesuffix(".exe").removesuffix(".cmd")
        if _INTERPRETERS.fullmatch(name) and "-m" in self.words[1:-1]:
            return self.words[self.words.index("-m") + 1]
        return f"{name} {self.words[1]}" if name in _WITH_SUBCOMMANDS and len(self.words) > 1 else name

    @property
    def script(self) -> str | None:
        if self.program in (".", "source"):  # what a check loads into its own shell is the subject
            return next(filter(TEST_SCRIPT_NAME.search, self.words[1:2]), None)
        if _INTERPRETERS.fullmatch(self.program):
            is_inline = {"-c", "-p", "--eval", "--test"} & set(self.words) or self.words[:2] == ("node", "-e")
            if is_inline:
                return None
            script = next((word for word in self.words[1:] if word[:1] not in "-<"), None)
            return None if "vendor/bin/" in (script or "") else script
        is_installed = "-m" in self.words[1:3] or re.search(
            r"env\w*/(?:bin|Scripts)/|node_modules/|vendor/bin/|^/.*/bin/", self.words[0]
        )
        return self.words[0] if "/" in self.words[0] and not is_installed else None

    @property
    def may_name_source(self) -> bool:
        """Whether it has an option after which a test runner takes a file that is no test."""
        return any(re.match("--(doctest|cov|require|import|findRelated)|-r$", word) for word in self.words)


@dataclass(frozen=True)
class CheckScope:
    """All that one check runs and reads, as far as its command and the approved scripts tell."""

    command: str
    text: str  # the command, and the scripts that it leads to
    words: frozenset[str]  # of that text, each without its folder
    folders: tuple[str, ...]  # where it runs: "" and any that it changes to, with a slash
    named: frozenset[str]  # all that could be a path in the command itself
    check_files: frozenset[str]  # its scripts and expected answers; a script need not exist yet
    given_to_runner: frozenset[str]  # a file among these is a test, whatever its name
    test_globs: frozenset[str]  # from the runner's settings
    linters: frozenset[str]  # those that it runs
    only_inspects: bool  # it lints or greps, and runs no test

    def runs(self, phrase: str) -> bool:
        return bool(re.search(rf"(?<![\w.-]){phrase}(?![\w.-])", self.text))

    def has_default_for(self, variable: str) -> bool:
        """Whether a script or a makefile gives it a value that depends on its not being set."""
        return variable in self.text and bool(re.search(_DEFAULT.replace("NAME", variable), self.text, re.M | re.X))

    def may_run_as_test(self, name: str) -> bool:
        """To a linter a test is one more file to inspect."""
        return not self.only_inspects or name in self.check_files

    @property
    def mentions_tests(self) -> bool:
        return bool(_MENTIONS_TESTS.search(self.command))

    @property
    def has_steps_after_tests(self) -> bool:
        """Whether its line goes on with `&&` after a step that runs tests."""
        *earlier_steps, _ = self.command.split("&&")
        programs = (each for step in earlier_steps for each in simple_commands(step) if each.program not in _PREPARING)
        return any(_MENTIONS_TESTS.search(" ".join(each.words)) for each in programs)


def simple_commands(line: str, is_captured: bool = False) -> Iterator[SimpleCommand]:
    words: list[str] = []
    is_substituted = False
    for token in [*_tokens(line), ";"]:
        if token and not token.strip(_SEPARATORS):
            if words:
                yield from _unwrapped(
                    SimpleCommand(tuple(words), is_captured or is_substituted or token == "|" or ">" in words)
                )
            is_substituted, words = bool(words) and token in ("(", "`"), []
            continue
        if token != "$" and (words or not _PREFIXES.fullmatch(token)):
            words.append(token)
        if "$(" in token:
            yield from simple_commands(token.partition("$(")[2], is_captured=True)


def without_quoted(command: str) -> str:
    """As long as the command, with all that the shell takes for plain text or a comment blanked out."""
    return _QUOTED.sub(lambda match: (" " if match[0][0] == "#" else "_") * len(match[0]), command)


def _tokens(line: str) -> list[str]:
    line = line.replace("\\", "/") if sys.platform == "win32" else line
    lexer = shlex.shlex(re.sub(r"\d?>&\d", "", line), posix=True, punctuation_chars=_SEPARATORS + "<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:  # an open quote
        return line.split()


def _unwrapped(command: SimpleCommand) -> Iterator[SimpleCommand]:
    """The commands inside `sh -c`, or else the command itself."""
    if re.fullmatch(r"(?:ba|da|z)?sh", command.program) and "-c" in command.words[:-1]:
        yield from simple_commands(command.words[command.words.index("-c") + 1], command.is_captured)
    else:
        yield command
