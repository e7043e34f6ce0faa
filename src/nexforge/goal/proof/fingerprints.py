"""The installed programs that a check rests on. They lie outside the snapshots, so each is known by a fingerprint."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from nexforge.goal.proof.scope import CheckScope, simple_commands
from nexforge.goal.snapshots.scanning import Signature, signature_of

MAX_HASHED_BYTES = 5_000_000  # a larger file is known by its size and times

_PROGRAMS = re.compile(
    r"python[\d.]*|pytest|tox|nox|uv|poetry|node|npm|npx|yarn|pnpm|jest|vitest|mocha|ava|tap|cargo|go|g?make|(?:ba)?sh"
)
_NODE_PACKAGES = {
    "jest": ("jest", "jest-cli", "jest-circus", "expect", "@jest/core", "@jest/expect"),
    "vitest": ("vitest", "@vitest/expect", "@vitest/runner"),
    **{name: (name, "chai") for name in ("mocha", "ava", "tap")},
}
_PYTHON_PACKAGES = {"pytest": ("pytest", "_pytest", "pluggy"), "unittest": ("../unittest",)}
START_UP_HOOKS = "python-start-up-hooks"


def fingerprints(root: Path, scope: CheckScope) -> dict[str, str]:
    """By the name that `--unprotect` takes: one digest of its files in the project, and one of the others."""
    files: dict[str, set[Path]] = {}
    programs = _programs(root, scope)
    for name, paths in [*programs.items(), *_packages(root, scope, programs)]:
        files.setdefault(name, set()).update(paths)
    inside = {name: {path for path in paths if path.is_relative_to(root)} for name, paths in files.items()}
    installed = [name for name in sorted(files) if files[name] or name == START_UP_HOOKS]
    return {name: f"{_digest(root, inside[name])} {_digest(root, files[name] - inside[name])}" for name in installed}


def changed_runners(approved: dict[str, str], root: Path, scope: CheckScope, trusts_system: bool) -> list[str]:
    present = fingerprints(root, scope) if approved else {}
    compared = 1 if trusts_system else 2
    return [name for name in approved if approved[name].split()[:compared] != present.get(name, "").split()[:compared]]


def missing_program(command: str, exit_code: int | None, output: str, root: Path) -> str:
    """The program for want of which the command cannot run. One that the work could put in the project is not it."""
    for simple in simple_commands(command):
        word = simple.words[0]
        if simple.program == "pytest" and exit_code and re.search(r": No module named pytest$", output, re.MULTILINE):
            return "pytest"
        if not re.search(rf"(?:^|[\s'\"]){re.escape(word)}(?:[:：'\"]|$)", output, re.MULTILINE):
            continue
        if exit_code == 126 and _is_file(root / word) and not os.access(root / word, os.X_OK):
            return word
        in_project = "/" in word and Path(os.path.normpath(root / word)).is_relative_to(root)
        if (
            exit_code in ((1, 9009) if sys.platform == "win32" else (127,))
            and not in_project
            and not shutil.which(word)
        ):
            return word
    return ""


def _programs(root: Path, scope: CheckScope) -> dict[str, list[Path]]:
    names = set(filter(_PROGRAMS.fullmatch, scope.words))
    search = os.environ.get("PATH", "").split(os.pathsep)
    if names & {"npm", "npx", "yarn", "pnpm"}:
        names |= {"node", "sh"}
        search = [f"{folder}node_modules/.bin" for folder in scope.folders] + search
    path = os.pathsep.join(str(root / folder) for folder in search)
    found = {name: [Path(program)] for name in names if (program := shutil.which(name, path=path))}
    for word in re.findall(r"[\w.@+:/-]+/[\w.]+", scope.text) + [
        each.words[0] for each in simple_commands(scope.command)
    ]:
        if "/" in word and (name := Path(word).stem if word.endswith(".exe") else Path(word).name) in names:
            given = [root / folder / word for folder in scope.folders]
            found.setdefault(name, []).extend(program for program in given if _is_file(program))
    return found


def _packages(root: Path, scope: CheckScope, programs: dict[str, list[Path]]) -> Iterator[tuple[str, list[Path]]]:
    for runner in _NODE_PACKAGES.keys() & scope.words:
        folders = [root / at / "node_modules" / name for at in scope.folders for name in _NODE_PACKAGES[runner]]
        yield runner, _files_in(folders)
    pythons = [path for name, paths in programs.items() if re.match("py|uv|poetry", name) for path in paths]
    if not pythons:
        return
    prefixes = {each.parent.parent for path in pythons for each in (path, path.resolve())}
    prefixes.add(Path.home() / ".local")
    if {"uv", "poetry"} & scope.words:
        prefixes |= {root / folder / ".venv" for folder in scope.folders}
    sites = [
        site
        for at in prefixes
        for form in ("lib/python3*/site-packages", "Lib/site-packages")
        for site in at.glob(form)
    ]
    for runner in _PYTHON_PACKAGES.keys() & scope.words:
        yield runner, _files_in(site / name for site in sites for name in _PYTHON_PACKAGES[runner])
    yield START_UP_HOOKS, [hook for site in sites for hook in _hand_made_hooks(site)]


def _hand_made_hooks(site: Path) -> list[Path]:
    """Code that Python runs at every start, and that no installed package owns."""
    hooks = [*site.glob("*.pth"), *site.glob("*customize.py"), *site.glob("*customize/__init__.py")]
    hooks = [hook for hook in hooks if hook.suffix == ".py" or re.search(rb"^import\b", _bytes(hook), re.MULTILINE)]
    records = [_bytes(record) for record in site.glob("*.dist-info/RECORD")] if hooks else []
    return [hook for hook in hooks if not any(os.fsencode(f"{hook.name},") in record for record in records)]


def _files_in(folders: Iterable[Path]) -> list[Path]:
    return [
        Path(at, name)
        for folder in folders
        for at, _, names in os.walk(folder)
        for name in names
        if name[-4:] != ".pyc"
    ]


def _digest(root: Path, paths: set[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            name = path.relative_to(root) if path.is_relative_to(root) else path
            digest.update(os.fsencode(name) + _file_digest(path, signature_of(path.stat())))
    return digest.hexdigest()[:24]


@functools.lru_cache(maxsize=20_000)
def _file_digest(path: Path, signature: Signature) -> bytes:
    return hashlib.sha256(_bytes(path) if signature[0] <= MAX_HASHED_BYTES else repr(signature[:2]).encode()).digest()


def _is_file(path: Path) -> bool:
    """A word of a script can be too long for a name."""
    return os.access(path, os.F_OK) and path.is_file()


def _bytes(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""
