import shlex

import pytest

from nexforge.chat.attachments import with_attachments
from nexforge.chat.dropped_images import with_images_mentioned
from nexforge.config.keys import Keys
from nexforge.tools.workspace import Workspace
from tests.world import picture

FORMS = {
    "plain": str,
    "escaped": lambda path: path.as_posix().replace(" ", "\\ ") + " ",
    "quoted": lambda path: shlex.quote(path.as_posix()),
    "double quotes": lambda path: f'"{path}"',
    "address": lambda path: f"{path.as_uri()}\n",
    "from the home": lambda path: f"~/{path.name}",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dropped_image_is_attached_in_each_terminals_form(world, form):
    image = world.put(world.root / "登录 page\u202fPM.PNG", picture())
    text = "Why" + with_images_mentioned(FORMS[form](image), before="Why")
    message, _ = with_attachments(text, Workspace(world.places, Keys()))
    assert [each.name for each in message.images] == [image.name]


def test_only_a_paste_of_nothing_but_images_changes(world):
    one, two = (world.put(world.root / name, b"\x89PNG").as_posix() for name in ("a.png", "b.png"))
    assert with_images_mentioned(f"{one} {two}", "") == f"@{one} @{two} "
    for pasted, before in [
        (f"see {one}", ""),
        (one, "!open "),
        (one, "@"),
        (f"{one}.png", ""),
        ("a.png", ""),
        ("'", ""),
    ]:
        assert with_images_mentioned(pasted, before) == pasted
