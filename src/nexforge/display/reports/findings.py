"""What a proof has found. It is a part of a goal's ending, of a receipt and of the report on a branch."""

from collections.abc import Sequence

from nexforge.base.line_diff import changed_stretches
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Code, CodeBlock, Items, Line, Paragraph
from nexforge.display.check_text import and_more
from nexforge.events import GAIN_WITNESS, ChangedTest, ChangeTried, Findings, Proof

SHOWN_IN_ENDING = 3
MAX_NAME_CHARACTERS = 300


def lack_sentence(findings: Findings | ChangeTried) -> str:
    return t(f"lack.{findings.lack or 'no_test'}")


def proof_report(proof: Proof, findings: Findings | None, limit: int = SHOWN_IN_ENDING) -> list[Block]:
    """Of a goal: why it is not proved, and the findings. One that ended before there were witnesses has none."""
    if proof == "none":
        return []
    if not findings:
        return [Paragraph(t(f"result.{proof}"))]
    blocks: list[Block] = []
    if not findings.witnesses:
        blocks.append(Paragraph(f"{t('result.guarded')} {lack_sentence(findings)}"))
        if findings.no_test:
            blocks.append(Paragraph((t("proof.no_test"), Code(findings.no_test))))
    return blocks + findings_report(findings, limit)


def findings_report(findings: Findings | ChangeTried, limit: int) -> list[Block]:
    """Each list has at most `limit` rows. Where that is more than an ending has room for, the details come too."""
    has_room = limit > SHOWN_IN_ENDING

    def section(heading: str, rows: Sequence[Line]) -> Items:
        return Items(t(heading), [*rows[:limit], *and_more(len(rows) - limit)])

    blocks: list[Block] = []
    tests = [name for name in findings.witnesses if not name.startswith(GAIN_WITNESS)]
    if len(tests) < len(findings.witnesses):
        blocks.append(Paragraph(t("proof.by_gain")))
    blocks.append(section("proof.witnesses", [_name(test) for test in tests]))

    if has_room:
        blocks += _changed_tests_with_forms(findings.changed_tests, limit)
    else:
        blocks.append(section("proof.changed_tests", [_why_changed([test]) for test in findings.changed_tests]))

    unnoticed = [(_name(f"{line.file}:{line.line}"), "  ", _name(line.break_)) for line in findings.unnoticed]
    blocks.append(section("proof.unnoticed", unnoticed))
    if has_room and findings.untried_lines:
        blocks.append(Paragraph(t("proof.untried", count=findings.untried_lines)))
    blocks.append(section("proof.flaky", [_name(test) for test in findings.flaky]))
    blocks.append(section("proof.allowed", [_name(test) for test in findings.allowed_failures]))
    return blocks


def _changed_tests_with_forms(tests: Sequence[ChangedTest], limit: int) -> list[Block]:
    """The cases of one test share its two forms, which are shown once."""
    alike: dict[tuple[str, str, str], list[ChangedTest]] = {}
    for test in tests:
        alike.setdefault((test.why, test.before, test.after), []).append(test)
    blocks: list[Block] = []
    for cases in list(alike.values())[:limit]:
        title = "" if blocks else t("proof.changed_tests")
        blocks.append(Items(title, [_why_changed(cases)]))
        blocks.append(CodeBlock(_both_forms(cases[0]), "diff"))
    blocks += map(Paragraph, and_more(len(alike) - limit))
    return blocks


def _why_changed(cases: Sequence[ChangedTest]) -> Line:
    first = cases[0]
    pieces: list[str | Code] = [_name(first.test)]
    for case in cases[1:SHOWN_IN_ENDING]:
        pieces += [", ", _name(case.test)]
    for more in and_more(len(cases) - SHOWN_IN_ENDING):
        pieces.append(f" {more}")
    if first.why:
        return (*pieces, ": ", _name(first.why))
    return (*pieces, ": ", t("proof.edited" if first.after else "proof.removed"))


def _both_forms(test: ChangedTest) -> str:
    old, new = test.before.splitlines(), test.after.splitlines()
    lines = []
    position = 0
    for removed, added in changed_stretches(old, new):
        lines += [f" {line}" for line in old[position : removed.start]]
        lines += [f"-{old[at]}" for at in removed]
        lines += [f"+{new[at]}" for at in added]
        position = removed.stop
    lines += [f" {line}" for line in old[position:]]
    return "\n".join(lines)


def _name(text: str) -> Code:
    return Code(one_line(text, MAX_NAME_CHARACTERS))
