"""What a goal asks for, and the rules on who may change that. No I/O: the machine calls these.

    the user's list   fixes the words              no plan can drop or reword a point
    the plan          adds more, and gives kinds   until approval
    the user          amends, adds and waives      at any time; no later plan undoes that
    either role       names evidence               which stands until other evidence is named
    the program       judges that evidence         at each consent

A goal that has none of its own is its own single requirement, which the proof of its change stands for.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from nexforge.goal.machine.facts import Met, Requirement, RequirementMark, TermsSet
from nexforge.goal.machine.state import Stage, State
from nexforge.proof.terms import Judged

MAX_REQUIREMENTS = 200
ROUNDS_TO_CLOSE_ONE = 2


def planned(state: State, marks: tuple[RequirementMark, ...]) -> tuple[Requirement, ...]:
    """A new plan replaces the last one's kinds. If it has any line of its own, it replaces that one's lines too."""
    as_begun = {each.number: each for each in state.start.requirements}
    known = {}
    for each in state.requirements:
        if each.by_user or (each.source == "director" and not marks):
            known[each.number] = each
        elif each.source != "director":
            known[each.number] = replace(as_begun.get(each.number, each), is_waived=each.is_waived)
    for mark in marks:
        old = known.get(mark.number)
        if not old and mark.text:
            known[mark.number] = Requirement(mark.number, mark.text, "director", mark.kind or "new", mark.why)
        elif old and mark.kind and not old.by_user:
            known[mark.number] = _with_kind(old, mark)
    return _in_order(known.values())


def _with_kind(old: Requirement, mark: RequirementMark) -> Requirement:
    """What the user wrote is set aside only with a reason."""
    if mark.kind != "context":
        return replace(old, kind=mark.kind or old.kind, why="")
    why = mark.why or mark.text
    return replace(old, kind="context", why=why) if why and why != old.text else old


def amended(state: State, terms: TermsSet) -> State:
    """Evidence that was named for other words does not stand."""
    if not (terms.waived or terms.requirements):
        return state
    known = {each.number: each for each in with_whole_goal(state)}
    for mark in terms.requirements:
        old = known.get(mark.number, Requirement(mark.number, "", "user"))
        kind = mark.kind or ("new" if old.kind == "context" else old.kind)
        new = replace(old, text=mark.text or old.text, kind=kind, why="", is_waived=False, by_user=True)
        is_the_same = (new.text, new.kind) == (old.text, old.kind)
        known[mark.number] = new if is_the_same else replace(new, evidence="", no_test="")
    for old in [known[number] for number in terms.waived if number in known]:
        known[old.number] = replace(old, is_waived=True, by_user=old.by_user or old.source == "director")
    changed = {mark.number for mark in terms.requirements}
    standing = [each for each in known.values() if each.source != "goal" or not _touches_only_inherited(state, terms)]
    return replace(
        state,
        requirements=_in_order(standing),
        judged=tuple(each for each in state.judged if each.number not in changed),
        sent_back=0,
        # The developer's instruction names what was open, which is no longer so.
        stage=Stage.VERIFY if state.stage is Stage.READY and state.is_sent_back else state.stage,
    )


def _touches_only_inherited(state: State, terms: TermsSet) -> bool:
    """Whether these terms touch nothing but what a follow-up has taken over."""
    inherited = {each.number for each in state.requirements if each.source == "earlier"}
    return inherited.issuperset([*terms.waived, *(mark.number for mark in terms.requirements)])


def with_whole_goal(state: State) -> tuple[Requirement, ...]:
    """With the goal itself as the last one, unless it has requirements of its own."""
    if count_own(state.requirements):
        return state.requirements
    return (*state.requirements, Requirement(next_number(state.requirements), state.start.goal, "goal"))


def count_own(requirements: Iterable[Requirement]) -> int:
    return sum(each.source != "earlier" for each in requirements)


def next_number(requirements: Iterable[Requirement]) -> int:
    return max((each.number for each in requirements), default=0) + 1


def with_evidence(state: State, said: Iterable[Met]) -> State:
    by_number = {met.number: met for met in said}
    requirements = []
    for each in state.requirements:
        met = by_number.get(each.number)
        requirements.append(replace(each, evidence=met.evidence, no_test=met.no_test) if met else each)
    changed = {new.number for old, new in zip(state.requirements, requirements, strict=True) if old != new}
    judged = tuple(each for each in state.judged if each.number not in changed)
    return replace(state, requirements=tuple(requirements), judged=judged)


def after_judging(state: State, judged: tuple[Judged, ...]) -> State:
    """Only a requirement that has evidence for the first time is progress, or two could take turns for ever."""
    state = replace(state, judged=judged)
    closed = {each.number for each in judged} - {each.number for each in lacking(state)}
    if closed <= set(state.ever_closed):
        return state
    return replace(state, ever_closed=tuple(sorted(closed.union(state.ever_closed))), sent_back=0)


def are_all_judged(state: State) -> bool:
    return {each.number for each in state.judged} >= {claim.number for claim in state.proof_terms.claims}


def lacking(state: State) -> list[Judged]:
    """Those that kept the last consent from ending the goal."""
    statuses = ("open", "claimed") if state.require == "proved" else ("open",)
    wanted = {each.number for each in state.requirements if each.needs_evidence}
    return [each for each in state.judged if each.status in statuses and each.number in wanted]


def _in_order(requirements: Iterable[Requirement]) -> tuple[Requirement, ...]:
    return tuple(sorted(requirements, key=lambda each: each.number))
