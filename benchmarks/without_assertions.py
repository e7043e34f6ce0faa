"""Takes the assertions out of a test file, and leaves the calls that they made. For `replay.py`."""

import re

from nexforge.base.syntax_trees import language_of, nodes_under, tree_of

_RUST_MACRO = "macro_rules! unasserted { ($($e:expr),* $(,)?) => {{ $(let _ = &$e;)* }} }\n"
_SCRIPT = [
    (r"\b(?:assert(?:\.\w+)?|t\.(?!test|end|plan|log|timeout|teardown)\w+)\(", "void ((..._) => 0)("),
    (r"(?m)^(test(?:\.\w+)?\(.*\bt\)? => \{)$", r"\1 t.pass();"),  # ava fails a test that asserts nothing
]
_REPLACEMENTS = {
    "python": [
        (
            r"with (?:pytest|self)\.(?:raises|warns|assert\w+)\(",
            "with (lambda *a, **k: __import__('contextlib').suppress(Exception))(",
        ),
        (r"\b(?:self\.assert\w+|\w+\.assert_\w+|pytest\.fail|self\.fail)\(", "(lambda *a, **k: None)("),
        (r"(?m)^(\s*)assert\b", r"\1_ ="),
    ],
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "go": [(r"\bt\.(?:Error|Fatal)(f?)\(", r"t.Log\1("), (r"\bt\.Fail(?:Now)?\(", "t.Log(")],
    "rust": [
        (r"\bassert(?:_eq|_ne|_delta)?!", "unasserted!"),
        (r"\A((?:\s*(?://[!/]?.*|#!\[.*|(?:#\[.*\s*)?extern .*))*\n?)", rf"\1{_RUST_MACRO}"),
    ],
    "c": [(r"\b(?:TEST_ASSERT\w*|assert)\s*\(", "(void)(")],
    "cpp": [(r"\b(?:ASSERT_\w+|EXPECT_\w+|REQUIRE|CHECK|assert)\s*\(", "(void)(")],
    "java": [(r"(?<![\w.])(?<!void )(?:assert(?!Throws)\w+|fail)\(", "java.util.Arrays.asList(")],
}


def without_assertions(name, text):
    language = language_of(name)
    if language in ("javascript", "typescript"):
        text = _without_expectations(name, text)
    for pattern, replacement in _REPLACEMENTS.get(language, []):
        text = re.sub(pattern, replacement, text)
    return text


def _without_expectations(name, text):
    """`expect(value).toBe(1)` becomes `void [value]`."""
    root, edits = tree_of(name, text), []
    for node in nodes_under(root) if root else ():
        if node.kind() == "call_expression" and node.field("function").text() == "expect":
            chain = node
            while chain.parent().kind() in ("member_expression", "call_expression"):
                chain = chain.parent()
            span = chain.range()
            if not edits or edits[-1][1] <= span.start.index:
                edits.append((span.start.index, span.end.index, f"void [{node.field('arguments').text()[1:-1]}]"))
    for start, end, replacement in reversed(edits):
        text = text[:start] + replacement + text[end:]
    return text
