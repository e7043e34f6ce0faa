"""Tickets as people write and save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.backlog.order import in_order
from nexforge.backlog.sources import Source, read_tickets
from nexforge.backlog.ticket_files import Page
from nexforge.base.errors import UserError
from nexforge.goal.ticket import points_in

SPEC_KIT = """\
# Tasks: Shop

**Prerequisites**: plan.md

## Format: `[ID] [P?] Description`

## Phase 1: Setup

**Purpose**: The frame

- [x] T001 Make the folders
- [ ] T002 Add the settings
- [ ] T003 [P] [US1] Add carts
- [ ] T004 [P] [US1] Add prices

## Phase 2: Paying

- [ ] T005 [P] Add cards (depends on T001, T002)
- [ ] T006 Add receipts

## Dependencies & Execution Order

- **Paying**: Depends on Setup completion

## Checklist

- [ ] Every task names its file
"""
KIRO = """\
# Implementation Plan

- [x] 1. Make the folders
  - _Requirements: 1.1_

- [ ] 2. Add carts
- [x] 2.1 Add the model
  - Give it an id
-

- [ ]* 2.2 Add totals
  - Round to cents
  - _Requirements: 2.1_

- [-] 3. Add prices
  - Read them from a file
"""


def of_file(text):
    return in_order(Page(text, "tasks.md").as_many_tickets())


def needs_of(tickets):
    return {each.name: list(each.needs) for each in tickets}


def of_folder(world, files):
    for name, content in files.items():
        world.put(f"tickets/{name}", content)
    return read_tickets(Source(str(world.project / "tickets")), world.config(), [])


@pytest.mark.parametrize(
    "text",
    [
        "Depends on: 01-log-in, Search and sort",
        "Depends on: 01-log-in.md; 02-search",
        "**Depends on:** `01-log-in` and `02-search`.",
        "- **Blocked by**: Log in, 2",
        "BLOCKED BY #1 #2",
        "blocked-by: 1-2",
        "It is blocked by #1 and #2, sadly.",
        "Depends on: [the login](./01-log-in.md), 02-search (for its index, mostly)",
        "Depends on:\n- 01-log-in — for the session\n- Search and sort",
        "## Blocked by\n\n- #1\n- #2\n\n## More\nText.",
        "依赖：01-log-in、02-search",
        "---\nafter: [01-log-in, '02-search']\n---",
        "---\ntitle: Pay\nAfter:\n- 01-log-in\n- 02-search\n---",
    ],
)
def test_needs_are_read_however_they_are_typed(world, text):
    files = {"01-log-in.md": "# Log in", "02-search.MD": "# Search and sort", "0-pay.md": f"{text}\n\nTake money."}
    tickets, _ = of_folder(world, files)
    assert needs_of(tickets) == {"01-log-in": [], "02-search": [], "0-pay": ["01-log-in", "02-search"]}
    assert points_in(tickets[-1].text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Depends on: none",
        "**Blocked by:** None - can start at once",
        "Depends on the locale, which the user picks.",
        "## Dependencies\n\n- httpx\n- the clock",
        "```\nDepends on: nobody-knows\n```",
        "<!--\nDepends on: nobody-knows\n-->",
        "### Dependency extraction",
        "- **Dependencies**: a graph of the imports",
        "Before: it crashes\nAfter: it works",
        "依赖注入要改成构造函数的方式",
    ],
)
def test_what_only_looks_like_a_need_is_none(world, text):
    assert needs_of(of_folder(world, {"pay.md": f"# Pay\n\n{text}\n"})[0]) == {"pay": []}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_file_as_it_is_really_saved_gives_the_same_tickets(world, encoding):
    text = "# 冲刺计划\n\n## 登录\n\n用户可以用密码登录，失败时给出提示。\n\n"
    text += "## 支付\n\n**依赖：** 登录\n\n用户可以用银行卡付款。\n"
    file = world.put("sprint.md", text.replace("\n", "\r\n").encode(encoding))
    tickets, _ = read_tickets(Source(str(file)), world.config(), [])
    assert needs_of(tickets) == {"登录": [], "支付": ["登录"]}
    assert [each.text for each in tickets] == [each.text for each in of_file(text)]


def test_spec_kits_tasks_run_in_turn_but_for_parallel_neighbours():
    assert needs_of(of_file(SPEC_KIT)) == {
        "t002-add-the-settings": [],
        "t003-add-carts": ["t002-add-the-settings"],
        "t004-add-prices": ["t002-add-the-settings"],
        "t005-add-cards": ["t003-add-carts", "t004-add-prices", "t002-add-the-settings"],
        "t006-add-receipts": ["t005-add-cards"],
    }


def test_kiros_tasks_hold_their_open_subtasks_and_run_in_turn():
    carts, prices = of_file(KIRO)
    assert (carts.name, prices.name, prices.needs) == ("2-add-carts", "3-add-prices", ("2-add-carts",))
    assert "Round to cents" in carts.text and "Give it an id" not in carts.text and len(points_in(carts.text)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "# Sprint\n\n## Pay\nTake money.\n- [ ] by card\n- [ ] in cash\n\n## Ship\nSend it.\n- [ ] by post\n",
        "# Sprint\n\n## Overview\nAll of it.\n\n## Pay\n### Why\nMoney.\n### How\nCards.\n\n## Ship\n\n## ~~Sell~~\n",
        "# Sprint\n\nFor March.\n\n## Money\n- [ ] Pay\n\n## Goods\n* [ ] Ship\n- [X] Sell\n",
        "Pay\n===\nTake money.\n---\n\nShip\n====\n```\n# no ticket\n```\n",
        "1. [ ] Pay\n   - [ ] by card\n2. [] **Ship**\n",
    ],
)
def test_headings_and_boxes_are_told_apart(text):
    assert [each.name for each in of_file(text)] == ["pay", "ship"]


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"a.md": "A\nDepends on: b", "b.md": "B\nDepends on: a"}, ["tickets/a.md:1", "a → b → a"]),
        ({"a.md": "A\nDepends on: a"}, ["a → a"]),
        ({"a.md": "A\n\nDepends on: dubble"}, ["tickets/a.md:3", "dubble"]),
        ({"a.md": "A\nBlocked by #12"}, ["tickets/a.md:2", "#12"]),
        ({"a.md": "# Same", "b.md": "# Same", "c.md": "C\nDepends on: Same"}, ["tickets/c.md:2", "a, b"]),
        ({"a b.md": "A", "A-B.markdown": "B"}, ["a b.md", "A-B.markdown"]),
        ({"a.md": "\n"}, ["tickets/a.md", "no text"]),
        ({"a.md": b"\0\1\2"}, ["a.md"]),
        ({"a.md": "x" * 150_000}, ["tickets/a.md", "100,000"]),
        ({"README.md": "Tickets go here."}, ["no ticket in tickets"]),
        ({"tasks.md": "- [ ] A", "plan.md": "Plan"}, ["tickets/tasks.md"]),
        ({f"{number}.md": "A" for number in range(501)}, ["more than 500"]),
    ],
)
def test_what_cannot_run_is_refused_with_its_place_before_anything_is_made(night, world, files, told):
    for name, content in files.items():
        world.put(f"tickets/{name}", content)
    done = world.nf_in_process(*night.words(source=["tickets"]))
    assert done.returncode == 2 and [each for each in told if each not in done.stderr.replace("\\", "/")] == []
    assert not world.model.requests and "nf/" not in world.git("branch")


def test_a_templates_comment_is_no_title(world):
    (ticket,), _ = of_folder(world, {"pay.md": "<!-- Say what\nyou want -->\n# Take money\n\nBy card."})
    assert (ticket.title, ticket.text) == ("Take money", "# Take money\n\nBy card.")


def test_files_that_are_no_tickets_are_named(world):
    tickets, warnings = of_folder(world, {"10.md": "Ten", "9.md": "Nine", "8.txt": "Eight", ".hidden.md": "No"})
    assert [each.name for each in tickets] == ["9", "10"] and "8.txt" in warnings[0]


PIECES = ["# A", "## B", "## C", "- [ ] A", "  - [x] 1.1 B", "- [ ] T001 [P] C", "- [ ] 1. D", "Depends on: A",
          "Blocked by", "- B", "---", "after: C", "```", "<!--", "(depends on 1-3)", "", "text", "#", "=="]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_page_gives_a_clear_error_or_an_order_that_keeps_every_need(lines):
    try:
        tickets = of_file("\n".join(lines))
    except UserError as error:
        assert "tasks.md:" in str(error)
        return
    keys = [each.key for each in tickets]
    assert all(keys.index(need) < keys.index(each.key) for each in tickets for need in each.needs)
    assert tickets == of_file("\ufeff" + "\r\n".join(lines))
