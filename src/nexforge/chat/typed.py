"""What kind of line the user has typed. The prompt needs this before the rest of the chat is loaded."""

import re

OWN_CALL = "own"  # the call id of a command that the user typed


def is_command(text: str) -> bool:
    """A message may begin with a path, such as /usr/bin/env."""
    return bool(re.match(r"/[A-Za-z][A-Za-z0-9_-]*(:[\w-]+)*(\s|$)", text))


def holds_key(text: str) -> bool:
    """Such a line is kept out of the prompt's history."""
    return bool(re.match(r"\s*/key\s", text, re.IGNORECASE))


def own_command_in(text: str) -> str:
    """A Markdown image also begins with `!`. An input method gives a full-width one."""
    return text[1:].strip() if text.startswith(("!", "！")) and not text.startswith("![") else ""
