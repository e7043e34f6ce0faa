import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge import events
from nexforge.base.errors import UserError
from nexforge.goal.roles.outside import formats
from nexforge.goal.roles.outside.command import command_of
from nexforge.goal.roles.outside.output import STDERR, STDOUT, OutputReader

FORMATS = [formats.codex, formats.claude, formats.gemini, formats.pi, formats.mini_trajectory, formats.any_program]
CODEX = [
    {"type": "error", "message": "Reconnecting"},
    {"type": "item.started", "item": {"id": "1", "command": "ls"}},
    {"type": "item.completed", "item": {"id": "1", "aggregated_output": "a", "exit_code": 0}},
    {"type": "item.completed", "item": {"type": "agent_message", "text": "Done: 好"}},
    {"type": "turn.completed", "usage": {"input_tokens": 5, "output_tokens": 1}},
]
SHAPES = [
    *CODEX,
    {"type": "result", "total_cost_usd": 1, "usage": {"input_tokens": 1}, "stats": {"input_tokens": 1}},
    {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Bash", "input": {}}]}},
    {"type": "message_end", "message": {"role": "assistant", "content": [], "usage": {"cost": {"total": 1}}}},
    {"info": {"model_stats": {"instance_cost": 1}, "exit_status": "Submitted"}, "messages": [{"role": "assistant"}]},
    {"type": "usage", "cost_usd": 1, "prompt_tokens": 1},
]
ANYTHING = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type"]), inner),
    max_leaves=4,
)


def damaged(value):
    if isinstance(value, dict):
        return st.fixed_dictionaries({k: st.just(v) if k == "type" else damaged(v) for k, v in value.items()})
    return (st.tuples(*map(damaged, value)).map(list) if isinstance(value, list) else st.just(value)) | ANYTHING


def heard(format_, pieces):
    seen = []
    reader = OutputReader("agent", format_, str, seen.append)
    for piece in pieces:
        reader.pipe_data_received(STDOUT, piece)
    for pipe in (STDOUT, STDERR):
        reader.pipe_connection_lost(pipe, None)
    reader.finish()
    return reader, seen


@given(st.lists(st.integers(0, 500), max_size=8))
def test_where_the_pipe_cuts_the_output_makes_no_difference(cuts):
    data, cuts = "\r\n".join(json.dumps(each, ensure_ascii=False) for each in CODEX).encode(), sorted(cuts)
    reader, seen = heard(formats.codex, [data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)])
    assert (reader.report, reader.error) == ("Done: 好", "") and seen == heard(formats.codex, [data])[1]
    assert events.ToolFinished("developer", "1", "run_shell", True, "a") in seen


@pytest.mark.slow
@given(st.lists(st.sampled_from(SHAPES).flatmap(damaged), max_size=4))
def test_no_record_breaks_a_format_or_lowers_the_bill(records):
    for format_ in FORMATS:
        _, seen = heard(format_, [json.dumps(record).encode() + b"\n" for record in records])
        bills = [event for event in seen if isinstance(event, events.Usage)]
        assert bills and all(0 <= (bill.cost_usd or 0) <= 1e6 and bill.prompt_tokens >= 0 for bill in bills)


@given(st.text("ab =~'\"\\|{}$\0", max_size=12))
def test_a_command_line_gives_a_program_or_a_message(typed):
    try:
        assert command_of(typed).words[0]
    except UserError as error:
        assert "command" in str(error)
