"""Reads a check's command line, and the scripts that it leads to, for what it runs."""

import contextlib
import json
import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nexforge.goal.proof.collecting import collected_globs

MAX_SCRIPTS = 50

# These judge the files themselves. To them a test is one more file, and no yardstick.
LINTERS = frozenset({
    "ruff", "mypy", "pyright", "flake8", "pylint", "black", "isort", "eslint", "prettier", "biome", "tsc", "gofmt",
    "golangci-lint", "shellcheck", "rustfmt", "cargo fmt", "cargo clippy", "cargo check", "go vet",
})  # fmt: skip
_INSPECTING_PROGRAMS = frozenset({"grep", "test", "[", "[[", "true", "false", "wc", "ls", "echo"})
_TASK_RUNNERS = frozenset({"npm", "yarn", "pnpm", "bun"})
_INTERPRETERS = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|py|node|tsx|ruby|perl|php|pwsh|powershell|bats")
_PREFIXES = re.compile(r"\w+=.*|!|\{|env|time|exec|if|then|else|do|npx|bunx|timeout|[\d.]+[smh]?|uv|poetry|pipenv|run")
_SCRIPT_WORDS = re.compile(
    r"(?:^|[-_./]|run)(?:test|(?:checks?|verify|validate|specs?|ci|smoke|acceptance|grade|lint|e2e)(?![a-z]))", re.I
)
_ANSWERS = re.compile(r"expected|golden", re.IGNORECASE)
_SCRIPT_ENDING = re.compile(r"(?:^|/)[^./]+$|\.(?:sh|bash|bats|py|[cm]?js|ts|rb|pl|php|ps1|bat|cmd|mk)$")
_WORD = re.compile(r"[\w.:/@+-]+")
_SEPARATORS = "();|&\n`"
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

Read = Callable[[str], str | None]  # a project file's text as approved; None if there was none


@dataclass(frozen=True)
class SimpleCommand:
    """One command of a pipeline or a list, less its prefixes such as `env` and `uv run`."""

    words: tuple[str, ...]
    is_judged: bool  # by its output, which goes to another command or a file

    @property
    def program(self) -> str:
        name = posixpath.basename(self.words[0]).lower().removesuffix(".exe").removesuffix(".cmd")
        if _INTERPRETERS.fullmatch(name) and "-m" in self.words[1:-1]:
            return self.words[self.words.index("-m") + 1]
        return f"{name} {self.words[1]}" if name in ("cargo", "go") and len(self.words) > 1 else name

    @property
    def takes_tests(self) -> bool:
        is_runner = self.program in ("pytest", "unittest", "jest", "vitest", "mocha") or self.words[:2] == (
            "node",
            "--test",
        )
        return is_runner and not any(
            re.match("--(doctest|cov|require|import|findRelated)|-r$", word) for word in self.words
        )

    @property
    def script(self) -> str | None:
        if self.program in (".", "source"):  # what a check loads into its own shell is the subject
            return next(filter(_SCRIPT_WORDS.search, self.words[1:2]), None)
        if _INTERPRETERS.fullmatch(self.program):
            is_inline = {"-c", "-p", "--eval", "--test"} & set(self.words) or self.words[:2] == ("node", "-e")
            return None if is_inline else next((word for word in self.words[1:] if word[:1] not in "-<"), None)
        is_installed = "-m" in self.words[1:3] or re.search(
            r"env\w*/(?:bin|Scripts)/|node_modules/|^/.*/bin/", self.words[0]
        )
        return self.words[0] if "/" in self.words[0] and not is_installed else None


@dataclass(frozen=True)
class CheckScope:
    command: str
    text: str  # the command, and the scripts that it leads to
    words: frozenset[str]  # of that text, each without its folder
    folders: tuple[str, ...]  # where it runs: "" and any that it changes to, with a slash
    named: frozenset[str]  # all that could be a path in the command itself
    check_files: frozenset[str]  # scripts and expected answers; a script need not exist yet
    given_to_runner: frozenset[str]  # a file among these is a test, whatever its name
    collected: frozenset[str]  # globs: so is a file that one of these matches
    only_inspects: bool

    def runs(self, phrase: str) -> bool:
        return bool(re.search(rf"(?<![\w.-]){phrase}(?![\w.-])", self.text))

    @property
    def mentions_tests(self) -> bool:
        return bool(
            re.search(r"test|spec|jest|mocha|check|verify|\b(?:make|tox|nox|mvn|gradlew?)\b", self.command, re.I)
        )

    @property
    def makes(self) -> bool:
        return bool({"make", "gmake"} & self.words)


def simple_commands(line: str, is_judged: bool = False) -> Iterator[SimpleCommand]:
    line = line.replace("\\", "/") if sys.platform == "win32" else line
    lexer = shlex.shlex(re.sub(r"\d?>&\d", "", line), posix=True, punctuation_chars=_SEPARATORS + "<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # an open quote
        tokens = line.split()
    words: list[str] = []
    inner = False
    for token in [*tokens, ";"]:
        if not token or token.strip(_SEPARATORS):
            if token != "$" and (words or not _PREFIXES.fullmatch(token)):
                words.append(token)
            if "$(" in token:
                yield from simple_commands(token.partition("$(")[2], is_judged=True)
            continue
        if words:
            simple = SimpleCommand(tuple(words), is_judged or inner or token == "|" or ">" in words)
            if re.fullmatch(r"(?:ba|da|z)?sh", simple.program) and "-c" in words[:-1]:
                yield from simple_commands(words[words.index("-c") + 1], simple.is_judged)
            else:
                yield simple
        inner = bool(words) and token in ("(", "`")
        words = []


def scope_of(command: str, read: Read, root: str, is_late: bool = False) -> CheckScope:
    commands = list(simple_commands(command))
    moves = [each.words[1] for each in commands if each.program == "cd" and len(each.words) > 1]
    moves += re.findall(r"(?:\s-C|--prefix|--directory)[ =]?([\w./-]+)", command)
    folders = ("", *(f"{name}/" for move in moves for name in _in_project(move, ("",), root)))

    def paths(word: str) -> list[str]:
        return _in_project(word.partition("::")[0], folders, root)

    named = {name for each in commands for word in each.words for name in paths(word)}
    modules = {word for each in commands if each.program == "unittest" for word in each.words}
    named |= {name for word in modules for name in paths(word.replace(".", "/") + ".py")}
    calls_test = any(each.program in _TASK_RUNNERS and {"test", "t"} & set(each.words) for each in commands)
    lines = [_package_scripts(folder, read).get("test", "") for folder in folders] if calls_test else []
    run = commands + [each for line in lines for each in simple_commands(line)]
    # A script is the work's subject if its output is judged or nobody approved it, unless its name says otherwise.
    scripts = [e.script for e in run if e.script and (_SCRIPT_WORDS.search(e.script) or not (e.is_judged or is_late))]
    scripts += [f"{each.program.replace('.', '/')}.py" for each in run if _runs_own_module(each)]
    scripts += re.findall(r"\bmake\b[^;&|]*\s-f\s*([\w./-]+)", command)
    check_files = {name for script in scripts for name in paths(script)}
    texts = {"": command} | {name: read(name) or "" for name in check_files}
    _follow(texts, check_files, folders, paths, read)
    text = "\n".join(texts.values())
    return CheckScope(
        command,
        text,
        frozenset(posixpath.basename(word.lstrip("@-")) for word in _WORD.findall(text)),
        folders,
        frozenset(named),
        frozenset(check_files),
        frozenset(name for each in run if each.takes_tests for word in each.words[1:] for name in paths(word)),
        collected_globs(text, {*folders, *(f"{name}/" for name in named)}, read),
        only_inspects=all(each.program in (*LINTERS, *_INSPECTING_PROGRAMS, "cd", "git") for each in commands),
    )


def _follow(
    texts: dict[str, str],
    check_files: set[str],
    folders: tuple[str, ...],
    paths: Callable[[str], list[str]],
    read: Read,
) -> None:
    """Adds the tasks that the texts call, the test scripts that those name, and any file of expected output."""
    while len(texts) < MAX_SCRIPTS:
        words = {key: {word.lstrip("@-") for word in _WORD.findall(text)} for key, text in texts.items()}
        all_words = set().union(*words.values())
        in_scripts = set().union(*(found for key, found in words.items() if key))
        more = _task_texts(all_words, folders, read)
        for word in sorted(all_words):
            is_script = word in in_scripts and _SCRIPT_WORDS.search(word) and _SCRIPT_ENDING.search(word)
            if is_script or _ANSWERS.search(word):
                found = {name: text for name in paths(word) if name not in texts and (text := read(name)) is not None}
                check_files.update(found)
                more |= {name: text if is_script else "" for name, text in found.items()}
        if more.keys() <= texts.keys():
            return
        texts |= more


def _runs_own_module(simple: SimpleCommand) -> bool:
    return "-m" in simple.words and bool(_SCRIPT_WORDS.search(simple.program))


def _task_texts(words: set[str], folders: tuple[str, ...], read: Read) -> dict[str, str]:
    """The Makefile, and those scripts of `package.json` that are called."""
    programs = {posixpath.basename(word) for word in words}
    texts: dict[str, str] = {}
    for folder in folders:
        if {"make", "gmake"} & programs:
            texts |= {f"{folder}{name}:": text for name in MAKEFILES if (text := read(folder + name))}
        if _TASK_RUNNERS & programs:
            scripts = _package_scripts(folder, read).items()
            texts |= {f"{folder}:{name}": line for name, line in scripts if is_called(name, words)}
    return texts


def _package_scripts(folder: str, read: Read) -> dict[str, str]:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        package = json.loads((read(f"{folder}package.json") or "").removeprefix("\ufeff"))
        return {name: str(line) for name, line in package["scripts"].items()}
    return {}


def is_called(script: str, words: set[str] | frozenset[str]) -> bool:
    """A script of `package.json`. Its pre and post scripts run with it."""
    name = re.sub(r"^(?:pre|post)", "", script)
    return script in words or name in words or (name == "test" and "t" in words)


def _in_project(word: str, folders: tuple[str, ...], root: str) -> list[str]:
    word = word.removeprefix(f"{root}/")
    names = [posixpath.normpath(folder + word) for folder in folders if word and not re.match(r"[-/~]|\w:/", word)]
    return [name for name in names if name != "." and name.partition("/")[0] != ".." and len(name) < 1000]
