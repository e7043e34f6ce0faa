"""An editor's prompt, which is a list of texts, links, files and images, as one message of a chat."""

import base64
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from acp import schema
from msgspec import Struct

from nexforge.base.errors import UserError
from nexforge.base.text import decode, is_binary, one_line
from nexforge.base.wording import t
from nexforge.base.wording.replies import is_approval, is_refusal
from nexforge.chat.attachments import AttachedText, Attachment, attached_image, shown_text
from nexforge.chat.typed import own_command_in

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
MAX_BLOCKS = 1000


class Typed(Struct, frozen=True):
    """A prompt. Editors add context to what was typed, and that must not be taken for a command's argument."""

    text: str  # with the name of each attachment that stands inside it
    around: str = ""  # the names of the other attachments, and the texts that came ahead of a command
    given: tuple[Attachment, ...] = ()
    files: tuple[str, ...] = ()  # those of the project that it links to or holds whole

    def for_chat(self, text: str) -> str:
        return text if own_command_in(text) else _joined(text, self.around, " ")

    def for_goal(self, text: str) -> str:
        """A goal takes text alone. It can read the project's files itself."""
        if is_approval(text) or is_refusal(text):
            return text
        if any(not isinstance(each, AttachedText) for each in self.given):
            raise UserError(t("editor.no_images_for_goals"))
        texts = [each for each in self.given if isinstance(each, AttachedText) and each.name not in self.files]
        return "\n\n".join([_joined(text, self.around, " "), *map(shown_text, texts)]).strip()


def read_prompt(blocks: Sequence[Block], project: Path, is_command: Callable[[str], bool]) -> Typed:
    if len(blocks) > MAX_BLOCKS:
        raise UserError(t("editor.too_many_parts", limit=MAX_BLOCKS))
    texts = {at: each.text for at, each in enumerate(blocks) if isinstance(each, schema.TextContentBlock)}
    written = [at for at, text in texts.items() if text.strip()] or [-1]
    last = written[-1]
    first = last if is_command(texts.get(last, "")) else written[0]
    text, around, given, files = "", "", [], []
    for at, block in enumerate(blocks):
        gap = "\n\n" if at in texts and (at - 1 in texts or at < first) else " "
        words, name = texts.get(at, ""), ""
        if isinstance(block, schema.ResourceContentBlock):
            name, part = _named(block.uri, project)
            words = f"{_mention_of(name)} {part}".strip() if _is_in_project(name, project) else name + part
        elif at not in texts:
            given.append(_attachment(block, project))
            words = name = given[-1].name
        if name and _is_in_project(name, project):
            files.append(name)
        if first <= at <= last:
            text = _joined(text, words, gap)
        else:
            around = _joined(around, gap + words if at in texts else words, " ")
    if not (text := text.strip()) and not around.strip():
        raise UserError(t("away.empty_message"))
    if own_command_in(text) and first != last:  # it may be the start of a file that the editor has added as a text
        text = f" {text}"
    return Typed(text, "" if around.strip() in text else around.rstrip(), tuple(given), tuple(files))


def _mention_of(name: str) -> str:
    return f'@"{name}"' if " " in name else f"@{name}"


def _joined(before: str, after: str, gap: str) -> str:
    needs_gap = before[-1:].strip() and after[:1].strip()
    return before + gap + after if needs_gap else before + after


def _attachment(block: Block, project: Path) -> Attachment:
    if isinstance(block, schema.ImageContentBlock):
        name = Path(_named(block.uri or "", project)[0]).name if (block.uri or "").startswith("file:") else ""
        return attached_image(name or t("editor.image"), _bytes_of(block.data, name or t("editor.image")))
    if not isinstance(block, schema.EmbeddedResourceContentBlock):
        raise UserError(t("editor.no_audio"))
    resource = block.resource
    name = "".join(_named(resource.uri, project))
    if isinstance(resource, schema.TextResourceContents):
        return AttachedText(name, resource.text)
    data = _bytes_of(resource.blob, name)
    if (resource.mime_type or "").startswith("image/") and "svg" not in (resource.mime_type or ""):
        return attached_image(name, data)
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
