"""The question before an edit or a command, as every face puts it."""

from collections.abc import Awaitable, Callable
from typing import Literal

from nexforge.agent.toolbox import Proposal
from nexforge.base.errors import UserError
from nexforge.base.text import one_line
from nexforge.base.wording import t
from nexforge.chat.allowed import COMMAND_SUBJECTS, Rule, rule_for, typed_rule
from nexforge.chat.approvals import Answer, Reason

# What is chosen at the question. The last two lead to a second one, which takes a line of text.
Choice = Literal["yes", "always", "no", "nobody", "edit_rule", "give_reason"]
AskLine = Callable[[str, str, str], Awaitable[str]]  # takes a title, a question and a first value


def choices_for(proposal: Proposal) -> dict[str, Choice]:
    """By their keys."""
    choices: dict[str, Choice] = {"y": "yes"}
    can_last = not proposal.must_ask
    if can_last and (proposal.always_covers or proposal.is_contained):
        choices["a"] = "always"
    if can_last and proposal.subject in COMMAND_SUBJECTS:
        choices["e"] = "edit_rule"
    return choices | {"n": "no", "r": "give_reason"}


def choice_lines(proposal: Proposal) -> dict[str, str]:
    """What each key does, in words."""
    lines = {key: t(f"approval.{choice}") for key, choice in choices_for(proposal).items() if choice != "always"}
    if proposal.must_ask:
        return lines | {"y": t("approval.yes_once")}
    if proposal.subject == "edit":
        always = t("approval.always_edit")
    elif proposal.subject == "browser":
        always = t("approval.always_browser")
    elif proposal.subject in COMMAND_SUBJECTS and not rule_for(proposal).is_prefix:
        always = t("approval.always_exact")
    else:
        always = t("approval.always_rule", rule=one_line(rule_for(proposal).shown, 100))
    return {key: lines.get(key, always) for key in choices_for(proposal)}


async def ask_until_answered(
    proposal: Proposal, choose: Callable[[Proposal], Awaitable[Choice]], ask_line: AskLine
) -> Answer:
    """A second question that is cancelled leads back to the first."""
    while True:
        choice = await choose(proposal)
        if choice == "give_reason":
            if reason := await ask_line(t("approval.reason_title"), t("approval.reason_question"), ""):
                return Reason(reason)
        elif choice == "edit_rule":
            if rule := await _edited_rule(proposal, ask_line):
                return rule
        else:
            return choice


async def _edited_rule(proposal: Proposal, ask_line: AskLine) -> Rule | None:
    typed, problem = rule_for(proposal).shown, ""
    while typed := await ask_line(t("approval.rule_title"), problem + t("approval.rule_question"), typed):
        is_exact = typed == proposal.always_covers  # a star at its end is then the shell's
        try:
            rule = Rule(proposal.subject, typed) if is_exact else typed_rule(typed, proposal.subject)
        except UserError as error:
            problem = f"{error}\n"
            continue
        if rule.covers(proposal):
            return rule
        problem = f"{t('approval.rule_misses')}\n"
    return None
