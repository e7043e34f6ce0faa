"""Pictures of the app. After a deliberate change: scripts/test -n 0 tests/tui/test_snapshots.py --snapshot-update"""

import os
import sys
from datetime import datetime

import pytest

from nexforge.providers.messages import UserMessage
from nexforge.tui.app import NexForgeApp
from tests.scripted_model import Reply, call, http_error, say
from tests.tui.user import User
from tests.world import keep_goals_in_this_process, write

pytestmark = pytest.mark.slow

SPLIT = "def split(cents, people):\n    return [cents // people] * people\n"
FAIR = "    share, extra = divmod(cents, people)\n    return [share + (n < extra) for n in range(people)]"
TEST = "from ledger import split\nassert sum(split(10000, 3)) == 10000\nprint('the shares add up')\n"
PLAN = (
    "`split` rounds every share down, so 100.00 among three loses a cent.\n\n"
    "- MILESTONE 1: The shares add up | verify: `sh check.sh`\n\n"
    "CHECK: sh check.sh\nNEXT: Hand out the remainder, one cent at a time."
)
WORK = [
    call("read_file", path="ledger.py"),
    call("edit_file", path="ledger.py", search="    return [cents // people] * people", replace=FAIR),
    call("run_shell", command="sh check.sh"),
    say("**Done:** `split` hands out the remainder.\n**Verified:** `sh check.sh` passes.\n**Not done:** nothing."),
]


def metered(*replies):
    return [Reply(**vars(reply) | {"usage": (4000, 3600, 200)}) for reply in replies]


@pytest.fixture(autouse=True)
def ledger(world, monkeypatch):
    """All that would differ between runs is pinned: prices, token counts, the archive's name, the sandbox's."""

    class Clock(datetime):
        now = staticmethod(lambda: datetime(2026, 12, 25, 10, 15))

    keep_goals_in_this_process(monkeypatch)
    monkeypatch.setattr("nexforge.goal.store.archive.datetime", Clock)
    monkeypatch.setattr("nexforge.goal.terms.sandbox_state", lambda *_: "bubblewrap")
    price = {"input_cache_hit": 0.006, "input_cache_miss": 0.3, "output": 1.2}
    world.configure(models={"context_window": 32_000, "pricing": {"flash": price, "pro": price}})
    world.put("ledger.py", SPLIT)
    world.put("test_ledger.py", TEST)
    # Without the traceback, whose paths and form differ between runs.
    world.put("check.sh", f"'{sys.executable}' -B test_ledger.py 2>/dev/null || ! echo 'a cent is lost'\n")
    world.script(metered(say(PLAN), say("MILESTONE 1 (done): the test is untouched.\n\nGOAL_ACHIEVED")), metered(*WORK))


@pytest.fixture
def matches(world, snap_compare):
    def compare(scene, size=(80, 24)):
        async def run_before(pilot):
            user = User(pilot)
            await user.until(lambda: "¥100.00" in user.screen or "Esc quit" in user.screen)
            await scene(user)
            await pilot.pause(0.3)

        return snap_compare(NexForgeApp(world.config()), terminal_size=size, run_before=run_before)

    return compare


async def to_the_end(user, yes="ok", last="Type to chat"):
    await user.plan("Splitting a bill must never lose a cent")
    await user.send(yes)
    await user.see(last)


def test_chat(world, matches):
    world.configure(ui={"mode": "auto"})

    async def scene(user):
        await user.send("Fix split()")
        await user.until(lambda: "Not done" in user.screen and "Working" not in user.screen)

    assert matches(scene, (80, 32))


def test_help(matches):
    async def scene(user):
        await user.press("f1")
        await user.see("Ctrl+O")

    assert matches(scene)


def test_setup(world, matches, monkeypatch):
    monkeypatch.delenv("NEXFORGE_API_KEY")
    monkeypatch.delenv("NEXFORGE_BASE_URL")
    world.configure(models={"base_url": world.model.url})
    assert matches(lambda user: user.see("Or pick a local model"))


def test_sessions_in_the_light_theme(world, matches):
    world.configure(ui={"theme": "light"})
    for minute, title in enumerate(["Why does split() lose a cent?", "给账本加上多币种支持"]):
        session = world.sessions.new()
        session.add(UserMessage(title))
        session.release()
        os.utime(session.path, (datetime(2026, 12, 25, 10, minute).timestamp(),) * 2)

    async def scene(user):
        await user.press("ctrl+s")
        await user.see("Ctrl+R")

    assert matches(scene)


def test_plan(matches):
    assert matches(lambda user: user.plan("Splitting a bill must never lose a cent"))


def test_paused_and_narrow_in_chinese(world, matches):
    world.configure(ui={"lang": "zh"})
    world.script(metered(say(PLAN), http_error(400, "no")))
    assert matches(lambda user: to_the_end(user, "确认", "发送任意消息"))


def test_diff(matches):
    async def scene(user):
        await to_the_end(user)
        await user.send("/goal diff")
        await user.see("divmod")

    assert matches(scene)


def test_achieved(matches):
    """The README shows this one."""
    assert matches(to_the_end, (128, 41))


def test_a_goal_with_a_number(world, matches):
    world.put("size.sh", "wc -c < ledger.py\n")
    works = [f"def split(cents, people):\n{FAIR}\n{'#' * size}" for size in (700, 760, 520, 560, 300, 330)]
    world.put("ledger.py", works[0] + "#" * 200)
    steps = [step for work in (*works[:3], "broken", *works[3:]) for step in (write("ledger.py", work), say("Done."))]
    plan = say("MEASURE: minimize sh size.sh\nTARGET: 300\nCHECK: sh check.sh\nNEXT: Shorten it.")
    world.script(metered(plan, say("NEXT: Shorten it more.")), metered(*steps))
    world.configure(ui={"max_rounds": 7})

    async def scene(user):
        await user.plan("Make ledger.py smaller")
        await user.send("ok")
        await user.until(
            # One wait is too short under Wine.
            lambda: user.app.context.goal_session.goal.progress.round > 3
        )
        await user.see("Kept rounds")

    assert matches(scene, (120, 36))
