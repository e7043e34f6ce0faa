"""The installed programs that a check rests on. They lie outside the snapshots, so each is known by a fingerprint."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
from pathlib import Path

from nexforge.proof.scope import CheckScope, simple_commands
from nexforge.proof.test_runners import ECOSYSTEMS, any_pattern
from nexforge.proof.test_runners.installed import file_bytes
from nexforge.snapshots.scanning import Signature, signature_of
from nexforge.system.shells import current_shell

MAX_HASHED_BYTES = 5_000_000  # a larger file is known by its size and times

_PROGRAMS = any_pattern(lambda patterns: patterns.program, "(?:ba)?sh|{}")


def fingerprints(root: Path, scope: CheckScope) -> dict[str, str]:
    """By the name that `--unprotect` takes: one digest of its files in the project, and one of the others."""
    files: dict[str, set[Path]] = {}
    programs = _programs(root, scope)
    packages = [entry for ecosystem in ECOSYSTEMS for entry in ecosystem.runner_files(root, scope, programs)]
    for name, paths in [*((name, paths) for name, paths in programs.items() if paths), *packages]:
        files.setdefault(name, set()).update(paths)
    found = {}
    for name in sorted(files):
        inside = {path for path in files[name] if path.is_relative_to(root)}
        found[name] = f"{_digest(root, inside)} {_digest(root, files[name] - inside)}"
    return found


def changed_runners(approved: dict[str, str], root: Path, scope: CheckScope, trusts_system: bool) -> list[str]:
    present = fingerprints(root, scope) if approved else {}
    compared = 1 if trusts_system else 2
    return [name for name in approved if approved[name].split()[:compared] != present.get(name, "").split()[:compared]]


def missing_program(command: str, exit_code: int | None, output: str, root: Path) -> str:
    """The program for want of which the command cannot run. One that the work could put in the project is not it."""
    for simple in simple_commands(command):
        word = simple.words[0]
        for ecosystem in ECOSYSTEMS:
            if exit_code and (runner := ecosystem.missing_runner(simple, output)):
                return runner
        if not re.search(rf"(?:^|[\s'\"]){re.escape(word)}(?:[:：'\"]|$)", output, re.MULTILINE):
            continue
        if exit_code == 126 and _is_file(root / word) and not os.access(root / word, os.X_OK):
            return word
        in_project = "/" in word and Path(os.path.normpath(root / word)).is_relative_to(root)
        if (
            exit_code in ((127,) if current_shell().is_posix else (1, 127, 9009))
            and not in_project
            and not shutil.which(word)
        ):
            return word
    return ""


def _programs(root: Path, scope: CheckScope) -> dict[str, list[Path]]:
    names = set(filter(_PROGRAMS.fullmatch, scope.words))
    search = os.environ.get("PATH", "").split(os.pathsep)
    for ecosystem in ECOSYSTEMS:
        more_names, first_folders = ecosystem.indirect_programs(scope)
        names, search = names | more_names, first_folders + search
    path = os.pathsep.join(str(root / folder) for folder in search)
    found = {}
    for name in names:
        if program := shutil.which(name, path=path):
            found[name] = [Path(program)]
    first_words = [each.words[0] for each in simple_commands(scope.command)]
    for word in re.findall(r"[\w.@+:/-]+/[\w.]+", scope.text) + first_words:
        name = Path(word).name.removesuffix(".exe")
        if "/" in word and name in names:
            given = [root / folder / word for folder in scope.folders]
            found.setdefault(name, []).extend(program for program in given if _is_file(program))
    return found


def _digest(root: Path, paths: set[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            name = path.relative_to(root) if path.is_relative_to(root) else path
            digest.update(os.fsencode(name) + _file_digest(path, signature_of(path.stat())))
    return digest.hexdigest()[:24]


@functools.lru_cache(maxsize=20_000)
def _file_digest(path: Path, signature: Signature) -> bytes:
    if signature[0] > MAX_HASHED_BYTES:
        return hashlib.sha256(repr(signature[:2]).encode()).digest()
    return hashlib.sha256(file_bytes(path)).digest()


def _is_file(path: Path) -> bool:
    """A word of a script can be too long for a name."""
    return os.access(path, os.F_OK) and path.is_file()
