"""The one kind of error that a user can cause."""

from typing import Literal

ErrorCause = Literal[
    "invalid",  # an argument, a setting or a file is not as it must be
    "no_key",
    "goal_running",
    "goal_paused",
    "not_running",
    "not_found",
    "ambiguous",  # several goals are open, and none was named
    "git",  # git cannot do it, or refuses
    "conflict",
    "checks_fail",
    "achieved",
    "needs_approval",
    "untrusted",
    "no_snapshots",
    "damaged",
    "newer_format",
    "unwritable",
]


class UserError(Exception):
    """A failure that the user can put right. It is shown without a traceback, and the command line exits 2.

    Its text says what happened, why, and what to do. `cause` is for a program to match, and is in no language.
    """

    def __init__(self, text: str, cause: ErrorCause = "invalid") -> None:
        super().__init__(text)
        self.cause = cause


class SignInNeeded(Exception):
    """An MCP server's answer that it serves only a user who has signed in."""


class DownloadWanted(UserError):
    """The user's request for a local model. It ends the app, so that the download shows its progress."""

    def __init__(self) -> None:
        super().__init__("")
