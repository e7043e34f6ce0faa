"""The `browser` tool, with a real Chromium."""

import json

import psutil
import pytest

from nexforge.agent.toolbox import Proposal
from nexforge.commands import Terms
from nexforge.events import ToolFinished
from tests.loopback import free_port, is_open
from tests.parts import need
from tests.scripted_model import call, say
from tests.world import ACHIEVED, CHECK, FIX, KEY, PLAN, PYTHON, REPORT, until

PAGE = f"""<!doctype html><title>Shop</title><label>Item <input id=item></label><p id=said>{KEY}</p>
<button onclick="said.textContent = 'Added ' + item.value; console.error('no stock')">Add</button>
<script>missing()</script>"""
BUY = [
    {"action": "fill", "target": 'role=textbox[name="Item"]', "value": "茶"},
    {"action": "click", "target": "text=Add"},
]


def processes_in(folder):
    everyone = psutil.process_iter(["cwd", "name"])
    return [each for each in everyone if each.info["cwd"] == str(folder) and "chrom" in each.info["name"]]


@pytest.fixture
def shop(world, monkeypatch):
    """The arguments that start its server and open it."""
    need("chromium")
    monkeypatch.delenv("NEXFORGE_BROWSER")
    world.put("index.html", PAGE)
    port = free_port()
    return {"url": f"127.0.0.1:{port}", "server": f"{PYTHON} -m http.server {port} -b 127.0.0.1"}


@pytest.mark.parametrize("setting", ["off", "no-such-browser"])
async def test_without_a_browser_the_model_hears_nothing_of_one(world, monkeypatch, setting):
    monkeypatch.setenv("NEXFORGE_BROWSER", setting)
    await world.run(FIX)
    assert "browser" not in world.to_developer[0].tools and "screenshot" not in world.to_developer[0].text


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "has_network"), [("auto", True), ("sandbox", False)])
async def test_a_page_is_opened_used_and_seen_and_nothing_is_left_running(world, shop, mode, has_network):
    if mode == "sandbox":
        need("sandbox")
    world.configure(goal={"sandbox_network": has_network})
    wrong = [{"action": "evaluate", "value": "6 * 7"}, {"action": "click", "target": "p["}]
    calls = [
        call("browser", **shop, screenshot=True),
        call("browser", steps=BUY, screenshot=True, width=400),
        call("browser", steps=wrong),
    ]
    async with world.chat(mode) as chat:
        opened, used, failed = await world.told(chat, *calls)
        assert processes_in(world.project)
        assert is_open(int(shop["url"].partition(":")[2])) == has_network
    assert "missing is not defined" in opened and 'button "Add"' in opened and KEY not in opened
    assert "No screenshot" in opened and len(list(world.project.glob(".nexforge/screenshots/*"))) == 1
    assert "Added 茶" in used and "no stock" in used and "missing" not in used and "400x800" in used
    assert "data:image/png" in json.dumps(world.to_developer[-1].messages) and not world.seen(Proposal)
    assert failed.startswith("Error: Step 2 (click) failed") and "Value: 42" in failed and "Added 茶" in failed
    await until(lambda: not processes_in(world.project))


async def test_files_a_denied_server_and_a_declined_page_are_refused_before_anything_starts(world, shop):
    world.put(".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(flask *)"]}}))
    calls = [
        call("browser", url="file:///etc/passwd"),
        call("browser", url=shop["url"], server="flask run"),
        call("browser", url=shop["url"], steps=BUY),
    ]
    async with world.chat("edits", answer="no") as chat:
        file, denied, declined = await world.told(chat, *calls)
        assert not chat.workspace.jobs.browser
    assert "Only http" in file and "denies this" in denied and "declined" in declined
    [asked] = world.seen(Proposal)
    assert asked.subject == "browser" and asked.detail.endswith("\nclick text=Add")


@pytest.mark.slow
async def test_a_browser_that_cannot_start_says_why(world, shop, monkeypatch):
    monkeypatch.setenv("NEXFORGE_BROWSER", str(world.program("broken", "echo no libnss here >&2; exit 1")))
    async with world.chat() as chat:
        [told] = await world.told(chat, call("browser", url=shop["url"]))
    assert told.startswith("Error: The browser ended.") and "no libnss here" in told


@pytest.mark.slow
@pytest.mark.parametrize("worktree", [False, True])
async def test_a_developers_screenshot_reaches_the_review_page_and_is_no_change(world, shop, worktree):
    world.put("index.html", "<h1>Shop</h1>")
    world.make_repository()

    def report(request):
        return say(f"{REPORT.text} See {request.news.split('pixels: ')[1].split()[0]}.")

    world.script([PLAN, ACHIEVED], [FIX, call("browser", **shop, screenshot=True), report])
    goal = await world.goals.start(
        Terms(text="Greet by name", checks=[CHECK], max_rounds=1, worktree=worktree), approved=True
    )
    world.events += [event async for event in goal.events()]
    assert all(each.ok for each in world.seen(ToolFinished)) and goal.status().status == "achieved"
    assert goal.review_page().count('<img src="data:image/png;base64,') == 1
    assert [each.name for each in goal.diff().files] == ["greeting.py"]
