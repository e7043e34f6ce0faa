"""What the lists of goals and of tickets share: rows that keep themselves current, above the chosen one's details."""

import asyncio
import contextlib
from typing import TypeVar

from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from nexforge.base.errors import UserError

Choice = TypeVar("Choice")


class LiveList(ModalScreen[Choice]):
    """A subclass fills in the three methods at the end."""

    CSS_PATH = "dialog.tcss"
    REFRESH_SECONDS = 1

    def __init__(self) -> None:
        super().__init__(classes="dialog")
        self._options, self._details = OptionList(), Static(id="details")

    def on_mount(self) -> None:
        self._draw()
        self.run_worker(self._keep_current())

    def on_resize(self) -> None:
        self._draw()

    def on_option_list_option_highlighted(self) -> None:
        self._draw_details()

    async def _keep_current(self) -> None:
        while True:
            await asyncio.sleep(self.REFRESH_SECONDS)
            with contextlib.suppress(UserError, OSError):  # an archive was moved while it was read
                await self._read_again()

    async def _read_again(self) -> None: ...

    def _draw(self) -> None: ...

    def _draw_details(self) -> None: ...
