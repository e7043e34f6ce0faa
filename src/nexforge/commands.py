"""All that a goal can be told: its terms, and the commands that steer it. A tag or a field is never renamed."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

__all__ = [
    "Approve",
    "Command",
    "Commit",
    "Discard",
    "Merge",
    "OpenPullRequest",
    "Pause",
    "Rollback",
    "Say",
    "SetLimit",
    "SetTerm",
    "SkipTurn",
    "Stop",
    "Terms",
    "decode",
    "encode",
]

MAX_TEXT_CHARACTERS = 100_000  # of a goal, and of a message to its director
MAX_GOAL_FILE_BYTES = 4 * MAX_TEXT_CHARACTERS

# What `SetTerm` takes, and so what a user can type after a slash. Each has its argument as the help shows it.
TERM_ARGUMENTS = {
    "check": "CMD",
    "uncheck": "N",
    "requirement": "[N:] TEXT",
    "waive": "N",
    "baseline": "",
    "protect": "GLOB",
    "unprotect": "GLOB",
    "allow-failing": "TEST",
    "require": "proved|partly|guarded",
    "proof-time": "10m",
    "junit": "FILE",
    "holdout": "DIR",
    "minimize": "CMD",
    "maximize": "CMD",
    "faster": "CMD",
    "target": "N|N%|off",
    "unmeasure": "",
    "budget": "USD",
    "time": "8h",
    "sandbox": "on|off",
    "off-peak": "on|off",
    "developer": "NAME",
    "setup": "CMD",
}

Rounds = Annotated[int, Meta(ge=0, le=1_000_000)]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]
Seconds = Annotated[float, Meta(ge=0, le=365 * 86_400)]


class Terms(Struct, frozen=True, kw_only=True):
    """A goal, and the conditions under which it runs.

    None is the user's setting, or on resuming what the goal has already. A limit of 0 is no limit.
    """

    text: str = ""
    checks: Sequence[str] = []
    uncheck: Sequence[str] = []  # on resuming: checks to drop, by number or by command
    waive: Sequence[int] = []  # requirements that the goal may end without, by number
    protect: Sequence[str] = []
    unprotect: Sequence[str] = []  # these win over `protect`
    ordered_globs: Sequence[tuple[str, bool]] = []  # after those two: each with whether it protects. The later wins
    holdout: str | None = None
    max_rounds: Rounds | None = None
    budget_usd: Dollars | None = None
    time_limit: Seconds | None = None
    off_peak: bool | None = None
    developer: str | None = None
    allow_failing: Sequence[str] = []  # tests that fail at the start and may go on failing; `*` is all of them
    require: Literal["guarded", "partly", "proved"] | None = None
    proof_time: Seconds | None = None  # for breaking lines. Here 0 is the default, which is at least 10 minutes
    junit: Sequence[str] = []  # JUnit files that a check writes, for a runner that is not known
    worktree: bool | None = None
    setup: str | None = None  # a command that runs once, before any check
    # At most one of these three: a command whose last number is to fall, or to rise, or that is to take less time.
    minimize: str | None = None
    maximize: str | None = None
    faster: str | None = None
    target: float | str | None = None  # a value, with or without its unit, or a share of improvement such as "30%"


class _Command(Struct, frozen=True, tag_field="type"):
    """The base of every command."""


class Approve(_Command, frozen=True, tag="approve"):
    """The user's yes to the plan."""


class Say(_Command, frozen=True, tag="say"):
    """The user's words. At approval, a bare yes starts the work and a bare no stops the goal."""

    text: str


class Pause(_Command, frozen=True, tag="pause"):
    """An order to end the run and keep the goal. `reason` and `cause` go into its result."""

    reason: str = ""
    cause: Literal["user_paused", "terminated"] = "user_paused"


class Stop(_Command, frozen=True, tag="stop"):
    """An order to end the goal and archive it, whichever process runs it."""


class SkipTurn(_Command, frozen=True, tag="skip_turn"):
    """An order to cancel the developer's turn, so that the director reviews now."""


class SetLimit(_Command, frozen=True, tag="set_limit", kw_only=True):
    """New limits. None leaves one as it is, and 0 removes it."""

    max_rounds: Rounds | None = None
    budget_usd: Dollars | None = None
    time_limit: Seconds | None = None


class SetTerm(_Command, frozen=True, tag="set_term"):
    """A change of one term as a user types it: `/check pytest -q` is `SetTerm("check", "pytest -q")`."""

    name: str
    value: str = ""


class Rollback(_Command, frozen=True, tag="rollback", omit_defaults=True):
    """An order to put the files back: to a round's number, to `undo`, or to a saved state such as `u1`."""

    target: int | str
    with_uncertain: bool = False  # files that may be the user's count as the goal's


class _Step(_Command, frozen=True, omit_defaults=True, kw_only=True):
    """The base of the steps after an ending."""

    with_uncertain: bool = False
    even_if_failing: bool = False  # work that fails its checks lands too, and is labelled as failing


class Commit(_Step, frozen=True, tag="commit"):
    """An order to commit the files that an ended goal changed in the checkout, and no others."""


class Merge(_Step, frozen=True, tag="merge"):
    """An order to merge an ended goal's branch into the checkout's, wholly or not at all."""


class OpenPullRequest(_Step, frozen=True, tag="pr"):
    """An order to push an ended goal's work, and to open a draft pull request with its receipt."""


class Discard(_Step, frozen=True, tag="discard"):
    """An order to throw an ended goal's work away: its branch and worktree, or else its changes to the checkout."""


Steering = Approve | Say | Pause | Stop | SkipTurn | SetLimit | SetTerm
NextStep = Commit | Merge | OpenPullRequest | Discard
Command = Steering | Rollback | NextStep

# By the word that follows `nf goal`.
NEXT_STEPS: dict[str, NextStep] = {"commit": Commit(), "merge": Merge(), "pr": OpenPullRequest(), "discard": Discard()}


def encode(command: Command) -> bytes:
    return msgspec.json.encode(command)


def decode(data: bytes | str) -> Command:
    """Raises `ValueError` for anything that is not a command."""
    command: Command = msgspec.json.decode(data, type=Command)
    return command
