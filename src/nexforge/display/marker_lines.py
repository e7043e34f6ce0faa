"""Which lines of the director's reply are markers. The goal acts on them, and the faces put them into words."""

import re
from collections.abc import Iterator
from typing import Literal

from nexforge.base.text import unix_lines
from nexforge.events import RequirementKind

_MARKER = re.compile(
    r"""(?P<lead>[\s#>*_-]*+)
        (?P<name>NEXT|CHECK|PROTECT|UNPROTECT|ROLLBACK|GOAL\\?[_ -]ACHIEVED|GOAL\\?[_ -]BLOCKED|USER\\?_PAUSE
                |CHANGE\\?_TEST|NO\\?_TEST)
        (?P<closed>[*_]*+)(?P<rest>.*)""",
    re.VERBOSE,
)
_FENCE = re.compile(r"(?>(?:[\s>]|[-*]\s)*)(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)")
_COLON = re.compile(r"\s*[:：]")
# A marker with no argument stands alone, or is set off from a remark that does not take it back.
_ALONE = re.compile(r"[\s*_#.。!！:：✅✓✔🎉\ufe0f]*")
_SET_OFF = re.compile(r"\s*(?:(?P<full_stop>[.。!！✅✓✔🎉]\ufe0f?)|[:：,，;；(（—–]|--?\s)[\s*_—-]*")
# These two take a marker back only as a remark's first words. Later, as in "the tests were not touched", they do not.
_REFUSAL = re.compile(
    r"""(?:no|false|never|否|不是?|没有?|不行|未)(?=\s*(?:$|[,.;!)—–，。；！）]|-\s)) | ❌ | pending\b
      | not\b(?!\s+(?:a\s+single|one|any|only)\b) | can(?:not|'t|’t)\b | 不能|不可|不需要?回|还不|暂不|暂未|未能""",
    re.IGNORECASE | re.VERBOSE,
)
_CONDITION = re.compile(
    r"""(?:but\s+)?(?:only\s+)?(?:once|when|until|unless|if|provided|assuming|as\s+soon\s+as)\b
      | (?:but\s+)?only\s+after\b | (?:is|would\s+be|will\s+be)\b | 如果|若|前提|除非|等到|待""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_YET_MET = re.compile(
    r"""\bnot\s+yet\s*(?:$|[.,;!)]) | \bpremature\b | [?？]\s*$ | ^(?:actually|wait|sorry)\W+(?:no|not)\b
      | \b(?:goal|it|this|that|work|task)(?:\s+(?:is|was|has))?(?:\s+still)?(?:\s+not|n['’]t)\s+
        (?:yet\s+|fully\s+|been\s+)*(?:met|achieved|done|complete|finished|reached)\b
      | \b(?:but|however|except)\b[^.]*
        \b(?:still\s+(?:fail|need|miss|lack|broken|red)|(?:is|are)\s+missing|fails|must\s+first)
      | (?:未|没有?)(?:达成|完成|通过) | 才(?:能|算) | 但.*(?:仍|还)(?:需|缺|失败|有.*失败)""",
    re.IGNORECASE | re.VERBOSE,
)
_FENCE_AFTER_CHECK = re.compile(
    r"^([ \t#>*_-]*+CHECK[*_]*+[ \t]*+[:：][*_]*+)[ \t]*+(`{3,}+\w*+[ \t]*+)$", re.MULTILINE
)
NUMBER_MARKER = re.compile(
    r"[\s#>*_-]*+(?P<name>MEASURE|TARGET|CARRY|DISCARD)[*_]*+(?:\s*+[:：][*_]*+(?P<rest>.*)|[\s.。]*+)"
)
STATES: dict[str, Literal["ready", "proposed", "blocked", "done"]] = {
    **dict.fromkeys(("ready", "就绪"), "ready"),
    **dict.fromkeys(("proposed", "拟议"), "proposed"),
    **dict.fromkeys(("blocked", "受阻", "阻塞"), "blocked"),
    **dict.fromkeys(("done", "已完成", "完成"), "done"),
}
STATE = "|".join(STATES)
VERIFIED_BY = re.compile(r"[*_]*(?:\bverif(?:y|ied by|ication)|验证(?:方式)?)[*_]*\s*[:：][*_]*", re.IGNORECASE)
# A state stands in brackets or is set off, so that "done when the tests pass" is not one.
MILESTONE = re.compile(
    rf"""[\s#>*_-]*+(?:\d{{1,3}}[.)]\s++[*_]*+)?MILESTONE\s*+\#?(?P<number>\d{{0,4}})[\s*_]*+
        (?:[(\[（]\s*+(?P<bracketed>{STATE})\s*+[)\]）][\s*_:：—–-]*+
          |[:：]?[\s*_]*+(?P<bare>{STATE})[*_]*+(?:\s*+$|\s*+[:：.。—–|]|\s+-\s)
          |[:：])(?P<rest>.*)""",
    re.VERBOSE | re.IGNORECASE,
)


_KINDS: dict[str, RequirementKind] = {
    **dict.fromkeys(("new", "新增"), "new"),
    **dict.fromkeys(("keep", "保持"), "keep"),
    **dict.fromkeys(("docs", "doc", "documentation", "文档"), "docs"),
    **dict.fromkeys(("context", "背景"), "context"),
}
KIND = "|".join(_KINDS)
_NUMBERS = r"\#?(?P<numbers>\d{1,4}+(?:\s*+(?:[,，、&–-]|and)\s*+\d{1,4}+){0,200})"
_BEFORE_NAME = r"[\s#>*_`-]*+(?:\d{1,3}[.)]\s++[*_]*+)?"
_AFTER_COLON = r"(?:\*\*|__)?\s*+"
REQUIREMENT = re.compile(
    rf"""{_BEFORE_NAME}REQUIREMENTS?\s*+{_NUMBERS}[\s*_]*+(?:[:：]\s*+(?=[(\[（]))?
        (?:[(\[（]\s*+(?P<kind>{KIND})\s*+[)\]）][\s*_`.]*+[:：—–-]?|[:：]){_AFTER_COLON}(?P<rest>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
MET = re.compile(
    rf"""{_BEFORE_NAME}MET\s*+{_NUMBERS}[\s*_]*+(?:[(（][^)）]{{0,80}}+[)）][\s*_]*+)?
        (?:[:：]|[—–-]\s){_AFTER_COLON}(?P<rest>.*)""",
    re.VERBOSE | re.IGNORECASE,
)


NO_TEST = re.compile(r"[`*]*+NO\\?[_ ]TEST\b[`*\s:：,，—–-]*+(.*)")  # in place of a requirement's evidence


def kind_named(word: str | None) -> RequirementKind | None:
    return _KINDS.get((word or "").lower())


def lines_with_fences(reply: str) -> Iterator[tuple[str, bool]]:
    """Each line, with whether it is inside a code block, where nothing is a marker."""
    fence = ""
    for line in _FENCE_AFTER_CHECK.sub(r"\1\n\2", unix_lines(reply)).split("\n"):
        if edge := _FENCE.match(line):
            if not fence:
                fence = edge["fence"]
            elif edge["fence"].startswith(fence) and not edge["info"].strip():
                fence = ""
        yield line, bool(fence)


def marker_on(line: str) -> tuple[str, str] | None:
    """The marker's name, and the start of its argument."""
    match = _MARKER.fullmatch(line)
    if not match:
        return None
    name, rest = re.sub(r"\\?[_ -]", "_", match["name"]), match["rest"].rstrip()
    if name in ("GOAL_ACHIEVED", "USER_PAUSE"):
        set_off = _SET_OFF.match(rest)
        is_denied = set_off and name == "GOAL_ACHIEVED" and _NOT_YET_MET.search(rest[set_off.end() :][:2000])
        stands = _ALONE.fullmatch(rest) or (set_off and not is_denied and not takes_back(rest))
        return (name, "") if stands else None
    if not (colon := _COLON.match(rest)):
        return None if rest else (name, "")  # a heading, with the argument below it
    rest = rest[colon.end() :]
    if not match["closed"] and (bold := re.search(r"(?:\*\*|__)$", match["lead"])):
        rest = rest.removeprefix(bold[0]) if rest.startswith(bold[0]) else rest.removesuffix(bold[0])
    return name, rest.strip()


def takes_back(after_marker: str) -> bool:
    """After a full stop, a condition belongs to a sentence of its own."""
    set_off = _SET_OFF.match(after_marker)
    remark = after_marker[set_off.end() :] if set_off else after_marker.strip()
    is_own_sentence = set_off and set_off["full_stop"]
    return bool(
        _REFUSAL.match(remark) or remark[:1] in ("?", "？") or (not is_own_sentence and _CONDITION.match(remark))
    )
