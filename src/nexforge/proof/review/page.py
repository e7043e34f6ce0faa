"""Fills the review page's template. It escapes every text, and the page may load and run nothing."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from nexforge.base.errors import UserError
from nexforge.base.wording import language, t
from nexforge.display.blocks import Block, pieces_of
from nexforge.display.reports.findings import functions_in_words, gap_in_words, stretches_of
from nexforge.events import Findings, Proof
from nexforge.proof.line_verdicts import LineVerdict
from nexforge.proof.review.diff_rows import FileDiff, file_diffs
from nexforge.snapshots.store import Difference
from nexforge.snapshots.taking import Snapshots

MAX_FIRST_LOOKS = 12


@dataclass(frozen=True)
class Figure:
    """A picture that the page holds in itself."""

    caption: str
    file: str
    data: bytes

    @property
    def url(self) -> str:
        return f"data:image/{self.file.rpartition('.')[2]};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True)
class Review:
    """All that the page tells besides the diff."""

    proof: Proof
    title: str
    summary: Sequence[Block]  # above what to look at
    details: Sequence[Block]  # below it
    findings: Findings | None
    verdicts: Sequence[LineVerdict]
    screenshots: Sequence[Figure] = ()


@dataclass(frozen=True)
class _Look:
    """A place to look at."""

    verdict: str
    file: str
    line: int
    removed: bool
    text: str


@dataclass(frozen=True)
class ReviewPart:
    """All that a page shows of one change."""

    review: Review
    files: Sequence[FileDiff]
    looks: Sequence[_Look]

    @property
    def file_numbers(self) -> dict[str, int]:
        return {file.name: number for number, file in enumerate(self.files)}


def review_part(review: Review, snapshots: Snapshots, changes: Sequence[Difference]) -> ReviewPart:
    """Blocking."""
    looks = _first_looks(review.findings, review.verdicts) if review.findings else []
    return ReviewPart(review, file_diffs(snapshots, changes, review.verdicts), looks)


def page_of(part: ReviewPart) -> str:
    return _filled(title=part.review.title, only=part)


def page_of_several(title: str, overview: Sequence[Block], parts: Mapping[str, Callable[[], ReviewPart]]) -> str:
    """Each under its heading. One that cannot be read gives its reason instead. Blocking."""
    readable: dict[str, ReviewPart | str] = {}
    for heading, read in parts.items():
        try:
            readable[heading] = read()
        except UserError as error:
            readable[heading] = str(error)
    return _filled(title=title, overview=overview, parts=readable)


def _filled(**values: object) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.render(
        values,
        first_looks=MAX_FIRST_LOOKS,
        language=language(),
        t=t,
        pieces_of=pieces_of,
        kind_of=lambda block: type(block).__name__,
    )


def _first_looks(findings: Findings, verdicts: Sequence[LineVerdict]) -> list[_Look]:
    """Untested functions, then lines that no test runs, and then those whose breaks no test notices."""
    first_lines = {each.function: each.line for each in reversed(verdicts)}
    looks = [
        _Look("untested", each.file, first_lines.get(each, each.line), each.removed, functions_in_words(each))
        for each in findings.untested
    ]
    for stretch in stretches_of(findings):
        first = stretch[0]
        verdict = "not_run" if first.run is False else "unnoticed"
        looks.append(_Look(verdict, first.file, first.line, first.removed, gap_in_words(stretch)))
    return looks
