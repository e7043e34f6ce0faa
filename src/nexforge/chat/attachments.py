"""`@name` in a message attaches that file, folder or image. An editor can also hand over their content."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from nexforge.agent.shown_files import shown_file
from nexforge.base.errors import UserError
from nexforge.base.images import MAX_IMAGE_BYTES, MAX_PIXELS, BadImage, HugeImage, Image, image_of, is_image_name
from nexforge.base.mentions import MAX_MENTIONS, MENTION, possible_names
from nexforge.base.spellings import as_on_disk
from nexforge.base.wording import t
from nexforge.config.places import typed_path
from nexforge.display.figures import size
from nexforge.providers.messages import UserMessage
from nexforge.tools.reading import list_dir
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace

MAX_ATTACHED, MAX_TEXT_CHARACTERS = 20, 200_000


class AttachedText(Struct, frozen=True):
    """A text that came with a message, such as the lines that are selected in an editor."""

    name: str
    text: str


Attachment = AttachedText | Image


def with_attachments(
    text: str, workspace: Workspace, given: Sequence[Attachment] = ()
) -> tuple[UserMessage, list[str]]:
    """The message, and the names of what its mentions attach. A word that names no file stays a word."""
    found = [_named(match, workspace.root) for match in islice(MENTION.finditer(text), MAX_MENTIONS)]
    _refuse_denied(given, found, workspace)
    attached_already = {each.name for each in given}
    names = [name for name in dict.fromkeys(found) if name and name not in attached_already]
    if len(names) + len(given) > MAX_ATTACHED:
        raise UserError(t("attach.too_many", limit=MAX_ATTACHED))
    mentioned = []
    for name in names:
        read = _image if is_image_name(name) else _text
        mentioned.append(read(name, workspace))
    images = tuple(each for each in (*given, *mentioned) if isinstance(each, Image))
    texts = [shown_text(each) for each in (*given, *mentioned) if isinstance(each, AttachedText)]
    return UserMessage(text, workspace.keys.mask("\n\n".join(texts)), images), names


def attached_image(name: str, data: bytes) -> Image:
    try:
        return image_of(Path(name).name, data)
    except HugeImage:
        limit, pixels = size(MAX_IMAGE_BYTES), f"{MAX_PIXELS:,}"
        raise UserError(t("attach.image_too_large", name=name, limit=limit, pixels=pixels)) from None
    except BadImage:
        raise UserError(t("attach.not_an_image", name=name)) from None


def shown_text(attached: AttachedText) -> str:
    if len(attached.text) > MAX_TEXT_CHARACTERS:
        raise UserError(t("attach.text_too_long", name=attached.name, limit=f"{MAX_TEXT_CHARACTERS:,}"))
    return shown_file(attached.name, attached.text)


def _named(mention: re.Match[str], root: Path) -> str | None:
    names = possible_names(mention)
    for name in names:
        try:
            if as_on_disk(root / typed_path(name)).exists():
                return name
        except OSError:  # too long for a name
            continue
    missing = next(filter(is_image_name, names), None)
    if missing:
        raise UserError(t("attach.no_image", name=missing))
    return None


def _image(name: str, workspace: Workspace) -> Attachment:
    """From anywhere, since a screenshot is seldom in the project."""
    path = as_on_disk(workspace.root / typed_path(name))
    if not path.is_file():
        raise UserError(t("attach.not_an_image", name=name))
    with path.open("rb") as file:
        return attached_image(name, file.read(MAX_IMAGE_BYTES + 1))


def _refuse_denied(given: Sequence[Attachment], mentioned: Sequence[str | None], workspace: Workspace) -> None:
    names = [*(each.name.partition("#")[0] for each in given), *filter(None, mentioned)]
    for name in names:
        if rule := workspace.permissions.denial_of("read", workspace.root / typed_path(name)):
            raise UserError(t("team.denied", name=name, rule=rule.text, path=rule.file))


def _text(name: str, workspace: Workspace) -> Attachment:
    try:
        is_folder = workspace.resolve(name).is_dir()
        if is_folder:
            return AttachedText(name, list_dir.function(workspace, name))
        return AttachedText(name, workspace.read_text(name))
    except ToolError:
        raise UserError(t("attach.refused", name=name)) from None
