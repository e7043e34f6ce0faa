import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.commands import Terms
from nexforge.display.chart import chart_of
from nexforge.display.chart_svg import as_svg
from nexforge.events import Measured, Metric
from nexforge.tui.widgets.number_chart import NumberChart
from tests.goal.measuring.sized import SIZE, make_sized, rounds
from tests.scripted_model import hang
from tests.tui.user import open_app
from tests.world import CHECK, GO_ON, PLAN, until

pytestmark = pytest.mark.slow

VALUES = st.floats(-1e100, 1e100) | st.sampled_from([0.0, 1.0, 1e-300])
POINT = st.tuples(st.sampled_from(["kept", "worse"]), VALUES, VALUES, VALUES.map(abs)) | st.just(
    ("unchanged", None, 1, 0)
)


def marks_on(screen):
    rows = [row.partition("┤" if "┤" in row else "│")[2] for row in screen.split("\n") if row.startswith("  ")]
    return "".join(
        mark for column in zip(*(row.ljust(200) for row in rows), strict=True) for mark in column if mark in "●×!"
    )


async def test_a_measure_typed_at_approval_gets_a_live_chart_at_80_by_24(world):
    make_sized(world)
    world.script([PLAN, GO_ON], [*rounds(800, 900, "broken", 600), hang()])
    async with open_app(world, (80, 24)) as user:
        await user.plan("Make it smaller")
        for line in (f"/check {CHECK}", f"/minimize {SIZE}"):
            await user.send(line)
        await user.see("Start: 1,000, with no noise")
        await user.send("ok")
        await user.until(lambda: marks_on(user.screen) == "●●×!●" and "1,000 → 600 (-40.0%)" in user.screen)


async def test_the_chart_of_a_goal_that_ran_unwatched_has_all_its_rounds(world):
    make_sized(world)
    world.script([PLAN, GO_ON], [*rounds(800, 900, 700, 950, 600), hang()])
    terms = Terms(text="Smaller", checks=[CHECK], minimize=SIZE)
    goal = await world.goals.start(terms, approved=True, detach=True)
    await until(lambda: goal.progress.round == 6)
    async with open_app(world) as user:
        await user.until(lambda: marks_on(user.screen) == "●●×●×●")


@given(VALUES, st.lists(POINT, min_size=1, max_size=4), st.none() | VALUES)
def test_both_charts_can_draw_any_numbers(start, later, target):
    points = [Measured(0, "start", start, start, 0, "", 2)]
    points += [Measured(number, *each, "", 4) for number, each in enumerate(later, 1)]
    metric, chart = Metric(start, start, False, (), "size", "minimize", target=target), NumberChart()
    chart._points = dict(enumerate(points))
    rows = chart._plot(metric, 76, 4)
    assert [row.cell_length for row in rows] == [76] * 4 and any("●" in row.plain for row in rows)
    assert b"<circle" in as_svg(chart_of(metric, points), [])
