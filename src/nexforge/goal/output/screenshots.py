"""The screenshots that a goal's receipt and review page show."""

from msgspec import Struct

from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.goal.machine.facts import Screenshot
from nexforge.goal.machine.state import State
from nexforge.goal.output.metric import metric_of
from nexforge.snapshots.placing import PLAIN_FILE
from nexforge.snapshots.store import Version
from nexforge.snapshots.taking import Snapshots

SCREENSHOT_FOLDER = "screenshots"  # beside the receipt
MAX_SHOWN = 24


class ShownScreenshot(Struct, frozen=True):
    """One screenshot, as `receipt.json` lists it."""

    requirement: int  # 0 for the goal as a whole
    round: int
    file: str
    caption: str


def standing_screenshots(state: State) -> list[Screenshot]:
    """Each requirement has those of the last report that named any for it. Those of the whole goal come last."""
    standing = state.screenshots
    if state.number:  # only the work of a kept round stands
        standing = tuple(each for each in standing if each.round in metric_of(state, state.number).kept_rounds)
    last_round = {each.requirement: each.round for each in standing}
    newest = [each for each in standing if each.round == last_round[each.requirement]][-MAX_SHOWN:]
    return sorted(newest, key=lambda each: (not each.requirement, each.requirement))


def shown_screenshots(state: State, snapshots: Snapshots) -> dict[ShownScreenshot, bytes]:
    """Blocking."""
    shown = {}
    for each in standing_screenshots(state):
        if data := snapshots.content(Version(each.digest, PLAIN_FILE)):
            file = f"{SCREENSHOT_FOLDER}/{each.digest[:12]}.{each.media_type.removeprefix('image/')}"
            shown[ShownScreenshot(each.requirement, each.round, file, _caption(each, state))] = data
    return shown


def _caption(screenshot: Screenshot, state: State) -> str:
    """One from an earlier round says so, since the page may have changed since."""
    is_last = screenshot.round == state.round
    taken = t("page.round", round=screenshot.round)
    if not is_last:
        taken = t("review.earlier_round", round=screenshot.round, rounds=state.round)
    requirement = next((each for each in state.requirements if each.number == screenshot.requirement), None)
    if not requirement:
        return taken
    return f"{requirement.number}. {one_line(requirement.text, 200)} · {taken}"
