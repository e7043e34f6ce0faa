"""Commands and events survive JSON, so that a goal in another process can have the same interface."""

import typing

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import inspect

from nexforge import commands, events


def values_of(kind):
    match kind:
        case inspect.StructType():
            return st.builds(kind.cls, **{field.name: values_of(field.type) for field in kind.fields})
        case inspect.UnionType():
            return st.one_of(*map(values_of, kind.types))
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
        case inspect.VarTupleType():
            return st.lists(values_of(kind.item_type), max_size=2).map(tuple)
        case inspect.ListType():
            return st.lists(values_of(kind.item_type), max_size=2)
        case inspect.TupleType():
            return st.tuples(*map(values_of, kind.item_types))
    plain = {
        inspect.StrType: st.text(max_size=8),
        inspect.IntType: st.integers(0, 10**6),
        inspect.FloatType: st.floats(0, 10**6),
        inspect.BoolType: st.booleans(),
        inspect.NoneType: st.none(),
    }
    return plain[type(kind)]


@pytest.mark.parametrize(
    ("module", "kind"),
    [(events, kind) for kind in typing.get_args(events.GoalEvent)]
    + [(commands, kind) for kind in typing.get_args(commands.Command)],
    ids=lambda value: value.__name__,
)
@settings(max_examples=15)
@given(st.data())
def test_every_type_comes_back_from_json_as_it_was(module, kind, data):
    message = data.draw(values_of(inspect.type_info(kind)))
    assert module.decode(module.encode(message)) == message


@settings(max_examples=15)
@given(values_of(inspect.type_info(commands.Terms)))
def test_terms_come_back_from_json_as_they_were(terms):
    assert msgspec.json.decode(msgspec.json.encode(terms), type=commands.Terms) == terms


def test_no_type_is_left_out_of_what_can_be_decoded():
    def kinds_in(module, base):
        return {kind for kind in vars(module).values() if isinstance(kind, type) and issubclass(kind, base)} - {base}

    in_no_stream = {events.RoleEvent, events.AnswerResult, events.GoalSummary}
    assert kinds_in(events, events.Event) - in_no_stream == set(typing.get_args(events.GoalEvent))
    assert kinds_in(commands, commands.Stop.__base__) - {commands.Merge.__base__} == set(
        typing.get_args(commands.Command)
    )


def test_an_event_of_no_goal_has_no_id_and_no_number():
    assert set(msgspec.json.decode(events.encode(events.Balance("$1", empty=False)))) == {"type", "text", "empty"}


@pytest.mark.parametrize(
    "data", ["", "[]", '{"type": "dance"}', '{"type": "say"}', '{"type": "set_limit", "max_rounds": -1}']
)
def test_what_is_no_command_is_refused(data):
    with pytest.raises(ValueError):
        commands.decode(data)
