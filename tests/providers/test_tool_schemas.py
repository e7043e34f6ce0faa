import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.providers.messages import ToolSchema
from nexforge.providers.tool_schemas import as_one_object, as_taken, refused_schemas
from tests.providers.servers import TOOL, answering, complete, events, refusal
from tests.scripted_model import delta

TEXT = {"type": "string"}
DONE = events(delta("stop", content="Done."))
AWKWARD = ToolSchema("mcp__a__find", "Find.", {"type": "object", "properties": {"codes": {"type": ["array", "null"]}}})


def test_alternatives_at_the_top_become_one_object_that_still_names_them():
    by_code = {"properties": {"code": TEXT}, "required": ["code"]}
    schema = {
        "$defs": {"ByCode": by_code},
        "oneOf": [{"$ref": "#/$defs/ByCode"}, {"properties": {"phone": TEXT}, "required": ["phone"]}],
    }
    assert as_one_object(schema | {"allOf": [{"properties": {"land": TEXT}, "required": ["land"]}]}) == {
        "$defs": {"ByCode": by_code},
        "type": "object",
        "properties": {"code": TEXT, "phone": TEXT, "land": TEXT},
        "required": ["land"],
        "description": "Give code, or phone.",
    }


KEYS = st.sampled_from(["anyOf", "allOf", "$ref", "$defs", "properties", "required", "type", "items", "a"])
LEAVES = st.sampled_from([None, True, 1, "a", "array", "#/$defs/a", "#/"])
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=12)


@pytest.mark.slow
@given(st.dictionaries(KEYS, JSON))
def test_any_schema_becomes_an_object_and_has_a_plainest_form(schema):
    tool = ToolSchema("mcp__a__b", "", as_one_object(schema))
    assert tool.parameters["type"] == "object" and not {"anyOf", "allOf", "$ref"} & set(tool.parameters)
    [plain] = as_taken([tool], refused_schemas("bad schema", [tool], ()))
    assert all(isinstance(kind["type"], str) for kind in plain.parameters["properties"].values())


@pytest.mark.parametrize(
    "message",
    [
        "Invalid schema for function 'mcp__a__find': array schema missing items.",
        "tools.1.custom.input_schema: JSON schema is invalid",
        "* GenerateContentRequest.tools[0].function_declarations[1].parameters.properties[codes].items: missing field.",
        "JSON schema conversion failed",
    ],
)
async def test_a_refused_schema_is_made_plain_and_refused_again_is_left_out(world, monkeypatch, message):
    with answering(world, monkeypatch, "deepseek", "other", refusal(message), refusal(message), DONE) as server:
        for _ in range(2):
            assert (await complete(world, tools=[TOOL, AWKWARD])).text == "Done."
    offered = [[tool["function"] for tool in body["tools"]] for body in server.bodies]
    assert offered[1][1]["parameters"]["properties"] == {"codes": {"type": "array", "items": TEXT}}
    assert [len(tools) for tools in offered] == [2, 2, 1, 1] and world.notices.count("mcp__a__find") == 2
