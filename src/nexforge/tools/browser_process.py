"""The program that holds the headless browser. It runs where a command would, so inside the sandbox.

It reads one order a line, as JSON, and answers each with one line. It ends with its input.
"""

import base64
import contextlib
import json
import sys
import time
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Dialog, Error, Page, Playwright, sync_playwright

STEP_MILLISECONDS, LOAD_MILLISECONDS, SETTLE_MILLISECONDS = 5000, 30_000, 2000
SECONDS_FOR_A_SERVER = 20  # that has just been started
MAX_PROBLEMS, MAX_CHARACTERS = 30, 1_000_000


class Tabs:
    """The open pages, of which the newest is in front, and what has gone wrong in them since the last answer."""

    def __init__(self, browser: Browser) -> None:
        self._problems: list[str] = []
        self._context = browser.new_context(viewport={"width": 1280, "height": 800}, accept_downloads=False)
        self._context.set_default_timeout(STEP_MILLISECONDS)
        self._context.set_default_navigation_timeout(LOAD_MILLISECONDS)
        self._context.on("console", self._on_console)
        self._context.on("weberror", lambda thrown: self._note(f"uncaught: {thrown.error.stack or thrown.error}"))
        self._context.on("dialog", self._on_dialog)

    @property
    def _page(self) -> Page:
        return self._context.pages[-1] if self._context.pages else self._context.new_page()

    def answer(self, order: dict[str, Any]) -> dict[str, Any]:
        """After a step that fails, the page is still told as it stands."""
        answer: dict[str, Any] = {"values": []}
        doing = "Opening the page"
        try:
            self._resize(order["width"], order["height"])
            if order["url"]:
                self._open(order["url"])
            for number, step in enumerate(order["steps"], 1):
                doing = f"Step {number} ({step['action']})"
                answer["values"] += self._act(**step)
        except Error as error:
            answer["failure"] = f"{doing} failed: {error.message}"
        try:
            self._read_page(answer, order["screenshot"])
        except Error as error:
            answer.setdefault("failure", f"Reading the page failed: {error.message}")
        answer["problems"], self._problems = self._problems, []
        return answer

    def _resize(self, width: int, height: int) -> None:
        if (size := self._page.viewport_size) and (width or height):
            self._page.set_viewport_size({"width": width or size["width"], "height": height or size["height"]})

    def _open(self, url: str) -> None:
        deadline = time.monotonic() + SECONDS_FOR_A_SERVER
        while True:
            try:
                self._page.goto(url)
                return
            except Error as error:
                if "ERR_CONNECTION_REFUSED" not in error.message or time.monotonic() > deadline:
                    raise
            time.sleep(0.3)

    def _act(self, action: str, target: str, value: str) -> list[str]:
        """Returns the value of a script."""
        if action == "evaluate":
            return [json.dumps(self._page.evaluate(value or target), ensure_ascii=False, default=str)[:MAX_CHARACTERS]]
        element = self._page.locator(target or "body")
        match action:
            case "click":
                element.click()
            case "fill":
                element.fill(value)
            case "select":
                element.select_option(value)
            case "press":
                element.press(value)
            case "hover":
                element.hover()
            case "scroll_to":
                element.first.scroll_into_view_if_needed()
            case "wait_for":
                element.first.wait_for(timeout=LOAD_MILLISECONDS)
        return []

    def _read_page(self, answer: dict[str, Any], with_screenshot: bool) -> None:
        self._page.wait_for_timeout(200)  # for what the last step has set off, such as a new tab
        page = self._page
        with contextlib.suppress(Error):  # some pages never stop asking
            page.wait_for_load_state("networkidle", timeout=SETTLE_MILLISECONDS)
        answer |= {"url": page.url, "title": page.title()}
        answer["text"] = page.locator(":root").aria_snapshot()[:MAX_CHARACTERS]
        if with_screenshot:
            picture = page.screenshot(animations="disabled", timeout=LOAD_MILLISECONDS)
            answer["screenshot"] = base64.b64encode(picture).decode()

    def _on_console(self, message: ConsoleMessage) -> None:
        source = message.location["url"]
        if message.type == "error" and not source.endswith("/favicon.ico"):
            self._note(f"{message.text} ({source})" if source else message.text)

    def _on_dialog(self, dialog: Dialog) -> None:
        self._note(f"accepted the {dialog.type} dialog: {dialog.message}")
        dialog.accept()

    def _note(self, problem: str) -> None:
        if len(self._problems) < MAX_PROBLEMS and problem not in self._problems:
            self._problems.append(problem[:MAX_CHARACTERS])


def launch(playwright: Playwright, program: str, is_confined: bool) -> Browser:
    """The browser's own sandbox does not start for root, nor on some kernels."""
    if not is_confined:
        with contextlib.suppress(Error):
            return playwright.chromium.launch(executable_path=program, chromium_sandbox=True)
    return playwright.chromium.launch(executable_path=program)


def main(program: str, place: str) -> None:
    with sync_playwright() as playwright:
        tabs = Tabs(launch(playwright, program, is_confined=place == "sandbox"))
        for line in sys.stdin.buffer:
            sys.stdout.write(json.dumps(tabs.answer(json.loads(line))) + "\n")
            sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
