"""The review page, GitHub's marks and the action."""

import re

import pytest
import yaml
from bs4 import BeautifulSoup

from nexforge.cli.arguments import parse_arguments
from nexforge.config.keys import Keys
from nexforge.display.blocks import Code, Paragraph
from nexforge.display.event_text import line_for
from nexforge.display.reports.github import workflow_warnings
from nexforge.events import ChangedFunction, Findings, ProofProgress, UnnoticedLine
from nexforge.proof.line_verdicts import LineVerdict, counts_of, gaps_in
from nexforge.proof.review.page import Review, review_part
from nexforge.proof.review.page import page_of as html_of
from nexforge.snapshots.taking import Snapshots
from nexforge.system.project import Project
from tests.world import ROOT

HOSTILE = "</code><script>alert(1)</script><img src=x>{{ 7 * 7 }}"


def page_of(world, name, before, after, verdicts):
    snapshots = Snapshots(Project(world.places, Keys()))
    world.put(name, before)
    start = snapshots.take()
    world.put(name, after)
    changes = snapshots.differences(start, snapshots.take())
    findings = Findings(unnoticed=tuple(gaps_in(verdicts)), lines=counts_of(verdicts))
    review = Review("partly", HOSTILE, [Paragraph((HOSTILE, Code(HOSTILE)))], [], findings, verdicts)
    return BeautifulSoup(html_of(review_part(review, snapshots, changes)), "html.parser")


def test_all_that_the_project_says_stays_text_and_the_page_asks_for_nothing(world):
    verdicts = [LineVerdict("a&'.py", 1, "unnoticed", break_=HOSTILE, run=True, tests=(HOSTILE,), test_count=1)]
    page = page_of(world, "a&'.py", "", f"a = '{HOSTILE}'\n", verdicts)
    assert not page.select("script, img, link, [src]") and page.get_text().count(HOSTILE) == 8
    assert [page.select_one(link["href"])["class"] for link in page.select("a")] == [["judged", "unnoticed"]]


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_each_row_has_its_own_line_and_verdict(world, start, line_end):
    lines = [f"a{number} = {number}" for number in range(1, 21)]
    before, after = (start + line_end.join(each) + line_end for each in (lines, [*lines[:9], "b = 0", *lines[10:]]))
    verdicts = [LineVerdict("a.py", 10, "noticed"), LineVerdict("a.py", 10, "not_run", removed=True, run=False)]
    page = page_of(world, "a.py", before.encode(), after.encode(), verdicts)
    assert [row.i.text for row in page.select(".row")] == ["7", "8", "9", "10", "10", "11", "12", "13"]
    assert (page.select_one(".not_run > .removed code").text, page.select_one(".noticed > .added code").text) == (
        "a10 = 10",
        "b = 0",
    )


def test_github_gets_one_mark_for_a_function_and_one_for_each_other_stretch():
    places = [(2, "f"), (3, "f"), (7, "g"), (8, "g"), (10, "g")]
    lines = [UnnoticedLine("a,b.py", line, "100%\n::error", True, function=name) for line, name in places]
    findings = Findings(unnoticed=tuple(lines), untested=(ChangedFunction("a,b.py", 1, "f"),))
    warnings = workflow_warnings(findings, "app/")
    spans = [re.match(r"::warning file=app/a%2Cb.py,line=(\d+),endLine=(\d+),", each).groups() for each in warnings]
    assert spans == [("1", "1"), ("7", "8"), ("10", "10")] and warnings[-1].endswith("100%25%0A::error")


def test_the_action_gives_each_input_to_a_flag_and_never_to_the_shell():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    script = action["runs"]["steps"][-1]["run"]
    flags = re.findall(r'"--([\w-]+)=', script)
    assert {*flags, "working-directory"} == set(action["inputs"]) and "${{" not in script
    assert parse_arguments(["prove", *(f"--{flag}={'partly' if flag == 'require' else '5m'}" for flag in flags)])


def test_a_log_gets_the_progress_bar_only_now_and_then():
    assert line_for(ProofProgress(5, 20, 2, 6)) is None
    assert line_for(ProofProgress(5, 20, 20, 60)).strip() == f"{'█' * 5}{'░' * 15} 5 of 20 lines · about 1m left"
