import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from textual.app import App
from textual.geometry import Offset
from textual.selection import Selection

from nexforge.tui.theme import THEMES
from nexforge.tui.widgets.reply import Reply
from tests.scripted_model import call, say
from tests.tui.user import User, open_app
from tests.world import REPORT

PIECES = [
    "# A title",
    "words and 汉字 ",
    "\n",
    "\n\n",
    "- ",
    "  - ",
    "1. ",
    "> ",
    "```py\n",
    "```",
    "**",
    "`",
    "| a | b |\n",
    "|-|-|\n",
    "    ",
]


class Showing(App):
    def __init__(self, *replies):
        super().__init__()
        self.replies = replies
        self.register_theme(THEMES["dark"])
        self.theme = THEMES["dark"].name

    def compose(self):
        yield from self.replies


def rows(reply, width=30):
    return [reply.render_line(y).text.rstrip() for y in range(reply.get_content_height(None, None, width))]


async def test_markdown_is_drawn_with_hanging_indents_and_nothing_cut():
    text = "# Plan\nDone: a\nLeft: b\n\n1. a first item that is long enough to wrap\n   - inner\n\n> quoted\n\n"
    text += "```py\nresult = compute(first, second, third)\n```\n\n| name | n |\n|---|--:|\n| List<int> | 7 |"
    async with Showing(reply := Reply("assistant", text)).run_test(size=(30, 30)):
        assert rows(reply) == [
            *("Plan", "", "Done: a", "Left: b", ""),
            *("1. a first item that is long", "   enough to wrap", "   • inner", "", "▌ quoted", ""),
            *(" result = compute(first,", " second, third)", ""),
            *("┌───────────┬───┐", "│ name      │ n │", "├───────────┼───┤", "│ List<int> │ 7 │", "└───────────┴───┘"),
        ]


@pytest.mark.slow
async def test_however_text_is_split_it_is_drawn_as_if_it_came_whole():
    async with Showing(streamed := Reply("assistant"), whole := Reply("assistant")).run_test(size=(30, 30)):

        @settings(max_examples=300)
        @given(st.lists(st.sampled_from(PIECES), max_size=14), st.integers(1, 9))
        def check(pieces, size):
            text = "".join(["Start\n\n", *pieces])
            streamed.finish("x"), streamed.finish(""), whole.finish("x"), whole.finish(text)
            for at in range(0, len(text), size):
                rows(streamed)
                streamed.write(text[at : at + size])
                streamed.finish()
            assert rows(streamed) == rows(whole)

        check()


async def test_a_wrapped_command_is_selected_with_the_mouse_and_copied_as_one_line():
    command = "git log --oneline --graph --decorate --all"
    async with Showing(reply := Reply("assistant", f"```sh\n{command}\n```")).run_test(size=(30, 10)) as pilot:
        await pilot.mouse_down(reply, (1, 0))
        await pilot.hover(reply, (25, 1))
        await pilot.mouse_up(reply, (25, 1))
        assert pilot.app.screen.get_selected_text() == command
        assert reply.get_selection(Selection(Offset(4, 0), Offset(7, 0)))[0] == "log"


@pytest.mark.parametrize("text", ["> " * 60 + "deep", "".join(f"{'  ' * n}- item\n" for n in range(30)) + "\ndeep"])
async def test_deep_nesting_loses_no_text(text):
    async with Showing(Reply("assistant", text)).run_test(size=(40, 200)) as pilot:
        assert "deep" in User(pilot).screen


@pytest.mark.slow
async def test_entries_far_above_step_aside_and_are_there_when_the_user_scrolls_up(world):
    world.script(developer=[*[say(f"Step {n}.", calls=call("list_jobs").calls) for n in range(40)], REPORT])
    async with open_app(world, (80, 24)) as user:
        await user.send("Go")
        await user.see(REPORT.text)
        entries = user.app.context.screen.chat.entries
        assert len(entries.displayed_children) < len(entries.children) / 2
        height, seen = entries.outer_size.height, user.screen
        for _ in range(12):
            await user.press("pageup")
            await user.pilot.pause(0.05)
            seen += user.screen
        assert all(f"Step {n}." in seen for n in range(40)) and entries.outer_size.height == height
