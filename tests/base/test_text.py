import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nexforge.base.text import clip, decode, visible


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("text", ["修复", "# 目标\n修复加法函数\n", "名称,数量\n茶壶,3\n"])
def test_short_chinese_reads_the_same_however_it_was_saved(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")))
@example("(r'[∘○⊸⟜⌾⊘◶⎉⚇⍟⎊]', Name.Property),")
@example("<meta charset=gbk> 中文")
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text


@given(st.text())
def test_no_control_code_reaches_a_screen(text):
    assert all(unicodedata.category(each) != "Cc" or each in "\n\t" for each in visible(text))


def test_clipping_keeps_both_ends_and_counts_the_rest():
    assert clip("abc" + "x" * 100 + "def", 6, "see log") == "abc\n[… 100 characters left out; see log …]\ndef"
