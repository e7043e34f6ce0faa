"""What the user has allowed for good in this project: commands, added tools and private addresses."""

from typing import Literal

from msgspec import Struct

from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.base.storage import read_or_empty, write_json
from nexforge.base.wording import t
from nexforge.chat.command_prefixes import ANY_ARGUMENTS, has_prefix, plain_words, suggested_rule
from nexforge.config.places import Places
from nexforge.system.shells import current_shell

COMMAND_SUBJECTS = ("command", "outside")


class Rule(Struct, frozen=True, omit_defaults=True):
    subject: str
    text: str
    is_prefix: bool = False

    @property
    def shown(self) -> str:
        return self.text + ANY_ARGUMENTS if self.is_prefix else self.text

    def covers(self, proposal: Proposal) -> bool:
        if self.subject != proposal.subject:
            return False
        if self.is_prefix:
            return has_prefix(proposal.always_covers, self.text, current_shell().is_posix)
        return self.text == proposal.always_covers


class _Rules(Struct):
    version: Literal[1] = 1
    grants: list[Rule] = []


def rule_for(proposal: Proposal) -> Rule:
    """The one that is suggested."""
    command = proposal.always_covers
    suggested = command
    if proposal.subject in COMMAND_SUBJECTS:
        suggested = suggested_rule(command, current_shell().is_posix)
    if suggested == command:
        return Rule(proposal.subject, command)
    return typed_rule(suggested, proposal.subject)


def typed_rule(typed: str, subject: str = "command") -> Rule:
    """A star at its end makes it a prefix."""
    if not (found := typed.strip()).endswith(("*", "＊")):
        return Rule(subject, found)
    prefix = found[:-1].removesuffix(":").strip()  # Claude Code also writes `npm test:*`
    if not plain_words(prefix, current_shell().is_posix):
        raise UserError(t("allowed.bad_prefix"))
    return Rule(subject, prefix, is_prefix=True)


class Allowed:
    """What the user always allows in one project.

    Kept under the user's home, so that neither a clone nor the model's file tools can add to it.
    """

    def __init__(self, places: Places) -> None:
        self._places, self._file = places, places.private / "allowed.json"

    @property
    def rules(self) -> list[Rule]:
        return read_or_empty(self._file, _Rules).grants

    def covers(self, proposal: Proposal) -> bool:
        return any(rule.covers(proposal) for rule in self.rules)

    def add(self, rule: Rule) -> None:
        self._save([*self.rules, rule])

    def remove(self, rule: Rule) -> None:
        self._save([each for each in self.rules if each != rule])

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)

    def _save(self, rules: list[Rule]) -> None:
        self._places.make_private()
        write_json(self._file, _Rules(grants=list(dict.fromkeys(rules))))
