"""Which of the project's files a script or a command line names, loads or runs."""

import functools
import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from nexforge.proof.protection.conventions import is_code
from nexforge.proof.protection.protected_files import read_from_project
from nexforge.proof.scope import simple_commands
from nexforge.system.walking import ALWAYS_SKIPPED

MAX_WORDS = 5000  # of one text

_INSTALLED = re.compile(r"(?:^|/)(?:\.?venv|\.git|\.nexforge|node_modules)(?:/|$)")
WORD = re.compile(r"[\w.@+/-]{1,200}")
_JOINED_PARTS = re.compile(r"""["'] ?[/,] ?["']""")  # of a path, as in `folder / "data" / "big.csv"`
_SOURCED = re.compile(
    r"""(?:^|[;&|(])\s*(?:\.|source)\s+["']?(?:\$\(.*?\)"?/|\$\{?\w+\}?"?/)?([\w./-]+)""", re.MULTILINE
)
_PYTHON_IMPORT = re.compile(
    r"""(?:^|[;'"])[ \t]*(?: import[ \t]+(?P<modules>[\w., \t]+)
                           | from[ \t]+(?P<package>[\w.]+)[ \t]+import[ \t(]+(?P<names>[\w, \t]*) )
      | \s-m[ \t]*(?P<run>[\w.]+)""",
    re.MULTILINE | re.VERBOSE,
)
_OTHER_IMPORT = re.compile(r"""(?:from|require(?:_relative)?|import|include)[ \t(]*["']([\w./-]+)["']""")
_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".rb", "/index.js", "/index.ts")


class References:
    """A reader of one project's files. `source` is the file that a text is from, or nothing for a command line."""

    def __init__(self, root: Path, shown_at: Path, folders: Sequence[str]) -> None:
        """`shown_at` is the project's path as commands see it, and `folders` are where the command runs."""
        self._root, self._prefix, self._folders = root, f"{shown_at.as_posix()}/", folders
        self.read = functools.cache(lambda name: read_from_project(root, name) or "")

    def names(self, text: str, source: str) -> list[str]:
        return self.paths(WORD.findall(text) + WORD.findall(_JOINED_PARTS.sub("/", text)), source)

    def sources(self, text: str, source: str) -> list[str]:
        """Those that it reads into its own shell."""
        return self.paths(_SOURCED.findall(text), source)

    def is_shell(self, name: str) -> bool:
        return name.endswith((".sh", ".bash", ".ps1", ".cmd", ".bat")) or bool(re.match(r"#!.*sh\b", self.read(name)))

    def loads(self, text: str, source: str) -> Iterator[str]:
        for module in python_modules(text):
            yield from self.module_files(module, source)
        imported = (word + ending for word in _OTHER_IMPORT.findall(text) for ending in _ENDINGS)
        yield from (name for name in self.paths(list(imported), source) if name[-1] != "/")
        if not source or self.is_shell(source):
            yield from (name for line in text.splitlines() for name in self.scripts_in(line, source))

    def scripts_in(self, line: str, source: str) -> list[str]:
        found = []
        for command in simple_commands(line):
            script = command.script or command.words[0]  # as in `uv run train.py`
            if command.script or is_code(script):
                found += self.paths([script], source)
            if "-m" in command.words:
                module = command.program.replace(".", "/")
                found += self.paths([f"{module}.py", f"{module}/__main__.py"], source)
        return [name for name in found if name[-1] != "/"]

    def module_files(self, module: str, source: str) -> list[str]:
        return self.paths([f"{top}{module}{end}" for top in ("", "src/") for end in (".py", "/__init__.py")], source)

    def paths(self, words: list[str], source: str) -> list[str]:
        """The project's files and folders that these words name, from where the command runs or beside `source`."""
        found: list[str] = []
        for word in itertools.islice(dict.fromkeys(words), MAX_WORDS):
            word = word.removeprefix(self._prefix).lstrip("/")  # as after `$DIR`
            for folder in dict.fromkeys([*self._folders, posixpath.dirname(source)]):
                name = posixpath.normpath(posixpath.join(folder, word))
                if word.strip("./") and not (
                    name.startswith("..") or name in ALWAYS_SKIPPED or _INSTALLED.search(name)
                ):
                    found += filter(None, [self._existing(name)])
        return list(dict.fromkeys(found))

    def _existing(self, name: str) -> str:
        try:
            if (self._root / name).is_dir():
                return f"{name}/"
            return name if (self._root / name).is_file() else ""
        except OSError:  # a word that cannot be a name
            return ""


def python_modules(text: str) -> Iterator[str]:
    """As paths with no ending. `from a import b` may mean either `a` or `a/b`."""
    for found in _PYTHON_IMPORT.finditer(text):
        listed = [part.split()[0] for part in (found["modules"] or found["names"] or "").split(",") if part.strip()]
        package = found["package"] or ""
        if package:
            modules = [package, *(f"{package}.{name}" for name in listed)]
        else:
            modules = listed or [found["run"] or ""]
        for module in modules:
            yield module.strip(".").replace(".", "/")
