"""The director's three kinds of turn: plan, review, and answer the user. Each ends in one fact."""

import asyncio
import dataclasses
import itertools
from collections.abc import Callable

from msgspec.structs import replace

from nexforge.agent.turn import Agent, TurnFailure
from nexforge.base.prompts import prompt
from nexforge.base.text import fenced, one_line
from nexforge.base.wording import t
from nexforge.events import Notice
from nexforge.goal.machine import facts, requirements
from nexforge.goal.machine.facts import Exchange, Fact
from nexforge.goal.machine.rules import MAX_DEVELOPER_FAILURES
from nexforge.goal.machine.state import State
from nexforge.goal.measuring.descriptions import last_attempt_section, problem_section
from nexforge.goal.roles.briefing import named_files, previous_goal_section, protected_section, ticket_section
from nexforge.goal.roles.check_scripts import MAX_TERMS, syntax_error_in
from nexforge.goal.roles.director_history import DirectorHistory, number_rules
from nexforge.goal.roles.failures import halt_for
from nexforge.goal.roles.markers import (
    PLAN_FORM,
    PLAN_FORM_WITH_KINDS,
    REVIEW_FORM,
    REVIEW_FORM_WITH_EVIDENCE,
    Directive,
    read_markers,
)
from nexforge.goal.roles.milestone_text import milestones_line, milestones_section
from nexforge.goal.roles.requirement_text import for_planning, for_review
from nexforge.proof.descriptions import describe_checks
from nexforge.proof.protection.globs import plain_glob
from nexforge.proof.terms import Rule
from nexforge.providers.messages import ANY_TEXT, UserMessage
from nexforge.system.walking import listed_name, walk

MAX_STEPS = 8
LISTED_FILES = 80


class Director:
    """The role that plans, reviews and answers the user. It can only read."""

    def __init__(self, agent: Agent, history: DirectorHistory) -> None:
        self._agent, self._history = agent, history
        self._wrote_no_marker = False

    async def plan(self, state: State) -> Fact:
        results = describe_checks(result for result in state.baseline if result.command in state.checks)
        earlier = state.start.earlier if self._history.is_empty else None
        wanted = for_planning(state, self._agent.client.window.is_small)
        if self._history.is_empty:
            checks = ticket_section(state) + previous_goal_section(state)
            checks += results and f"# The user's checks, as they stand now\n{results}\n\n"
            checks += state.origin.survey and prompt("survey", results=state.origin.survey) + "\n\n"
            files = await asyncio.to_thread(self._listing)
            checks += protected_section(state) + self._number_rules(state)
            if state.require == "proved":
                checks += f"{prompt('proof_required')}\n\n"
            if earlier:
                checks += f"{milestones_section(earlier.milestones)}{prompt('earlier', notes=earlier.notes)}\n\n"
            checks += wanted
            asked = prompt("plan", goal=state.start.goal, files=files, checks=checks, task=self._planning_task(state))
        else:
            results = describe_checks(
                each for each in state.baseline if each.command in {*state.checks} - {*state.user_checks}
            )
            checks = results and f"# Your checks, as they stand now\n{results}\n\n"
            if any(each.by_user or each.is_waived for each in state.requirements):
                checks += wanted
            asked = prompt("replan", checks=checks + (problem_section(state.number) or self._number_rules(state)))

        def planned(exchange: Exchange, said: Directive) -> Fact:
            rules = [Rule(glob, False, by_user=False) for glob in self._globs(said.unprotect)]
            rules += [Rule(glob, True, by_user=False) for glob in self._globs(said.protect)]
            instruction = said.instruction or state.start.goal
            # A plan file's checks are proposed like the director's own, so none runs unseen.
            checks = (*(earlier.checks if earlier else ()), *said.checks)
            blocked, count = said.blocked, requirements.count_own(requirements.planned(state, said.requirements))
            if count > requirements.MAX_REQUIREMENTS:
                blocked = t("requirements.too_many", count=count, limit=requirements.MAX_REQUIREMENTS)
            return facts.Planned(
                exchange,
                instruction,
                checks,
                blocked,
                rules=tuple(rules),
                marks=said.marks,
                guards=_guards(state),
                test_changes=said.test_changes,
                no_test=said.no_test,
                measure=said.number.measure,
                target=said.number.target,
                requirements=said.requirements,
            )

        return await self._turn(state, asked, planned, PLAN_FORM_WITH_KINDS if state.requirements else PLAN_FORM)

    async def review(self, state: State) -> Fact:
        if isinstance(state.outcome, facts.DeveloperFailed):
            count = state.developer_failures or MAX_DEVELOPER_FAILURES
            outcome = prompt("failure_receipt", cause=state.outcome.cause, count=count, limit=MAX_DEVELOPER_FAILURES)
        else:
            outcome = f"## The developer's report\n{fenced(state.outcome.report if state.outcome else '')}"
        position = f"{state.round} of at most {state.max_rounds}" if state.max_rounds else state.round

        def reviewed(exchange: Exchange, said: Directive) -> Fact:
            pause, protect = said.pause and bool(exchange.heard), self._globs(said.protect)
            has_acted = said.checks or protect or said.rollback is not None or said.test_changes
            fallback = "Make the checks pass." if has_acted else ""
            instruction = said.next if pause else said.instruction or fallback
            if not (pause or instruction or said.achieved or said.blocked is not None):
                return facts.DirectorFailed(t("goal.no_instruction"))
            self._wrote_no_marker = not (said.next or said.achieved or has_acted or pause)
            return facts.Reviewed(
                exchange,
                instruction,
                said.checks,
                said.achieved,
                said.blocked,
                pause,
                protect,
                said.rollback,
                said.marks,
                said.test_changes,
                said.no_test,
                said.number.carry,
                said.number.discard,
                said.met,
            )

        open_ = (self._number_rules(state) or last_attempt_section(state.number)) + milestones_line(state.milestones)
        open_ = for_review(state, self._agent.client.window.is_small) + open_
        asked = prompt("review", round=position, outcome=outcome, evidence=state.evidence, milestones=open_)
        all_pass = state.latest and all(each.passed for each in state.latest)
        if self._agent.client.window.is_small and all_pass and not state.number:
            asked += "\n\n" + prompt("all_pass")
        if self._wrote_no_marker:
            asked += "\n\n" + prompt("no_marker")
        if 0 < state.stall_rounds <= state.idle_rounds:
            asked += "\n\n" + prompt("stalled", count=state.idle_rounds, limit=2 * state.stall_rounds)
        form = REVIEW_FORM_WITH_EVIDENCE if state.requirements else REVIEW_FORM
        return await self._turn(state, asked, reviewed, ANY_TEXT if state.inbox else form)

    async def answer(self, state: State) -> Fact:
        def answered(exchange: Exchange, said: Directive) -> Fact:
            if not state.approved:  # the user may approve while this is written, and has not seen it
                return facts.Answered(exchange, pause=said.pause)
            return facts.Answered(exchange, said.next, said.checks, said.pause, self._globs(said.protect))

        return await self._turn(
            state, prompt("answer_during" if state.approved else "answer_before"), answered, ANY_TEXT
        )

    async def _turn(self, state: State, task: str, conclude: Callable[[Exchange, Directive], Fact], form: str) -> Fact:
        asked = "\n\n".join([*(f"# The user says\n{message.text}" for message in state.inbox), task])
        self._history.begin_turn(asked)
        for may_send_back in (True, False):
            outcome = await replace(self._agent, text_form=form).take_turn(self._history)
            if isinstance(outcome, TurnFailure):
                return halt_for(outcome) or facts.DirectorFailed(outcome.cause)
            exchange, said = Exchange(asked, outcome, len(state.inbox)), read_markers(outcome.text)
            if state.start.ticket and state.start.ticket.is_foreign:
                said = self._without_terms(said, state)
            errors = await asyncio.to_thread(_syntax_errors, said.checks)
            if not (errors and may_send_back):
                break
            listed = "\n".join(f"- {one_line(check, 200)} ({error})" for check, error in errors.items())
            self._history.add(UserMessage(prompt("check_unreadable", checks=listed)))
        # It could never pass, and a check cannot be taken back.
        for check, error in errors.items():
            self._agent.toolbox.emit(
                Notice(t("goal.check_dropped", command=one_line(check, 200), error=error), "warning")
            )
        said = dataclasses.replace(said, checks=tuple(check for check in said.checks if check not in errors))
        return conclude(exchange, said)

    def _without_terms(self, said: Directive, state: State) -> Directive:
        if {*said.checks} - {*state.checks} or said.unprotect or said.number.measure:
            self._agent.toolbox.emit(Notice(t("goal.foreign_terms"), "warning"))
        number = dataclasses.replace(said.number, measure=None, target=None)
        return dataclasses.replace(said, checks=(), unprotect=(), number=number)

    def _planning_task(self, state: State) -> str:
        if not self._agent.client.window.is_small:
            return prompt("plan_task") + ("" if state.number else f" {prompt('number/propose')}")
        task = prompt("plan_task_short", ask_for_check="" if state.checks else f"{prompt('ask_for_check')} ")
        return named_files(self._agent.toolbox.workspace, state.start.goal) + task

    def _number_rules(self, state: State) -> str:
        """Once, since the history keeps them."""
        if not state.number or self._history.knows_measure(state.number.measure.command):
            return ""
        return number_rules(state.number, self._agent.client.window.is_small)

    def _globs(self, said: tuple[str, ...]) -> tuple[str, ...]:
        places = self._agent.toolbox.workspace.places
        return tuple(filter(None, (plain_glob(glob, places) for glob in said[:MAX_TERMS])))

    def _listing(self) -> str:
        """Saves the tool step that nearly every plan would begin with."""
        workspace = self._agent.toolbox.workspace
        entries = list(itertools.islice(walk(workspace.root, workspace.root), LISTED_FILES + 1))
        names = sorted(listed_name(name, entry) for name, entry in entries[:LISTED_FILES])
        more = ["(and more, deeper down)"] if len(entries) > LISTED_FILES else []
        return workspace.keys.mask("\n".join(names + more)) or "(none yet)"


def _guards(state: State) -> tuple[str, ...]:
    """The project's own test commands, if they pass or it is known which of their tests do."""
    surveyed = (result for result in state.baseline if result.command in state.start.survey)
    return tuple(each.command for each in surveyed if each.passed or (each.failing_count or each.allowed))


def _syntax_errors(checks: tuple[str, ...]) -> dict[str, str]:
    errors = {check: syntax_error_in(check) for check in checks[:MAX_TERMS]}
    return {check: error for check, error in errors.items() if error}
