"""Reads numbers as programs print them and as people type them."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from nexforge.base.errors import UserError
from nexforge.base.text import ESCAPE_CODE, one_line
from nexforge.base.wording import t
from nexforge.goal.machine.facts import MeasureFailure, Target, Unit

MAX_LINE_CHARACTERS = 2000  # of a longer line only the end is read
MAX_MAGNITUDE = 1e100  # its square is still a float
SECONDS = Unit("s", "time", 1)

_SIZES: dict[str, dict[float, str]] = {
    "time": {
        1e-9: "ns nsec nsecs nanosecond nanoseconds 纳秒",
        1e-6: "us μs usec usecs microsecond microseconds 微秒",
        1e-3: "ms msec msecs millisecond milliseconds 毫秒",
        1: "s sec secs second seconds 秒",
        60: "min mins minute minutes 分钟",
        3600: "h hr hrs hour hours 小时",
    },
    "bytes": {
        1: "b byte bytes 字节",
        1e3: "kb",
        1e6: "mb",
        1e9: "gb",
        1e12: "tb",
        2**10: "kib",
        2**20: "mib",
        2**30: "gib",
    },
    "share": {1: "%"},
}
_UNITS = {name: (family, size) for family in _SIZES for size, names in _SIZES[family].items() for name in names.split()}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "万": 1e4, "亿": 1e8}  # of a plain count

_DIGITS = r"(?:\d+(?:[_'’]\d{3})*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
# Digits with all that joins them, so that 1:23.4 or 45/50 is seen whole. One inside a word, as in utf8, is none.
_TOKEN = re.compile(
    rf"""(?<![A-Za-z0-9_.])(?<![A-Za-z]-)
         (?: (?P<clock>(?:(?P<hours>\d+)h\ ?)?(?P<minutes>\d+)m(?:in)?\ ?(?P<seconds>\d+(?:\.\d+)?)s)
           | (?P<figure>(?>[-+]?{_DIGITS}(?:(?:[,.:/-]|\ ?(?:[A-Za-zμ%]{{0,4}}\ ?(?:±|\+/?-))\ ?|\ /\ ){_DIGITS})*))
           | (?P<not_finite>[-+]?(?i:nan|inf|infinity)\b|∞) )
         (?![A-Za-z]*+\d)""",
    re.VERBOSE | re.ASCII,
)
_PLAIN = re.compile(rf"[-+]?{_DIGITS}", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_LAST_OF_A_LIST = re.compile(r".*,([-+]?\d+\.\d+(?:[eE][-+]?\d+)?)")
_UNIT = re.compile(r" ?(%|[A-Za-zμ]+|纳秒|微秒|毫秒|秒|分钟|小时|字节|万|亿)(?!\()")


@dataclass(frozen=True)
class Reading:
    """The last number of some output."""

    value: float
    unit: Unit
    line: str
    doubt: Literal["", "several", "comma"] = ""  # it has been read, but may not be what the user meant

    def in_unit(self, wanted: Unit) -> float | MeasureFailure:
        if self.unit.family != wanted.family:
            return MeasureFailure("other_unit", self.line)
        return self.value if self.unit.size == wanted.size else self.value * self.unit.size / wanted.size


def last_number(output: str) -> Reading | MeasureFailure:
    lines = ESCAPE_CODE.sub("", output).splitlines()
    for line in map(_as_plain_text, reversed(lines)):
        if tokens := list(_TOKEN.finditer(line)):
            return _reading_of(tokens[-1], line, has_others=len(tokens) > 1)
    return MeasureFailure("no_number", one_line(next(filter(str.strip, reversed(lines)), ""), 200))


def parse_target(typed: float | str) -> Target:
    text = _as_plain_text(str(typed)).strip()
    if text.lower() == "off":
        return Target(None)
    token = _TOKEN.match(text)
    reading = last_number(text)
    rest = text[token.end() :].strip() if token else ""
    if not (token and isinstance(reading, Reading)) or reading.doubt or rest not in ("", reading.unit.name):
        raise UserError(t("number.bad_target", text=text[:40]))
    if reading.unit.family != "share":
        return Target(reading.value, reading.unit)
    if reading.value <= 0:
        raise UserError(t("number.bad_target", text=text[:40]))
    return Target(reading.value / 100, is_share=True)


def _as_plain_text(line: str) -> str:
    """Full-width digits become ASCII, and a thin space between digits is a separator of thousands."""
    line = re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}\b)", "_", line[-MAX_LINE_CHARACTERS:])
    return unicodedata.normalize("NFKC", line.replace("，", ", ")).replace("−", "-").expandtabs(1)


def _reading_of(token: re.Match[str], line: str, has_others: bool) -> Reading | MeasureFailure:
    shown = " ".join(line.split())[-200:]
    doubt: Literal["", "several", "comma"] = "several" if has_others else ""
    if token["clock"]:
        seconds = 3600 * float(token["hours"] or 0) + 60 * float(token["minutes"]) + float(token["seconds"])
        value, unit = seconds, SECONDS
    elif figure := token["figure"]:
        if _GROUPED.fullmatch(figure):
            doubt = "comma" if figure.count(",") == 1 and "." not in figure else doubt
        elif last := _LAST_OF_A_LIST.fullmatch(figure):
            figure, doubt = last[1], "several"
        elif not _PLAIN.fullmatch(figure):
            return MeasureFailure("ambiguous", figure[:60])
        value, unit = float(re.sub(r"[,_'’]", "", figure)), _unit_at(line, token.end())
    else:
        value, unit = math.nan, Unit()
    if abs(value) <= MAX_MAGNITUDE:
        return Reading(value, unit, shown, doubt)
    return MeasureFailure("not_finite", shown)


def _unit_at(line: str, position: int) -> Unit:
    """A word that is no known unit, as in `5 errors`, leaves a plain count."""
    found = _UNIT.match(line, position)
    name = found[1] if found else ""
    if name in _MULTIPLES:
        return Unit(name, "", _MULTIPLES[name])
    return Unit(name, *_UNITS[name.lower()]) if name.lower() in _UNITS else Unit()
