import re

from tests.world import ROOT


def test_no_group_in_a_pattern_is_possessive():
    """Before 3.11.5, and so on Debian 12, Python lets such a group match too much. `(?>(?:…)*)` does the same right."""
    sources = (ROOT / "src").rglob("*.py")
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")
    assert [file.name for file in sources if possessive.search(file.read_text(encoding="utf-8"))] == []
