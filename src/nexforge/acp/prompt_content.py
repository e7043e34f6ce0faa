"""An editor's prompt, which is a list of texts, links, files and images, as one message of a chat."""

import base64
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from acp import schema
from msgspec import Struct

from nexforge.chat.attachments import AttachedText, Attachment, image_of, shown_text
from nexforge.chat.typed import own_command_in
from nexforge.errors import UserError
from nexforge.text import decode, is_binary, one_line
from nexforge.wording import t

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
MAX_BLOCKS = 1000


class Typed(Struct, frozen=True):
    """What the user wrote, with each attachment's name in its place, and the attachments."""

    text: str
    given: tuple[Attachment, ...] = ()
    files: tuple[str, ...] = ()  # those of the project that it links to or holds whole

    def for_goal(self, text: str) -> str:
        """A goal takes text alone. It can read the project's files itself."""
        if any(not isinstance(each, AttachedText) for each in self.given):
            raise UserError(t("editor.no_images_for_goals"))
        texts = [each for each in self.given if isinstance(each, AttachedText) and each.name not in self.files]
        return "\n\n".join([text, *map(shown_text, texts)])


def read_prompt(blocks: Sequence[Block], project: Path, is_command: Callable[[str], bool]) -> Typed:
    if len(blocks) > MAX_BLOCKS:
        raise UserError(t("editor.too_many_parts", limit=MAX_BLOCKS))
    texts = [each.text for each in blocks if isinstance(each, schema.TextContentBlock)]
    text, given, files = "", [], []
    for block in _command_first(blocks, is_command):
        if isinstance(block, schema.TextContentBlock):
            text = _joined(text, block.text, "\n\n" if len(texts) == len(blocks) else " ")
        elif isinstance(block, schema.ResourceContentBlock):
            name, part = _named(block.uri, project)
            is_mentioned = _is_in_project(name, project) and '"' not in name
            mention = f'@"{name}"' if " " in name else f"@{name}"
            text = _joined(text, f"{mention} {part}".strip() if is_mentioned else name + part, " ")
            files += [name] if is_mentioned else []
        else:
            given.append(attached := _attachment(block, project))
            text = text if attached.name in text else _joined(text, attached.name, " ")
            files += [attached.name] if _is_in_project(attached.name, project) else []
    text = text.strip()
    if not text:
        raise UserError(t("away.empty_message"))
    # Some editors put a file's content into a text of its own. A `!` that begins such a file must run nothing.
    is_own = len(texts) == 1 and texts[0].strip() == text
    return Typed(f" {text}" if own_command_in(text) and not is_own else text, tuple(given), tuple(files))


def _command_first(blocks: Sequence[Block], is_command: Callable[[str], bool]) -> Sequence[Block]:
    """Some editors send their context ahead of what was typed."""
    places = [at for at, each in enumerate(blocks) if isinstance(each, schema.TextContentBlock)]
    commands = [at for at in places[:1] + places[-1:] if is_command(getattr(blocks[at], "text", ""))]
    return [*blocks[commands[-1] :], *blocks[: commands[-1]]] if commands else blocks


def _joined(before: str, after: str, gap: str) -> str:
    needs_gap = before[-1:].strip() and after[:1].strip()
    return before + gap + after if needs_gap else before + after


def _attachment(block: Block, project: Path) -> Attachment:
    if isinstance(block, schema.ImageContentBlock):
        name = Path(_named(block.uri or "", project)[0]).name if (block.uri or "").startswith("file:") else ""
        return image_of(name or t("editor.image"), _bytes_of(block.data, name or t("editor.image")))
    if not isinstance(block, schema.EmbeddedResourceContentBlock):
        raise UserError(t("editor.no_audio"))
    resource = block.resource
    name = "".join(_named(resource.uri, project))
    if isinstance(resource, schema.TextResourceContents):
        return AttachedText(name, resource.text)
    data = _bytes_of(resource.blob, name)
    if (resource.mime_type or "").startswith("image/") and "svg" not in (resource.mime_type or ""):
        return image_of(name, data)
    if is_binary(data) or data.startswith(b"%PDF"):
        raise UserError(t("editor.not_text", name=name))
    return AttachedText(name, decode(data))


def _bytes_of(encoded: str, name: str) -> bytes:
    try:
        return base64.b64decode(encoded)
    except ValueError:
        raise UserError(t("editor.not_text", name=name)) from None


def _named(uri: str, project: Path) -> tuple[str, str]:
    """A file's name, from the project if it lies there, and the part such as `#L3:9`. Any other address stays."""
    try:
        address = urlsplit(uri)
        if address.scheme not in ("file", ""):
            return one_line(uri, 2000), ""
        host = "" if address.netloc in ("", "localhost") else f"//{address.netloc}"
        path = project / url2pathname(host + address.path)
        real = path.resolve()
    except (ValueError, OSError, RuntimeError):
        return one_line(uri, 2000), ""
    name = real.relative_to(project).as_posix() if real.is_relative_to(project) else str(path)
    return name, f"#{unquote(address.fragment)}" if address.fragment else ""


def _is_in_project(name: str, project: Path) -> bool:
    return not Path(name).is_absolute() and os.path.exists(project / name)  # noqa: PTH110 (Path raises for a long name)
