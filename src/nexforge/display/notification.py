"""The terminal's own notification, for a user who is looking at something else."""

import os

from nexforge.base.text import one_line, visible


def notification_codes(text: str) -> str:
    """A terminal that does not know the code ignores it. One that knows both would show two, so only one is sent."""
    line = visible(one_line(text, 200)).replace(";", ",")
    knows_only_777 = "VTE_VERSION" in os.environ or os.environ.get("TERM", "").startswith(("rxvt", "foot"))
    code = f"\x1b]777;notify;NexForge;{line}\x07" if knows_only_777 else f"\x1b]9;NexForge: {line}\x07"
    if "TMUX" in os.environ:  # it passes this on if `allow-passthrough` is set
        return "\x1bPtmux;" + code.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return code
