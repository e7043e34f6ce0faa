"""Keeps the pictures that a developer's report names, as they are at that moment."""

import base64
import contextlib
import re

from nexforge.base.images import IMAGE_SUFFIXES, Image
from nexforge.base.text import unix_lines
from nexforge.config.places import FOLDER
from nexforge.goal.machine.facts import Met, Reported, Screenshot
from nexforge.goal.machine.state import State
from nexforge.goal.roles.requirement_markers import evidence_in
from nexforge.snapshots.taking import Snapshots
from nexforge.tools.kept_files import SCREENSHOTS
from nexforge.tools.reading import image_in
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace

MAX_SCREENSHOTS = 12  # of one report

_SUFFIXES = "|".join(map(re.escape, IMAGE_SUFFIXES))
_PICTURE = re.compile(rf"(?<![\w./\\-])[\w./\\-]{{1,300}}(?:{_SUFFIXES})(?![a-z0-9])", re.IGNORECASE)
_FROM_BROWSER = re.compile(rf"{re.escape(FOLDER)}/{SCREENSHOTS}/[0-9a-f]+\.png")


def with_evidence(
    fact: Reported, state: State, workspace: Workspace, snapshots: Snapshots
) -> tuple[Reported, list[str]]:
    """With what its `MET` lines name, and the browser's screenshots wherever they are named. Blocking.

    Also gives the names of the pictures that could not be kept.
    """
    lines = unix_lines(fact.report).split("\n")
    said = evidence_in(lines, by_director=False) if state.requirements else ()
    named = [(met.number, name) for met in said for name in _pictures_in(met.evidence)]
    for_requirements = {name for _, name in named}
    named += [(0, name) for name in _FROM_BROWSER.findall(fact.report) if name not in for_requirements]
    screenshots: list[Screenshot] = []
    not_kept = []
    for number, name in dict.fromkeys(named):
        if len(screenshots) < MAX_SCREENSHOTS and (image := _image_named(name, workspace)):
            digest = snapshots.keep(base64.b64decode(image.data))
            screenshots.append(Screenshot(number, state.round, digest, image.media_type))
        else:
            not_kept.append(workspace.keys.mask(name))
    pictured = {each.requirement for each in screenshots}
    met = [_without_screenshots(each) if each.number in pictured else each for each in said]
    return Reported(fact.report, tuple(filter(None, met)), tuple(screenshots)), not_kept


def _image_named(name: str, workspace: Workspace) -> Image | None:
    with contextlib.suppress(ToolError, OSError):
        return image_in(workspace, name)
    return None


def _pictures_in(words: str) -> list[str]:
    return [*_FROM_BROWSER.findall(words), *_PICTURE.findall(_FROM_BROWSER.sub("\n", words))]


def _without_screenshots(met: Met) -> Met | None:
    """None if it names nothing else, so that the tests which an earlier report has named still stand."""
    rest = re.sub(rf"`?{_FROM_BROWSER.pattern}`?", "", met.evidence).strip(" ,;，；、\n")
    has_names = re.search(r"\w", re.sub(r"(?i)screenshots?|截图", "", rest))
    return Met(met.number, rest) if has_names else None
