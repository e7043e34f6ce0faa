"""Shows a page of NexForge's own to the user."""

import os
import sys
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.storage import write_atomically
from nexforge.base.wording import t


def require_a_place_for_page(path: Path) -> None:
    """Before the work that makes the page."""
    if path.is_dir():
        raise UserError(t("review.is_a_folder", path=path))


def save_page(path: Path, page: str) -> None:
    require_a_place_for_page(path)
    try:
        write_atomically(path, page.encode(errors="replace"))
    except OSError as error:
        raise UserError(t("review.unwritable", path=path, error=error.strerror)) from None


def open_in_browser(path: Path) -> bool:
    """False where there is no screen, since a browser for terminals would take this one over. Blocking."""
    import webbrowser

    has_screen = sys.platform in ("darwin", "win32") or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return has_screen and webbrowser.open(path.resolve().as_uri())
