"""`@name` in a message attaches that file, folder or image."""

import base64
import re
from itertools import islice
from pathlib import Path

from nexforge.agent.shown_files import shown_file
from nexforge.chat.dropped_images import IMAGE_SUFFIXES
from nexforge.config.places import typed_path
from nexforge.errors import UserError
from nexforge.figures import size
from nexforge.providers.messages import Image, UserMessage
from nexforge.tools.reading import list_dir
from nexforge.tools.tool import ToolError
from nexforge.tools.workspace import Workspace
from nexforge.wording import t

MAX_ATTACHED, MAX_TEXT_CHARACTERS, MAX_IMAGE_BYTES = 20, 200_000, 5_000_000
MAX_MENTIONS = 500  # pasted code is full of decorators
# Not inside an e-mail address. Chinese runs on without a space, before the name and after it.
MENTION = re.compile(r'(?<![A-Za-z0-9_.])[@＠](?:"([^"\n]{1,500})"|((?:\\ |\S){1,500}))')
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


def with_attachments(text: str, workspace: Workspace) -> tuple[UserMessage, list[str]]:
    """The message, and the names of what is attached. A word that names no file stays a word."""
    found = [_named(match[1], match[2], workspace.root) for match in islice(MENTION.finditer(text), MAX_MENTIONS)]
    names = list(dict.fromkeys(filter(None, found)))
    if len(names) > MAX_ATTACHED:
        raise UserError(t("attach.too_many", limit=MAX_ATTACHED))
    images = tuple(_image(name, workspace.root) for name in names if name.lower().endswith(IMAGE_SUFFIXES))
    texts = [_text(name, workspace) for name in names if not name.lower().endswith(IMAGE_SUFFIXES)]
    return UserMessage(text, workspace.keys.mask("\n\n".join(texts)), images), names


def _named(quoted: str | None, word: str | None, root: Path) -> str | None:
    typed = quoted or (word or "").replace("\\ ", " ")
    ends = [at for at in range(len(typed), 0, -1) if not re.match(r"[A-Za-z0-9_/\\-]|\.[A-Za-z0-9]", typed[at:])]
    for name in [typed] if quoted else [typed[:at] for at in ends]:
        try:
            if name.strip("./\\~") and (root / typed_path(name)).exists():
                return name
        except OSError:  # too long for a name
            continue
    missing = next((typed[:at] for at in ends if typed[:at].lower().endswith(IMAGE_SUFFIXES)), None)
    if missing:
        raise UserError(t("attach.no_image", name=missing))
    return None


def _image(name: str, root: Path) -> Image:
    """From anywhere, since a screenshot is seldom in the project."""
    path = root / typed_path(name)
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise UserError(t("attach.image_too_large", name=name, limit=size(MAX_IMAGE_BYTES)))
    data = path.read_bytes() if path.is_file() else b""
    if not (kind := next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)):
        raise UserError(t("attach.not_an_image", name=name))
    return Image(path.name, f"image/{kind}", base64.b64encode(data).decode())


def _text(name: str, workspace: Workspace) -> str:
    try:
        is_folder = workspace.resolve(name).is_dir()
        text = list_dir.function(workspace, name) if is_folder else workspace.read_text(name)
    except ToolError:
        raise UserError(t("attach.refused", name=name)) from None
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UserError(t("attach.text_too_long", name=name, limit=f"{MAX_TEXT_CHARACTERS:,}"))
    return shown_file(name, text)
