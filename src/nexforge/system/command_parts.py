"""What a shell command runs, reads and writes, as far as its text shows."""

import contextlib
import glob
import itertools
import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_INNER_SHELLS, MAX_WRAPPER_WORDS, MAX_GLOBBED = 5, 20, 1000

# Each runs the command that follows it.
_WRAPPERS = re.compile(
    r"timeout|time|nice|nohup|stdbuf|command|builtin|noglob|xargs|env|sudo|doas|exec|setsid|watch|find"
)
_SHELLS = ("sh", "bash", "zsh", "dash")
_READERS = re.compile(
    r"""cat|tac|nl|head|tail|less|more|bat|sed|g?awk|[ef]?grep|rg|ag|cut|paste|sort|uniq|diff|cmp|comm|jq|yq|strings
      | xxd|od|hexdump|base64|iconv|dd|cp|mv|ln|scp|rsync|tar|zip|gzip|zcat|sqlite3|git|type|get-content""",
    re.VERBOSE,
)
_READERS_OF_FOLDERS = re.compile(r"[ef]?grep|rg|ag|diff|cp|mv|scp|rsync|tar|zip")
_WRITERS = ("rm", "rmdir", "unlink", "mv", "tee", "touch", "truncate", "chmod", "mkdir", "shred")
_WRITERS_OF_LAST = ("cp", "ln", "rsync", "install")


class CommandParts(Struct):
    """`commands` has each simple command, also without what wraps it. A folder stands for all that is in it."""

    commands: list[str] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)


def parts_of(command: str, folder: Path) -> CommandParts:
    reader = _Reader(folder)
    reader.add_script(command, depth=0)
    return reader.parts


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.parts = CommandParts()
        self._folders = [folder]  # every one that a `cd` has led to, since a subshell may have come back

    def add_script(self, script: str, depth: int) -> None:
        from ast_grep_py import SgRoot

        script = script.encode(errors="replace").decode().replace("\\\n", "")
        self.parts.commands.append(script.strip())
        kinds = [{"kind": "command"}, {"kind": "file_redirect"}, {"kind": "redirected_statement"}]
        for node in SgRoot(script, "bash").root().find_all(any=kinds):  # type: ignore[arg-type]
            if node.kind() == "command":
                self._add_command(_words_of(node), depth)
            elif node.kind() == "file_redirect":
                self._add_redirect(node)
            else:
                self.parts.commands.append(node.text())

    def _add_redirect(self, node: "SgNode") -> None:
        if target := node.field("destination"):
            is_read = node.text().lstrip("0123456789").startswith("<")
            paths = self.parts.read if is_read else self.parts.written
            paths += self._paths([_unquoted(target.text())])

    def _add_command(self, words: list[str], depth: int) -> None:
        if not words:
            return
        is_wrapped = _WRAPPERS.fullmatch(_program(words[0])) and words[:2] != ["command", "-v"]
        starts = min(len(words), MAX_WRAPPER_WORDS) if is_wrapped else 1
        for start in range(starts):
            program, arguments = _program(words[start]), words[start + 1 :]
            self.parts.commands += [" ".join(words[start:]), " ".join([program, *arguments])]
            self._add_files(program, arguments)
            if program == "cd":
                self._folders += self._paths(arguments[-1:])[-1:]
            if depth < MAX_INNER_SHELLS and (inner := _inner_script(program, arguments)):
                self.add_script(inner, depth + 1)

    def _add_files(self, program: str, arguments: list[str]) -> None:
        options = [word for word in arguments if word.startswith("-")]
        names = [word for word in arguments if not word.startswith("-")]
        if _READERS.fullmatch(program):
            self.parts.read += self._read_by(program, names, options)
        is_in_place = program in ("sed", "perl") and any(re.match(r"-[a-zA-Z]*i|--in-place", each) for each in options)
        if program in _WRITERS or is_in_place:
            self.parts.written += self._paths(names[:-1] if program == "mv" else names)
        if program in (*_WRITERS_OF_LAST, "mv"):
            for target in self._paths(names[-1:]):
                inside = [target / Path(name).name for name in names[:-1]]
                self.parts.written += inside if _is_folder(target) else [target]

    def _read_by(self, program: str, names: list[str], options: list[str]) -> list[Path]:
        if program in ("cp", "mv", "ln", "scp", "rsync"):
            names = names[:-1]
        elif program in ("git", "dd"):
            names = [re.split("[:=]", name)[-1] for name in names]  # as in `HEAD:path` and `if=path`
        is_recursive = any(re.match(r"-[a-zA-Z]*[rR]|--recursive", each) for each in options)
        searches_here = program in ("rg", "ag") or (program.endswith("grep") and is_recursive)
        if searches_here and len(names) < 2:
            names = ["."]
        paths = [path for path in self._paths(names) if os.path.lexists(path)]
        if _READERS_OF_FOLDERS.fullmatch(program):
            return paths
        return [path for path in paths if not _is_folder(path)]

    def _paths(self, names: list[str]) -> list[Path]:
        paths: list[Path] = []
        for folder in dict.fromkeys([self._folders[0], self._folders[-1]]):
            for name in names:
                name = re.sub(r"^\$\{?PWD\b\}?", ".", name)
                name = os.path.expanduser(re.sub(r"^\$\{?HOME\b\}?", "~", name))  # noqa: PTH111
                paths.append(folder / name)
                with contextlib.suppress(OSError, ValueError):
                    found = glob.iglob(name, root_dir=folder) if glob.has_magic(name) else ()  # noqa: PTH207
                    paths += [folder / each for each in itertools.islice(found, MAX_GLOBBED)]
        return paths


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (a Path raises for a long name)


def _words_of(command: "SgNode") -> list[str]:
    """Without the variables that are set before it."""
    parts = [each for each in command.children() if each.kind() not in ("variable_assignment", "file_redirect")]
    return [_unquoted(each.text()) for each in parts]


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _program(word: str) -> str:
    return word.rpartition("/")[2].lower().removesuffix(".exe")


def _inner_script(program: str, arguments: list[str]) -> str:
    if program == "eval":
        return " ".join(arguments)
    for option, script in itertools.pairwise(arguments):
        if program in _SHELLS and re.fullmatch(r"-[a-z]*c", option):
            return script
    return ""
