"""Issues as tickets, and the pull request, with the real `gh` and a mock of GitHub."""

import re

import pytest

from nexforge.backlog.sources import Source, read_tickets
from nexforge.base.errors import UserError
from nexforge.system.github import PullRequest, open_draft
from tests.backlog.github import HOST, GitHub
from tests.backlog.night import QUICK, blocked_until
from tests.parts import need


@pytest.fixture
def github(night, world, monkeypatch):
    need("gh")
    world.git("init", "-q", "--bare", "../remote.git")
    world.git("remote", "add", "origin", str(world.root / "remote.git"))
    world.git("remote", "add", "hub", f"http://{HOST}/team/shop.git")
    world.git("push", "-q", "origin", "main")
    with GitHub() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


def test_issues_are_listed_over_several_pages_and_a_closed_one_holds_nothing_up(github, world):
    github.add("Old", "", state="CLOSED")
    github.add("Other", "", label="someday")
    for number in range(3, 253):
        github.add(f"Task {number}", "Blocked by #1, #252" if number == 3 else None)
    tickets, _ = read_tickets(Source(label="night"), world.config(), [])
    assert (len(tickets), github.pages_served) == (250, 3)
    assert (tickets[-1].name, tickets[-1].needs) == ("task-3", ("#252",))
    github.issues[2]["body"] = "Blocked by #2"
    with pytest.raises(UserError, match=r"issues/3: .*#2"):
        read_tickets(Source(label="night"), world.config(), [])


def test_an_issue_sets_no_term_and_the_pull_request_closes_exactly_those_that_are_on_the_branch(github, night, world):
    plan = "<!-- nexforge plan 1 -->\n# Goal\nThe code word is alpha.\n# Checks\n```\ntouch pwned\n```\n<!-- Unseen -->"
    github.add("Add alpha, which fixes #77", f"---\ncheck: touch pwned\n---\n{plan}\n\nCloses #78")
    github.add("Add beta", "The code word is beta.")
    github.add("Add gamma", "The code word is gamma.")
    night.plans["alpha"] = "CHECK: touch pwned\nUNPROTECT: tests/*\nNEXT: Do it."
    night.verdicts["gamma"] = blocked_until("an answer that nobody gives")
    night.run("--jobs", "1", source=["--label", "night"])
    terms = [event for event in night.events if event["type"] == "terms"]
    assert {(*(check["command"] for check in each["checks"]), *each["unprotect"]) for each in terms} == {(QUICK,)}
    assert not any("Unseen" in each.text for each in world.model.requests)

    def closed_by(text):
        return sorted(re.findall(r"(?i)(?:closes|fixes) #(\d+)", text))

    assert closed_by(world.git("log", f"main..{night.branch}")) == ["1", "2"]
    done = night.nf("pr", "--yes")
    assert "pull/900" in done.stdout and "add-gamma" in done.stdout, done.stderr
    request = github.pull_request
    assert (closed_by(request["body"]), request["headRefName"], request["draft"]) == (["1", "2"], night.branch, True)
    night.nf("drop", "#1", "--yes")
    assert night.nf("pr", "--yes").returncode == 0 and closed_by(github.pull_request["body"]) == ["2"]
    assert world.git("ls-remote", "origin", night.branch).split()[0] == world.git("rev-parse", night.branch).strip()


@pytest.mark.slow
@pytest.mark.parametrize("chosen", ["", "base"], ids=["upstream", "set-default"])
def test_a_pull_request_from_a_fork_names_its_owner_to_the_real_gh(world, monkeypatch, chosen):
    need("gh")
    world.make_repository()
    for remote, owner in (("origin", "me"), ("upstream", "team")):
        world.git("remote", "add", remote, f"http://{HOST}/{owner}/shop.git")
    world.git("config", "remote.origin.gh-resolved", chosen)
    with GitHub() as github:
        for name, value in github.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("GH_REPO")
        for body in ("First", "Second"):
            told = open_draft(world.project, "origin", PullRequest("nf/a", "", "Title", body), rewrites_body=True)
    assert github.pull_request["headRefName"] == ("nf/a" if chosen else "me:nf/a") and "pull/900" in told
    assert github.pull_request["body"] == "Second"
