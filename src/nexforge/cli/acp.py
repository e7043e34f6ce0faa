"""`nf acp`: gives the process's standard streams to an editor."""

import asyncio
import contextlib
import os
import sys

from nexforge.base.wording import t
from nexforge.cli.console import is_terminal, on_signals, tell
from nexforge.config.loading import Layer, choose_language, configured_language


def run_acp(flags: Layer) -> int:
    with contextlib.suppress(Exception):  # opening a chat names what is wrong with the file
        choose_language(configured_language())
    if is_terminal(sys.stdin):
        tell(f"nf: {t('editor.started_by_hand')}")
    from_editor, to_editor = _take_standard_streams()
    from nexforge.acp.agent import serve
    from nexforge.acp.transport import LineTransport

    async def run() -> None:
        transport = LineTransport(from_editor, to_editor)
        on_signals(transport.end_input, transport.end_input)
        await serve(transport, flags)

    asyncio.run(run())
    return 0


def _take_standard_streams() -> tuple[int, int]:
    """From now on a plugin or a child process reads nothing from stdin, and what it prints goes to stderr."""
    taken = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return taken
