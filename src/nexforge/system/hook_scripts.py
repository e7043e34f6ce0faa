"""Notices that a script of the user's hooks was edited under the sandbox. Run outside it, that would be a way out.

An edit is known by the script's content. So it is still known in a later goal and after a merge, and it is forgotten
when the user edits the script, or runs `nf --trust`. All here blocks.
"""

import contextlib
import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from nexforge.base.storage import read_or_empty, write_json
from nexforge.base.text import texts_in_quotes
from nexforge.config.places import Places, typed_path
from nexforge.config.settings import Settings
from nexforge.system.sandbox import Sandbox

MAX_SCRIPTS, MAX_WORDS, MAX_READ_BYTES = 500, 1000, 1_000_000  # for one command

_WORD = re.compile(r"[\w.~/@*+-]+")
_PROGRAM_ENDINGS = (".py", ".js", ".cjs", ".mjs", ".ts", ".rb", ".pl", ".php", ".lua")
_SCRIPT_ENDINGS = (*_PROGRAM_ENDINGS, ".sh", ".bash", ".zsh", ".mk")
_LOADS_OR_RUNS = re.compile(r"^.*(?:import|require|include|exec|spawn|subprocess|system|run_path).*", re.MULTILINE)
# Programs that run what the project's own files tell them to, although the command names none of these.
_READ_BY = {
    "npm|npx|pnpm|yarn|bun|husky|lint-staged": "package.json .npmrc .yarnrc.yml .lintstagedrc* .husky/*",
    "g?make": "Makefile makefile GNUmakefile",
    "just|task|rake": "justfile Justfile Taskfile.y*ml Rakefile",
    "pre.commit|prek|lefthook": ".pre-commit-config.yaml lefthook.y*ml",
    "eslint|prettier|jest|vitest|mocha": "*.config.*js *.config.*ts .*rc.*js .*rc .*rc.json",
    "pytest|tox|nox": "conftest.py test*.py tests/**/*.py tox.ini noxfile.py",
    "uv|poetry|pdm|hatch|mypy": "pyproject.toml setup.py mypy.ini",
    "cargo": "build.rs .cargo/config.toml",
    "gradlew?|mvnw?": "*.gradle *.gradle.kts pom.xml",
}


class _Watched(Struct, frozen=True):
    """The scripts' digests before the sandboxed work that is under way, by command and by path."""

    version: Literal[1] = 1
    digests: dict[str, dict[str, str]] = {}


class _Edited(Struct, frozen=True):
    """The digests of what sandboxed work has made of scripts."""

    version: Literal[1] = 1
    digests: frozenset[str] = frozenset()


class HookScripts:
    """The watch over the scripts of the user's hooks, of `on_finish` and of git's hooks."""

    def __init__(self, sandbox: Sandbox, settings: Settings) -> None:
        self._sandbox, self._places = sandbox, sandbox.places
        self._commands = [*(hook.command for hook in settings.hooks), settings.goal.on_finish]
        self.is_watching = False

    def begin_watching(self) -> None:
        """Before anything runs in the sandbox."""
        self.end_watching()  # after a kill
        if digests := self._present_digests():
            self._places.make_private()
            write_json(_watched_file(self._places), _Watched(digests=digests))
        self.is_watching = True

    def end_watching(self) -> None:
        self.is_watching = False
        self._note_edits(read_or_empty(_watched_file(self._places), _Watched).digests)
        _watched_file(self._places).unlink(missing_ok=True)

    @contextlib.contextmanager
    def watching_merge(self) -> Iterator[None]:
        """A merge may mix a known edit with one of the user's, which gives a content that is not known yet."""
        has_edits = bool(read_or_empty(_edited_file(self._places), _Edited).digests)
        before = self._present_digests() if has_edits else {}
        try:
            yield
        finally:
            self._note_edits(before)

    def _present_digests(self) -> dict[str, dict[str, str]]:
        git_hooks = map(command_of_git_hook, self._sandbox.git_files.hooks)
        commands = filter(None, [*self._commands, *git_hooks])
        return {command: _digests(self._places, command) for command in commands}

    def _note_edits(self, earlier_digests: dict[str, dict[str, str]]) -> None:
        places, changed = self._places, set()
        for command, before in earlier_digests.items():
            now = _digests(places, command)
            changed |= {digest for path, digest in now.items() if digest != before.get(path)}
        if changed:
            known = read_or_empty(_edited_file(places), _Edited).digests
            places.of_checkout.make_private()
            write_json(_edited_file(places), _Edited(digests=known | changed))


def edited_scripts(places: Places, command: str) -> list[str]:
    """The names of those that this command would run, if sandboxed work has edited them."""
    edited = read_or_empty(_edited_file(places), _Edited).digests
    before = read_or_empty(_watched_file(places), _Watched).digests.get(command)
    if before is None and not edited:
        return []
    names = []
    for path, digest in _digests(places, command).items():
        if digest in edited or (before is not None and digest != before.get(path)):
            names.append(path.removeprefix(f"{places.project}{os.sep}"))
    return names


def command_of_git_hook(hook: Path) -> str:
    return f"'{hook}'"


def accept_edited_scripts(places: Places) -> None:
    _edited_file(places).unlink(missing_ok=True)


def _digests(places: Places, command: str) -> dict[str, str]:
    """Of the scripts that the command names, of those that these name, and so on. The nearest come first."""
    digests: dict[str, str] = {}
    waiting = [(word, places.project) for word in _words_in(command)]
    seen = set(waiting)
    for word, folder in itertools.islice(waiting, MAX_WORDS):
        for script in _scripts_named(word, folder, places):
            if str(script) in digests or len(digests) >= MAX_SCRIPTS:
                continue
            with contextlib.suppress(OSError), script.open("rb") as file:
                start = file.read(MAX_READ_BYTES)
                digests[str(script)] = hashlib.sha256(start + b"%d" % script.stat().st_size).hexdigest()
                further = [(inner_word, script.parent) for inner_word in _words_of_script(script, start)]
                waiting += [each for each in further if each not in seen]
                seen.update(further)
    return digests


def _words_of_script(script: Path, start: bytes) -> list[str]:
    """Those that may name another script. An installed package is taken as a whole."""
    if b"\0" in start or {"node_modules", "site-packages"}.intersection(script.parts):
        return []
    text = start.decode(errors="replace")
    if script.suffix in _PROGRAM_ENDINGS:
        text = "\n".join(_LOADS_OR_RUNS.findall(text))
    return _words_in(text)


def _words_in(text: str) -> list[str]:
    return list(dict.fromkeys([*_WORD.findall(text), *texts_in_quotes(text)]))


def _scripts_named(word: str, folder: Path, places: Places) -> Iterator[Path]:
    top = places.repository or places.project
    for programs, patterns in _READ_BY.items():
        if re.fullmatch(programs, word.rpartition("/")[2]):
            for pattern in patterns.split():
                yield from sorted(places.project.glob(pattern))
    for start in dict.fromkeys([places.project, top, folder]):
        yield from filter(_is_script, _paths_for(word, start, places))
    for on_path in map(Path, os.get_exec_path()):
        if on_path.is_relative_to(top) and _is_script(on_path / word):
            yield on_path / word


def _paths_for(word: str, start: Path, places: Places) -> list[Path]:
    """A word may be a path, a pattern, the end of `$SOME_FOLDER/path`, or a module."""
    if places.worktree and "/.git/" not in word:  # git's hooks lie in the checkout alone
        word = word.replace(f"{places.checkout_top}/", f"{places.worktree}/")
    name = re.sub(r"^\w*/", "", word)
    if "*" in word:
        with contextlib.suppress(ValueError, NotImplementedError):
            return [] if word.strip("*./") == "" or "**" in word else sorted(start.glob(word))
        return []
    module = word.lstrip("./").replace(".", "/")
    names = [name, f"{word}.js", f"{word}.ts", f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py"]
    paths = [start / typed_path(word), *(start / each for each in names), start / "node_modules/.bin" / word]
    return [Path(os.path.normpath(path)) for path in paths]


def _is_script(path: Path) -> bool:
    """A log that a hook writes is none. Nor is one of the system's programs, which no sandbox can change."""
    if path.parts[1:2] in (("usr",), ("bin",), ("sbin",)) and "src" not in path.parts:
        return False
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            return path.suffix in (*_SCRIPT_ENDINGS, "") or os.access(path, os.X_OK)
    return False


def _watched_file(places: Places) -> Path:
    return places.private / "watched_scripts.json"


def _edited_file(places: Places) -> Path:
    return places.of_checkout.private / "edited_scripts.json"
