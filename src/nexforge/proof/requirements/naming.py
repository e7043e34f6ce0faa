"""Finds the tests, checks and files that the words of a `MET` line name."""

import difflib
import functools
import heapq
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nexforge.proof.protection.edited_tests import EditedFile, is_a_file
from nexforge.proof.test_results.report import ReportedTest, is_named

MAX_NAMES = 200  # that are looked up for one requirement
MAX_NEAREST, MAX_COMPARED = 3, 200

_CODE_SPAN = re.compile(r"(`++)(.+?)\1(?!`)")
_QUOTED_TITLE = re.compile(r"""(?<!\S)["“]([^"”]+)["”]""")
# What stands in square brackets is a test's parameters, and may hold any of these separators.
_ITEM = re.compile(r"(?:\[[^\[\]\n]*+\]|[^,;，；、\n])+")
_WORD = re.compile(r"(?:\[[^\[\]\n]*+\]|[^\s()（）])+")
_LOOKS_LIKE_A_NAME = re.compile(r"\w(?:::|[_/#.])\w|^[Tt]est[A-Z0-9_]|^[A-Z]{4,}$")
_BETWEEN_PARTS = re.compile(r"::| [>›] |[./#]")
_PLACE_IN_FILE = re.compile(r"(?::\d+(?:-\d+)?|#.*)$")


@dataclass(frozen=True)
class Named:
    """What one name stands for: a test with its cases, a group of tests, or a check with all its tests."""

    name: str
    tests: frozenset[str]


@dataclass
class Reading:
    """What the words for one requirement name."""

    found: list[Named] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


class Names:
    """All that can be named. A check counts as a test too, whose id is its command."""

    def __init__(self, tests_by_check: Mapping[str, Sequence[ReportedTest]], files: Sequence[EditedFile]) -> None:
        """`files` are those that the work has changed."""
        self._tests_by_check = tests_by_check
        self.tests = {test.id: test for tests in tests_by_check.values() for test in tests}
        self._named_by = functools.cache(self._look_up)  # many requirements may name one large check
        self.files = {file.name: file for file in files}

    @property
    def has_no_ids(self) -> bool:
        return not self.tests

    def tests_in(self, words: str) -> Reading:
        reading = Reading()
        for span in _CODE_SPAN.finditer(words):
            self._read_span(span[2].strip(), reading)
        rest = _CODE_SPAN.sub("\n", words)
        for title in _QUOTED_TITLE.findall(rest):
            if self._add(title, reading):
                rest = rest.replace(title, "\n")
        for line in rest.split("\n"):
            self._read_line(line.strip(), reading)
        return reading

    def files_in(self, words: str) -> tuple[list[str], list[str]]:
        """The changed files that are named, and the names of any others."""
        found = [name for name in self.files if " " in name and name in words]
        unknown = []
        for word in re.split(r"[\s,;，；、`()（）]+", words):
            name = _PLACE_IN_FILE.sub("", _bare(word)).replace("\\", "/").strip("/").casefold()
            meant = [each for each in self.files if name and _is_path_named(each.casefold(), name)]
            if _LOOKS_LIKE_A_NAME.search(word) or name in map(str.casefold, meant) or word.endswith("/"):
                found += meant
                if not meant:
                    unknown.append(_bare(word))
        return list(dict.fromkeys(found)), unknown

    def nearest_tests(self, name: str) -> list[str]:
        """By the last part above all, since a file's name is shared by all its tests."""
        words, functions = set(words_of(name)), self._words_by_function
        alike = heapq.nlargest(MAX_COMPARED, functions, key=lambda each: len(words & functions[each]))

        def likeness(test_id: str) -> float:
            return _likeness(name, test_id) + 2 * _likeness(_last_part(name), _last_part(test_id))

        return sorted(alike, key=likeness, reverse=True)[:MAX_NEAREST]

    def nearest_files(self, name: str) -> list[str]:
        return difflib.get_close_matches(name, list(self.files)[:MAX_COMPARED], MAX_NEAREST, cutoff=0)

    def _read_span(self, span: str, reading: Reading) -> None:
        if self._add(span, reading):
            return
        inner = Reading()
        self._read_line(span, inner)  # it may be a command that runs one test
        reading.found += inner.found
        if not inner.found:
            reading.unknown.append(span)

    def _read_line(self, line: str, reading: Reading) -> None:
        """A title may hold commas and spaces, so the longest reading comes first."""
        for test_id in self._ids_with_spaces:
            if test_id in line:
                reading.found.append(Named(test_id, self._named_by(test_id)))
                line = line.replace(test_id, "\n")
        if " " in line and self._add(line, reading):
            return
        for item in map(_bare, _ITEM.findall(line)):
            if " " in item and self._add(item, reading):
                continue
            if " > " in item:
                reading.unknown.append(item)
                continue
            for word in map(_bare, _WORD.findall(item)):
                is_a_name = _LOOKS_LIKE_A_NAME.search(word)
                if (is_a_name or word == line) and not self._add(word, reading) and is_a_name:
                    reading.unknown.append(word)

    @functools.cached_property
    def _words_by_function(self) -> dict[str, set[str]]:
        return {function: set(words_of(function)) for function in dict.fromkeys(map(function_of, self.tests))}

    @functools.cached_property
    def _ids_with_spaces(self) -> list[str]:
        return sorted((each for each in self.tests if " " in each), key=len, reverse=True)

    def _add(self, name: str, reading: Reading) -> bool:
        if len(reading.found) + len(reading.unknown) >= MAX_NAMES:
            return True
        tests = self._named_by(name)
        if tests:
            reading.found.append(Named(name, tests))
        return bool(tests)

    def _look_up(self, name: str) -> frozenset[str]:
        if name in self._tests_by_check:
            return frozenset([name, *(test.id for test in self._tests_by_check[name])])
        if not re.search(r"\w", name):
            return frozenset()
        tests = list(self.tests.values())
        exact = frozenset(test.id for test in tests if is_named(test.id, name))
        return exact or self._named_loosely(name.replace("\\", "/"), tests)

    def _named_loosely(self, name: str, tests: list[ReportedTest]) -> frozenset[str]:
        """With other separators, without its class, or after the name of a file that its runner does not tell."""
        file_name, _, rest = name.partition("::")
        file = self.files.get(file_name)
        if file or file_name.endswith((".go", ".rs", ".java")):
            tests = [test for test in tests if not is_a_file(test.unit) or test.unit == file_name]
            if not rest:
                return frozenset(test.id for test in tests if file and file.forms_of(test.id)[1])
            name = rest
        wanted = _parts_of(name)
        return frozenset(test.id for test in tests if wanted and wanted[-1] in test.id and _has_parts(test.id, wanted))


def function_of(test_id: str) -> str:
    """The id without its case."""
    subtest = re.match(r"(.*?\b(?:Test|Example|Fuzz)\w*)/", test_id)
    return subtest[1] if subtest else test_id.partition("[")[0]


def words_of(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]", text)]


def _bare(word: str) -> str:
    return word.strip().strip("\"'“”*:：").rstrip(".。").removeprefix("./") or word.strip()


def _parts_of(name: str) -> list[str]:
    return list(filter(None, _BETWEEN_PARTS.split(name)))


def _has_parts(test_id: str, wanted: list[str]) -> bool:
    if "[" not in wanted[-1]:
        test_id = test_id.partition("[")[0]
    parts = iter(_parts_of(test_id))  # each search goes on where the last one ended, so the order must hold too
    return all(part in parts for part in wanted)


def _last_part(name: str) -> str:
    return _BETWEEN_PARTS.split(name.partition("[")[0])[-1]


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one[-200:], other[-200:]).ratio()


def _is_path_named(path: str, name: str) -> bool:
    """By its path, the end of its path, its folder, or its name without the suffix."""
    return f"/{path}".endswith(f"/{name}") or path.startswith(f"{name}/") or posixpath.splitext(path)[0] == name
