"""`@name` in a text, which names a file."""

import re

# Not inside an e-mail address. Chinese runs on without a space, before the name and after it.
MENTION = re.compile(r'(?<![A-Za-z0-9_.])[@＠](?:"([^"\n]{1,500})"|((?:\\ |\S){1,500}))')
MAX_MENTIONS = 500  # pasted code is full of decorators

_GOES_ON = re.compile(r"[A-Za-z0-9_/\\-]|\.[A-Za-z0-9]")


def possible_names(mention: re.Match[str]) -> list[str]:
    """The longest first. Punctuation or Chinese may follow a name with no space between."""
    if quoted := mention[1]:
        return [quoted]
    typed = mention[2].replace("\\ ", " ")
    names = [typed[:end] for end in range(len(typed), 0, -1) if not _GOES_ON.match(typed, end)]
    return [name for name in names if name.strip("./\\~")]
