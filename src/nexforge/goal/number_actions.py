"""The actions that only a goal with a number has, and what a number adds to the baseline and to the proof."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from nexforge.base.threads import finish_in_thread
from nexforge.events import GAIN_WITNESS
from nexforge.goal.evidence.gathering import Evidence
from nexforge.goal.machine import facts
from nexforge.goal.machine.number import Number
from nexforge.goal.machine.rules import Action
from nexforge.goal.machine.state import State
from nexforge.goal.measuring.best_state import ReturnToBest, bring_attempt_back
from nexforge.goal.measuring.descriptions import shortfall
from nexforge.goal.measuring.files import measure_files
from nexforge.goal.measuring.measurer import Measurer
from nexforge.proof.descriptions import ask_for_tests
from nexforge.proof.terms import MeasureFiles
from nexforge.snapshots.taking import Snapshots


class NumberActions:
    """The performer of those actions. Call its methods with the tree's lock held."""

    def __init__(self, evidence: Evidence, snapshots: Snapshots, add_fact: Callable[[facts.Fact], None]) -> None:
        self._evidence, self._snapshots, self._add_fact = evidence, snapshots, add_fact

    async def perform(self, action: Action, state: State) -> facts.Fact:
        assert state.number
        match action:
            case Action.TAKE_BASELINE:
                return await self._take_baseline(state, state.number)
            case Action.VERIFY:
                return await self._verify(state, state.number)
            case Action.PUT_BEST_BACK:
                return await self._put_best_back(state)
            case Action.BRING_ATTEMPT_BACK:
                return await finish_in_thread(bring_attempt_back, state, self._snapshots)
        checker = await self._evidence.checker(state, state.origin.snapshot)
        await checker.take()
        measurer = Measurer(checker, state.number)
        if action is Action.CONFIRM:
            return await measurer.confirm()
        return await measurer.measure_round()

    async def _take_baseline(self, state: State, number: Number) -> facts.Baselined:
        is_freed = (await self._evidence.checker(state, origin=None)).protection.is_freed
        root, shown_at = self._snapshots.root, self._snapshots.root_for_commands
        files = await asyncio.to_thread(measure_files, root, shown_at, number.measure, state.start.goal, is_freed)
        measured = number.start
        number = replace(number, files=_without_output(files, measured), start=None)
        fact = await self._evidence.take_baseline(replace(state, number=number))
        if not (measured and measured.values and measured.snapshot == fact.snapshot):
            measured = None
            if number.measure.by_user or state.approved or state.run_checks:  # a model's command waits for a yes
                number = replace(number, files=files)
                checker = await self._evidence.checker(replace(state, number=number), fact.snapshot)
                measured = await Measurer(checker, number).measure_start()
        snapshot = (measured and measured.snapshot) or fact.snapshot  # with no view, its runs may have written files
        return replace(fact, measure_files=_without_output(files, measured), measured=measured, snapshot=snapshot)

    async def _verify(self, state: State, number: Number) -> facts.Fact:
        if not number.is_met:
            return facts.FellShort(shortfall(number))
        fact = await self._evidence.verify(state)
        if not (fact.findings and state.checks):  # the fastest code does nothing, so a gain alone proves nothing
            return fact
        findings = fact.findings.with_witnesses((GAIN_WITNESS + number.measure.command, *fact.findings.witnesses))
        # A round that only adds tests gains nothing and is taken back, so gaps cost one only where the user insists.
        refusal = "" if findings.meets(state.require) else ask_for_tests(findings, state.require)
        return replace(fact, refusal=refusal, findings=findings)

    async def _put_best_back(self, state: State) -> facts.Fact:
        going_back = await finish_in_thread(ReturnToBest, state, self._snapshots)
        for way_back in going_back.ways_back:
            self._add_fact(way_back)
        fact = await finish_in_thread(going_back.carry_out)
        if fact.names:
            self._evidence.forget_checks()
        return fact


def _without_output(files: MeasureFiles, measured: facts.StartMeasured | None) -> MeasureFiles:
    return replace(files, own=tuple(name for name in files.own if not (measured and name in measured.written)))
