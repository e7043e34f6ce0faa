"""What a proof has found. It is a part of a goal's ending, of a receipt and of the report on a branch."""

from collections.abc import Sequence

from msgspec.structs import replace

from nexforge.base.line_diff import changed_stretches
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.display.blocks import Block, Code, CodeBlock, Items, Line, Paragraph
from nexforge.display.check_text import and_more
from nexforge.events import GAIN_WITNESS, ChangedFunction, ChangedTest, Findings, LineCounts, Proof, UnnoticedLine

SHOWN_IN_ENDING, SHOWN_ON_PAGE = 3, 8
MAX_NAME_CHARACTERS = 300


def lack_sentence(findings: Findings) -> str:
    return t(f"lack.{findings.lack or 'no_test'}")


def verdict_sentence(findings: Findings) -> str:
    """Why the verdict is what it is. Empty for `proved`, of which the witnesses tell."""
    if findings.out_of_time:
        lines = findings.lines
        return t("proof.out_of_time", done=f"{lines.total - lines.untried:,}", lines=f"{lines.total:,}")
    if findings.proof == "partly":
        if findings.untested or findings.undecided:
            return t("proof.why_untested" if findings.untested else "proof.why_undecided")
        return t("proof.why_claimed")
    if findings.proof == "preserved":
        return t("proof.why_preserved")
    if findings.lack == "no_code":
        return lack_sentence(findings)
    return "" if findings.witnesses else f"{t('result.guarded')} {lack_sentence(findings)}"


def proof_report(
    proof: Proof, findings: Findings | None, limit: int = SHOWN_IN_ENDING, with_witnesses: bool = True
) -> list[Block]:
    """Of a goal: why it is not proved, and the findings. One that ended before there were witnesses has none."""
    if proof == "none":
        return []
    if not findings:
        return [Paragraph(t("result.proved" if proof == "proved" else "result.guarded"))]
    if not with_witnesses:  # the table of requirements has them
        return [*verdict_report(findings), *_lines(findings, limit), *_other_tests(findings, limit)]
    return verdict_report(findings) + findings_report(findings, limit)


def verdict_report(findings: Findings) -> list[Block]:
    blocks: list[Block] = []
    if sentence := verdict_sentence(findings):
        blocks.append(Paragraph(sentence))
    if findings.no_test and findings.proof == "guarded":
        blocks.append(Paragraph((t("proof.no_test"), Code(findings.no_test))))
    return blocks


def findings_report(findings: Findings, limit: int) -> list[Block]:
    """Each list has at most `limit` rows. Where that is more than an ending has room for, the details come too."""
    return [*_witnesses(findings, limit), *_lines(findings, limit), *_other_tests(findings, limit)]


def tests_report(findings: Findings, limit: int) -> list[Block]:
    """For the review page, which shows the lines in its own way."""
    blocks = [*_witnesses(findings, limit), *_not_judged(findings, limit), *_other_tests(findings, limit)]
    return [block for block in blocks if not isinstance(block, Items) or block.rows]


def stretches_of(findings: Findings) -> list[list[UnnoticedLine]]:
    """The unnoticed lines outside the untested functions, with neighbours together. Those that never run come first."""
    untested = {(each.file, each.name, each.removed) for each in findings.untested}
    stretches: list[list[UnnoticedLine]] = []
    for line in findings.unnoticed:
        if (line.file, line.function, line.removed) in untested:
            continue
        last = stretches[-1][-1] if stretches else None
        if last and replace(last, line=last.line + 1, break_=line.break_) == line:
            stretches[-1].append(line)
        else:
            stretches.append([line])
    return sorted(stretches, key=lambda stretch: stretch[0].run is not False)


def functions_in_words(function: ChangedFunction) -> str:
    return t("proof.removed_place", place=function.name) if function.removed else function.name


def gap_in_words(stretch: Sequence[UnnoticedLine]) -> str:
    """The function that it lies in, or the break that was missed."""
    first = stretch[0]
    words = first.function if first.run is False else first.break_
    if len(stretch) > 1:
        words = f"{words} {t('proof.line_count', count=len(stretch))}".strip()
    return t("proof.removed_place", place=words).strip() if first.removed else words


def counts_line(lines: LineCounts) -> str:
    counts = ((name, getattr(lines, name)) for name in ("noticed", "only_run", "unnoticed", "not_run", "untried"))
    parts = [f"{count:,} {t(f'review.{name}')}" for name, count in counts if count]
    return t("proof.lines", counts=" · ".join(parts))


def _section(heading: str, rows: Sequence[Line], limit: int) -> Items:
    return Items(t(heading), [*rows[:limit], *and_more(len(rows) - limit)])


def _witnesses(findings: Findings, limit: int) -> list[Block]:
    blocks: list[Block] = []
    tests = [name for name in findings.witnesses if not name.startswith(GAIN_WITNESS)]
    if len(tests) < len(findings.witnesses):
        blocks.append(Paragraph(t("proof.by_gain")))
    return [*blocks, _section("proof.witnesses", [_name(test) for test in tests], limit)]


def _lines(findings: Findings, limit: int) -> list[Block]:
    def row(file: str, line: int, words: str) -> Line:
        place = _name(f"{file}:{line}")
        return (place, "  ", _name(words)) if words else place

    blocks: list[Block] = []
    if findings.lines.total:
        blocks.append(Paragraph(counts_line(findings.lines)))
    for heading, functions in (("proof.untested", findings.untested), ("proof.undecided", findings.undecided)):
        blocks.append(
            _section(heading, [row(each.file, each.line, functions_in_words(each)) for each in functions], limit)
        )
    stretches = stretches_of(findings)
    for heading, is_run in (("proof.not_run", False), ("proof.unnoticed", True)):
        own = [each for each in stretches if (each[0].run is not False) == is_run]
        blocks.append(_section(heading, [row(each[0].file, each[0].line, gap_in_words(each)) for each in own], limit))
    return blocks + _not_judged(findings, limit)


def _not_judged(findings: Findings, limit: int) -> list[Block]:
    blocks: list[Block] = []
    if findings.witnesses and not (findings.lines.total or findings.unnoticed or findings.out_of_time):
        blocks.append(Paragraph(t("proof.no_lines")))
    elif findings.lines.untried and not findings.out_of_time:
        blocks.append(Paragraph(t("proof.untried")))
    return [*blocks, _section("proof.left_out", [_name(name) for name in findings.left_out], limit)]


def _other_tests(findings: Findings, limit: int) -> list[Block]:
    blocks: list[Block] = []
    if limit > SHOWN_IN_ENDING:
        blocks += _changed_tests_with_forms(findings.changed_tests, limit)
    else:
        blocks.append(_section("proof.changed_tests", [_why_changed([test]) for test in findings.changed_tests], limit))
    blocks.append(_section("proof.flaky", [_name(test) for test in findings.flaky], limit))
    blocks.append(_section("proof.allowed", [_name(test) for test in findings.allowed_failures], limit))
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
