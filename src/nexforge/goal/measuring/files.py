"""Tells the measure's own files from what it measures: `bench.py` loads both its helper and the code to be made faster.

No reading of a script can be sure of that, so approval shows the result, and the user and the plan can change it.
"""

import functools
import itertools
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from nexforge.goal.machine.facts import Measure
from nexforge.goal.measuring.references import WORD, References, python_modules
from nexforge.proof.protection.conventions import is_code
from nexforge.proof.protection.protected_files import read_from_project
from nexforge.proof.scope import simple_commands
from nexforge.proof.scope_reading import scope_of
from nexforge.proof.terms import MeasureFiles
from nexforge.system.walking import walk

MAX_FOLLOWED_FILES, MAX_SEARCHED_FILES = 50, 3000

_MEASURING_NAME = re.compile(
    r"bench|measure|harness|workload|(?<![a-z])(?:perf|evals?|evaluate|scor(?:e|ing)|metrics?|tim(?:er?|ing|eit))(?![a-z])",
    re.IGNORECASE,
)
_MEASURING_FOLDER = re.compile(r"(?:.*/)?(?:bench(?:es|marks?|marking)?|perf|performance|evals?|measures?)/", re.I)
_DATA_NAME = re.compile(
    r"(?<![a-z])(?:data(?:sets?)?|inputs?|fixtures?|corpus|samples?|cases|expected|golden)(?![a-z])", re.IGNORECASE
)
_SOURCE_FOLDER = re.compile(r"(?:^|/)(?:src|lib|app|pkg|internal|cmd)/")
_TOOL_FOLDER = re.compile(r"(?:scripts|tools)/")
_BUILD_FOLDER = re.compile(r"(?:^|/)(?:build|dist|target|out)/")
# Not code to `is_code`, and yet the work's subject rather than a measure's data.
_WRITTEN_BY_HAND = re.compile(
    r"\.(?:html?|s?css|md|rst|vue|svelte|zig|pyx|cu|hs|jl|r|scala|dart|asm|s|mod|lock)$"
    r"|(?:^|/)(?:Makefile|Dockerfile|CMakeLists\.txt|package\.json|(?:Cargo|pyproject)\.toml|pom\.xml|requirements[^/]*|\.git\w+)$",
    re.IGNORECASE,
)
_BUILDS = re.compile(
    r"(?<![\w./-])(?:g?make|cmake|ninja|meson|bazel|cargo|rustc|go (?:run|build|test)|g?cc|[gc]\+\+|clang(?:\+\+)?"
    r"|javac|mvn|(?:\./)?gradlew?|dotnet|swift|zig|tsc|(?:run|yarn|pnpm) build)(?![\w.-])"
)


def measure_files(
    root: Path, shown_at: Path, measure: Measure, goal: str, is_freed: Callable[[str], bool]
) -> MeasureFiles:
    """Blocking. `shown_at` is the project's path as commands see it."""
    return _Finder(root, shown_at, measure, goal, is_freed).find()


class _Finder:
    """One search, from the measure's command through the scripts that are its own."""

    def __init__(
        self, root: Path, shown_at: Path, measure: Measure, goal: str, is_freed: Callable[[str], bool]
    ) -> None:
        self._root, self._measure, self._is_freed = root, measure, is_freed
        self._scope = scope_of(measure.command, functools.partial(read_from_project, root), shown_at.as_posix(), True)
        self._files = References(root, shown_at, self._scope.folders)
        self._goal_words = {word.strip(".") for word in WORD.findall(goal.replace("\\", "/"))}
        self._own: list[str] = []  # code
        self._reached: dict[str, bool] = {}  # all else that is named, and whether it is loaded or run

    def find(self) -> MeasureFiles:
        self._find_own_code()
        texts = [self._measure.command, *(self._files.read(name) for name in self._own if self._files.is_shell(name))]
        builds = any(map(_BUILDS.search, texts))
        others = [name for name in self._reached if name not in self._own]
        built = [name for name in others if name[-1] != "/" and self._is_built(name)]
        has_subject = bool(builds or built or any(map(is_code, others)))
        data = [name for name in others if name not in built and self._is_data(name, has_subject)]
        code = list(filter(is_code, others))
        own = {name if self._holds_subject(name, code) else _widened(name) for name in (*self._own, *data)}
        if "bench" in self._measure.command:  # as `cargo bench` finds them
            folders = self._files.paths(["benches", "bench", "benchmarks"], "")
            own.update(name for name in folders if name[-1] == "/" and not self._holds_subject(name, code))
        outermost = (name for name in own if not any(name != each and _is_in(name, each) for each in own))
        listed = sorted(name for name in outermost if not self._is_freed(name))
        return MeasureFiles(tuple(listed), tuple(sorted(self._shadows())), () if builds else tuple(built), builds)

    def _find_own_code(self) -> None:
        command = self._measure.command
        self._own += filter(self._is_own_script, self._files.scripts_in(command, ""))
        self._follow(command, "")
        # A Makefile or a package.json has other tasks too, so only names tell what is the measure's there.
        for name in filter(is_code, self._files.names(self._scope.text.removeprefix(command), "")):
            is_script = name.endswith((".py", ".sh", "js")) and _is_measuring(name)
            if (is_script or "bench" in name or _TOOL_FOLDER.match(name)) and not self._is_subject(name):
                self._own.append(name)
        self._follow_own()
        code = [name for name in self._reached if is_code(name) and name not in self._own]
        if subjects := [*filter(self._is_subject, code), *filter(self._is_freed, self._own)]:
            # The subject is known, so what only the measure loads is a helper.
            self._own += [name for name in code if self._reached[name] and name not in subjects]
            self._follow_own()

    def _is_own_script(self, name: str) -> bool:
        """What prints the number is the measure. What is merely timed may be the very program to be made faster."""
        if not self._files.read(name) or self._is_built(name):
            return False
        if _is_measuring(name):
            return True
        if self._measure.kind != "faster":
            commands = simple_commands(self._measure.command)
            is_counted = any(each.program == "wc" for each in commands)  # its output is what is measured
            return not is_counted
        if self._is_named_by_goal(name) or _SOURCE_FOLDER.search(name) or self._is_in_package(name):
            return False
        is_library_user = any(
            self._is_used_elsewhere(each, name) for each in self._files.loads(self._files.read(name), name)
        )
        return self._files.is_shell(name) or is_library_user

    def _follow_own(self) -> None:
        """The list grows meanwhile."""
        for name in itertools.islice(self._own, MAX_FOLLOWED_FILES):
            self._follow(self._files.read(name), name)

    def _follow(self, text: str, source: str) -> None:
        loaded, sourced = set(self._files.loads(text, source)), self._files.sources(text, source)
        for name in dict.fromkeys([*sorted(loaded), *self._files.names(text, source)]):
            self._reached[name] = self._reached.get(name, False) or name in loaded
            folder = posixpath.dirname(name)
            is_beside = name in loaded and folder and folder == posixpath.dirname(source)
            looks_own = name in sourced or (is_code(name) and (is_beside or _is_measuring(name)))
            if looks_own and name not in self._own and not self._is_subject(name):
                self._own.append(name)

    def _is_subject(self, name: str) -> bool:
        if self._is_named_by_goal(name) or self._is_freed(name):
            return True
        if _MEASURING_FOLDER.match(name):
            return False
        return bool(_SOURCE_FOLDER.search(name)) or self._is_in_package(name) or self._is_used_elsewhere(name)

    def _is_used_elsewhere(self, name: str, but_for: str = "") -> bool:
        """By a test, or by any other code that is not the measure's."""
        if _SOURCE_FOLDER.search(name) or self._is_in_package(name):
            return True
        stem = posixpath.basename(name).partition(".")[0]
        for other in self._code_files:
            is_outside = other not in (name, but_for, *self._own) and not _is_benchmark(other)
            if is_outside and stem in (text := self._files.read(other)):
                words = [word for word in WORD.findall(text) if stem in word]
                if name in (*self._files.loads(text, other), *self._files.paths(words, other)):
                    return True
        return False

    def _is_data(self, name: str, has_subject: bool) -> bool:
        if name[-1] == "/":
            is_package = (self._root / name / "__init__.py").exists()
            return bool(
                _DATA_NAME.search(posixpath.basename(name[:-1])) and not is_package and (has_subject or self._own)
            )
        if is_code(name) or _WRITTEN_BY_HAND.search(name):
            return False
        return has_subject or bool(self._own and _DATA_NAME.search(name) and not self._is_named_by_goal(name))

    def _is_built(self, name: str) -> bool:
        is_program = name.endswith(".exe") or (name in self._scripts and not self._files.read(name))
        return bool(is_program or _BUILD_FOLDER.search(name))

    def _is_named_by_goal(self, name: str) -> bool:
        """A goal that says "make bench.py faster" names its measure, and not what is to change."""
        return not _is_measuring(name) and not self._goal_words.isdisjoint([name, posixpath.basename(name)])

    def _is_in_package(self, name: str) -> bool:
        return "/" in name and (self._root / posixpath.dirname(name) / "__init__.py").exists()

    def _holds_subject(self, name: str, code: list[str]) -> bool:
        return any(_is_in(each, _widened(name)) and self._is_subject(each) for each in code)

    def _shadows(self) -> set[str]:
        """Python looks beside a script first, so a new `time.py` there would be the script's clock."""
        found = set()
        for script in (name for name in self._own if name.endswith(".py")):
            for module in {each.partition("/")[0] for each in python_modules(self._files.read(script))} - {
                "",
                ".",
                "..",
            }:
                if not self._files.module_files(module, script):
                    found |= {posixpath.join(posixpath.dirname(script), module + end) for end in (".py", "/")}
        return found

    @property
    def _scripts(self) -> list[str]:
        texts = {"": self._measure.command} | {
            name: self._files.read(name) for name in self._own if self._files.is_shell(name)
        }
        found: list[str] = []
        for name, text in texts.items():
            for line in text.splitlines():
                found += self._files.scripts_in(line, name)
        return found

    @functools.cached_property
    def _code_files(self) -> list[str]:
        names = (name for name, entry in walk(self._root, self._root) if is_code(name) and entry.is_file())
        return list(itertools.islice(names, MAX_SEARCHED_FILES))


def _is_measuring(name: str) -> bool:
    return bool(_MEASURING_FOLDER.match(name) or _MEASURING_NAME.search(posixpath.basename(name)))


def _is_benchmark(name: str) -> bool:
    """A test of `score.py` has a measuring name, and is none."""
    return _is_measuring(name) and ("bench" in name.lower() or "test" not in name.lower())


def _widened(name: str) -> str:
    """All of a folder of benchmarks is the measure's."""
    found = _MEASURING_FOLDER.match(name)
    return found[0] if found else name


def _is_in(name: str, entry: str) -> bool:
    return name == entry or (entry.endswith("/") and name.startswith(entry))
