"""What the user sees and does once a backlog has run."""

import re

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from nexforge.backlog.events import BacklogStatus, TicketView
from nexforge.backlog.text import morning_lines
from nexforge.base.wording import own_language
from nexforge.display.goal_text import width_of
from tests.backlog.night import blocked_until, endings, own_file, shared_file
from tests.scripted_model import say
from tests.world import ROOT

WORDS = st.text("ab 工单-", min_size=1, max_size=200)
TICKETS = st.builds(
    TicketView,
    WORDS,
    WORDS,
    st.sampled_from(["landed", "waiting", "running", "dropped", "blocked", "limit"]),
    WORDS,
    st.just("0123456789abcdef"),
    st.sampled_from(["proved", "partly", "guarded", "none"]),
    st.integers(0, 99),
    st.integers(0, 99),
    cost_usd=st.floats(0, 99),
    needs_user=st.booleans(),
)


@given(st.lists(TICKETS, max_size=40), WORDS, st.sampled_from(["en", "zh"]))
def test_the_morning_always_fits_one_screen(tickets, reason, language):
    status = BacklogStatus("limit", reason, "nf/backlog-sprint", 12.5, 7.5, False, tuple(tickets))
    with own_language(language):
        lines = morning_lines(status, "nf backlog", 80, 22)
    assert len(lines) <= 22 and max(map(width_of, lines)) <= 80


def test_a_blocked_ticket_comes_first_and_one_command_answers_it(night):
    night.verdicts["beta"] = blocked_until("Use tabs")
    night.tickets(alpha="", beta="", gamma="beta")
    night.run()
    lines = night.nf("status").stdout.splitlines()
    assert lines[0] == "Landed: 1 of 3 · Need you: 1" and lines[4].startswith("beta ") and "Commas or tabs?" in lines[5]
    assert "Waits for beta" in "\n".join(lines)
    assert night.nf("answer", "alpha", "Again").returncode == 2
    assert night.nf("answer", "be", "Use tabs").returncode == 0
    assert set(endings(night.status).values()) == {"landed"}


@pytest.mark.parametrize("words", [["answer", "alpha", "Try again"], ["run", "--max-rounds", "3", "--yes"]])
def test_a_ticket_at_its_round_limit_goes_on_with_an_answer_or_a_higher_limit(night, words):
    night.work["alpha"] = "echo false > tests/alpha.sh"
    night.tickets(alpha="")
    assert night.run() == {"alpha": "limit"}
    del night.work["alpha"]
    assert night.nf(*words).returncode == 0 and night.ticket("alpha")["rounds"] == 3


def test_a_bare_yes_answers_a_question_that_came_in_place_of_the_plan(night, world):
    night.plans["alpha"] = "GOAL_BLOCKED: Shall I use tabs?"
    night.verdicts["alpha"] = lambda request: say(
        "NEXT: Use tabs." if "The user says" in request.news else "GOAL_ACHIEVED"
    )
    night.tickets(alpha="")
    assert night.run() == {"alpha": "blocked"}
    assert night.nf("answer", "alpha", "yes").returncode == 0
    assert "# The user says\nyes" in world.to_director[1].news


def test_a_branch_that_was_merged_as_one_squashed_commit_counts_as_merged(night, world):
    night.tickets(alpha="", beta="")
    night.run()
    world.git("merge", "--squash", night.branch)
    world.git("commit", "--no-edit")
    assert night.status["merged"]
    night.put("gamma")
    night.run()
    assert night.titles() == ["Add gamma"]


def test_a_ticket_can_be_attached_to_and_reviewed_as_any_goal(night, world):
    night.tickets(alpha="")
    night.run()
    named = ("--id", night.ticket("alpha")["id"])
    assert "Done: alpha is there." in world.nf_in_process("goal", "attach", *named).stderr
    world.nf_in_process("goal", "review", "--html", "../page.html", *named)
    assert "alpha.txt" in world.read("../page.html")


def test_the_review_page_has_every_ticket_and_each_landed_diff(night, world):
    night.verdicts["gamma"] = blocked_until("an answer that nobody gives")
    night.tickets(alpha="", beta="")
    world.put(world.root / "tickets/gamma.md", "# <script>x</script>\n\nThe code word is gamma.\n")
    night.run()
    assert night.nf("review", "--html", "page.html").returncode == 0
    page = BeautifulSoup(world.read("page.html"), "html.parser")
    assert [row.find_all("td")[1].text.strip() for row in page.select(".overview tr")[1:]] == [
        "<script>x</script>",
        "Add alpha",
        "Add beta",
    ]
    assert [part.select_one(".file strong").text for part in page.select(".ticket")] == ["alpha.txt", "beta.txt"]
    assert not page.find("script")


def test_a_drop_takes_the_followers_along_and_an_edit_brings_them_back(night, world):
    night.tickets(alpha="", beta="alpha", gamma="")
    night.run("--jobs", "1")
    asked = len(world.model.requests)
    assert "alpha, beta" in night.nf("drop", "alpha", "--yes").stdout
    assert night.titles() == ["Add gamma"]
    assert night.run() == {"alpha": "dropped", "beta": "dropped", "gamma": "landed"} and night.exit_code == 0
    assert len(world.model.requests) == asked
    night.put("alpha", "Better this time.")
    assert set(night.run().values()) == {"landed"} and len(night.asked_about("beta")) == 4


def test_a_ticket_that_no_longer_fits_after_a_drop_comes_off_and_goes_back_at_the_next_run(night):
    night.work = {
        "alpha": shared_file("alpha"),
        "beta": f"{shared_file('beta')}; sed -i.bak /alpha/d list.txt; rm list.txt.bak",
    }
    night.work["beta"], mending = shared_file("beta"), night.work["beta"]
    night.tickets(alpha="", beta="", gamma="")
    night.run("--jobs", "1")
    assert "off the branch" in night.nf("drop", "alpha", "--yes").stdout
    assert night.titles() == ["Add gamma"] and night.ticket("beta")["status"] == "waiting"
    night.work["beta"] = mending
    assert night.run()["beta"] == "landed" and night.file("list.txt") == "first\nbeta\n"


def test_a_drop_never_takes_a_commit_of_the_users_off(night, world):
    night.tickets(alpha="")
    night.run()
    world.git("checkout", "-q", night.branch)
    world.git("commit", "-q", "--allow-empty", "-m", "Mine")
    world.git("checkout", "-q", "main")
    assert "git revert" in night.nf("drop", "alpha", "--yes").stderr and night.titles() == ["Add alpha", "Mine"]


def test_after_a_merge_the_next_night_begins_from_the_checkout_with_a_whole_budget(night, world):
    night.tickets(alpha="")
    night.run("--budget", "1")
    world.put("mine.txt", "mine\n")
    world.commit_all()
    assert night.nf("merge", "--yes").returncode == 0 and world.has("alpha.txt")
    assert (night.status["merged"], night.status["budget_left_usd"]) == (True, 1)
    assert len(world.git("worktree", "list").splitlines()) == 1 and "nf/alpha" not in world.git("branch")
    assert night.nf("drop", "alpha", "--yes").returncode == 2
    assert night.nf("review", "--html", "../page.html").returncode == 0 and "alpha.txt" in world.read("../page.html")
    world.put("later.txt", "later\n")
    world.commit_all()
    night.work["beta"] = own_file("beta", "later.txt")
    night.put("beta", "Depends on: alpha")
    assert night.run() == {"alpha": "landed", "beta": "landed"}
    assert night.titles() == ["Add beta"] and night.file("later.txt") == "later\n" and not night.status["merged"]


@pytest.mark.parametrize(
    ("file", "text", "told"), [("alpha.txt", "mine", "conflicts"), ("tests/mine.sh", "test ! -f alpha.txt", "fails")]
)
def test_a_merge_that_conflicts_or_fails_changes_nothing(night, world, file, text, told):
    night.tickets(alpha="")
    night.run()
    world.put(file, text)
    world.commit_all()
    head = world.git("rev-parse", "HEAD")
    done = night.nf("merge", "--yes")
    assert done.returncode == 1 and told in done.stderr
    assert world.git("rev-parse", "HEAD") == head and world.git("status", "--porcelain") == ""


def test_a_record_of_a_later_release_is_refused_by_name(night, world):
    night.tickets(alpha="")
    night.run()
    (file,) = (world.places.private / "backlogs").glob("*.json")
    file.write_text(file.read_text().replace('"version": 1', '"version": 2'))
    assert file.name in night.nf("status").stderr


def test_the_guides_morning_is_drawn_as_it_shows():
    shown = re.search(r"```text\n(.*?)\n```", (ROOT / "manual/backlog.md").read_text("utf-8"), re.DOTALL)[1]
    question = "The director needs you: May two codes be combined in one order?"
    tickets = (
        TicketView("import-csv", "", "landed", "", "bac85786", "proved", 3, 3, cost_usd=0.25),
        TicketView("export-csv", "", "landed", "", "c9dbc8b8", "proved", 2, 2, cost_usd=0.17),
        TicketView("discount-codes", "", "blocked", question, "9f4729fb", "none", 2, cost_usd=0.12, needs_user=True),
        TicketView("mail-receipts", "", "waiting", "Waits for discount-codes"),
    )
    status = BacklogStatus("failed", "", "nf/backlog-tickets", 0.54, 4.46, False, tickets)
    assert "\n".join(morning_lines(status, "nf backlog")).startswith(shown)
