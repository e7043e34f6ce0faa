import re

from hypothesis import given
from hypothesis import strategies as st

from nexforge.base.line_diff import unified_diff

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n"]), max_size=25).map("".join)


def applied(diff, before):
    old, new, at = before.splitlines(), [], 0
    for line in diff.split("\n")[2:]:
        if hunk := re.fullmatch(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", line):
            start = int(hunk[1]) - (hunk[2] != "0")
            new, at = new + old[at:start], start
            assert len(new) == int(hunk[3]) - (hunk[4] != "0")
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[at:]


@given(TEXTS, TEXTS)
def test_a_diff_turns_the_old_text_into_the_new(before, after):
    diff = unified_diff("a", before, after)
    assert "no line differs" in diff if before == after else applied(diff, before) == after.splitlines()


def test_a_long_file_with_every_other_line_changed_gets_its_diff():
    before, after = ("".join(f"{n},{word * (n % 2)}\n" for n in range(19_000)) for word in ("row", "ROW"))
    diff = unified_diff("a", before, after)
    assert diff.count("\n-") == 9500 and applied(diff, before) == after.splitlines()


def test_the_limit_counts_only_the_stretch_that_differs():
    before = "".join(f"{n}\n" for n in range(100_000))
    assert "-500\n+five hundred\n" in unified_diff("a", before, before.replace("\n500\n", "\nfive hundred\n"))
    assert "too long to compare" in unified_diff("a", before, f"first\n{before}last\n")
