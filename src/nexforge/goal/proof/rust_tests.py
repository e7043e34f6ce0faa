"""Rust keeps tests in the file that they test, so there the tests are protected and the rest is not."""

import re

_NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \bb?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*+" | '(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'""",
    re.DOTALL | re.VERBOSE,
)
_ITEM = re.compile(
    r"""(?P<attributes>(?:\#\[[^\[\]]*+(?:\[[^\[\]]*+\][^\[\]]*+)*+\]\s*+)++)
        (?:pub(?:\([^)]*+\))?\s++)?(?:async\s++)?(?P<kind>mod|fn)\s++(?P<name>\w++)[^{;]*+[{;]""",
    re.VERBOSE,
)
_MARKS = {"mod": re.compile(r"cfg\((?:(?:all|any)\(\s*)?test\b"), "fn": re.compile(r"\[(?:\w+::)*\w*test\b")}


def with_tests_of(source: str, approved: str, keep_new: bool) -> str:
    """`source` with the approved test modules and functions in place of its own."""
    wanted = {key: approved[start:end] for key, (start, end) in _tests_in(approved).items()}
    parts, position = [], 0
    for key, (start, end) in _tests_in(source).items():
        parts += [source[position:start], wanted.pop(key, source[start:end] if keep_new else "")]
        position = end
    return "".join([*parts, source[position:], *(f"\n{test}\n" for test in wanted.values())])


def tests_text(source: str) -> str:
    return "\n".join(source[start:end] for start, end in _tests_in(source).values())


def _tests_in(source: str) -> dict[tuple[str, int], tuple[int, int]]:
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), source)
    spans: dict[tuple[str, int], tuple[int, int]] = {}
    position = 0
    while item := _ITEM.search(code, position):
        position = item.end()
        if _MARKS[item["kind"]].search(item["attributes"]):
            position = _closed(code, position) if item[0].endswith("{") else position
            spans[item["name"], sum(name == item["name"] for name, _ in spans)] = (item.start(), position)
    return spans


def _closed(code: str, position: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(code, position):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(code)
