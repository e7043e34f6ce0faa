"""A terminal pastes a dropped file's path, in a form of its own. The path of an image becomes an attachment."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from urllib.parse import urlsplit

from nexforge.base.images import is_image_name
from nexforge.chat.typed import own_command_in
from nexforge.config.places import typed_path

MAX_PASTED_CHARACTERS = 10_000


def with_images_mentioned(pasted: str, before: str) -> str:
    """Only a paste that is nothing but paths of images changes. `before` is the prompt up to the cursor."""
    if len(pasted) > MAX_PASTED_CHARACTERS or before.endswith(("@", '@"')) or own_command_in(f"{before}x"):
        return pasted
    from urllib.request import url2pathname  # not before the prompt takes keys

    for reading in _readings(pasted.strip()):
        paths = [url2pathname(urlsplit(word).path) if word.startswith("file://") else word for word in reading]
        if paths and all(map(_is_image, paths)):
            mentions = (f'@"{path}" ' if re.search(r"\s", path) else f"@{path} " for path in paths)
            return (" " if before[-1:].strip() else "") + "".join(mentions)
    return pasted


def _readings(text: str) -> Iterator[list[str]]:
    """As it stands, a path a line, as a POSIX shell would split it, and as Windows quotes it."""
    yield text.splitlines()
    for escaped in (text, text.removeprefix("& ").replace("\\", "/")):
        with contextlib.suppress(ValueError):
            yield shlex.split(escaped)


def _is_image(path: str) -> bool:
    is_absolute = typed_path(path).is_absolute()  # a bare name is more likely a word of the message
    is_named_so = is_image_name(path) and '"' not in path
    return is_absolute and is_named_so and os.path.isfile(typed_path(path))  # noqa: PTH113 (Path raises for a long name)
