"""What the SDK advertises, it checks. Python's jsonschema is the second opinion."""

import json
import random

import jsonschema
import pytest
from support import paths, run
from workshop import WORKSHOP, opened, text_of

VALUES = [None, True, False, 0, 1, 1.0, 2, 2.5, 3, -1, 6, 1e300, 2 ** 53 + 1, "", "a", "ab", "é😀",
          "abcd", "1", [], [1], [1, 1.0], ["a", "b"], [1, "a", None], [[1], [1]], [2024], {},
          {"a": 1}, {"b": "a"}, {"a": 1, "b": 2}, {"ab": [1]}, [{"a": 1, "b": 2}, {"b": 2, "a": 1}],
          [{"a": 1}, {"b": 1}, {"a": 2}]]
TYPES = ["null", "boolean", "number", "string", "array", "object"]


@pytest.fixture(scope="module")
def session():
    with opened(modern=True) as session:
        yield session


def teach(session, schema, **more):
    whole = {"type": "object", "properties": {"value": schema},
             "$defs": {"a/b": {"$anchor": "small", "maximum": 2},
                       "tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
    session.call("learn", {"lesson": {"name": "learnt", "input": json.dumps(whole), **more}})
    return jsonschema.Draft202012Validator(whole)


def accepts(session, value):
    return "isError" not in session.call("learnt", {"value": value})


def some_schema(chance, depth=2):
    if chance.random() < 0.1:
        return chance.random() < 0.7

    def inner():
        return some_schema(chance, depth - 1)

    makers = {
        "type": lambda: chance.choice([chance.choice(TYPES), chance.sample(TYPES, 3)]),
        "enum": lambda: chance.sample(VALUES[3:], 9), "const": lambda: chance.choice(VALUES),
        "uniqueItems": lambda: True, "pattern": lambda: chance.choice(["^a", "b$", r"\d"]),
        "required": lambda: chance.sample(["a", "b"], 1),
        "multipleOf": lambda: chance.choice([2, 3]),
        "dependentRequired": lambda: {"a": ["b"]},
        "$ref": lambda: chance.choice(["#/$defs/a~1b", "#/$defs/tree"])}
    for keyword in ("minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength "
                    "minItems maxItems minProperties maxProperties minContains maxContains"
                    ).split():
        makers[keyword] = lambda: chance.randint(0, 3)
    if depth:
        for keyword in "items contains additionalProperties propertyNames not if then else".split():
            makers[keyword] = inner
        for keyword in "allOf anyOf oneOf prefixItems".split():
            makers[keyword] = lambda: [inner(), inner()]
        for keyword in "properties patternProperties dependentSchemas".split():
            makers[keyword] = lambda: {"a": inner()}
    return {keyword: makers[keyword]() for keyword in chance.sample(sorted(makers), 4)}


def test_random_schemas_are_judged_as_jsonschema_judges_them(session):
    chance = random.Random(1)
    verdicts = []
    for _ in range(150):
        schema = some_schema(chance)
        validator = teach(session, schema)
        for value in chance.sample([each for each in VALUES if each != 1e300], 12):
            verdicts.append(accepts(session, value))
            assert verdicts[-1] == validator.is_valid({"value": value}), (schema, value)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


@pytest.mark.parametrize("schema, good, bad", [
    ({"type": "integer"}, 3.0, 2.5),
    ({"multipleOf": 0.1}, 0.3, 0.35),
    ({"maximum": 2 ** 53}, 2 ** 53, 2 ** 53 + 1),
    ({"$ref": "#small"}, 2, 3),
    ({"if": {"minimum": 5}, "then": {"const": 7}, "else": {"const": 1}}, 7, 2),
    ({"contains": {"const": 1}, "minContains": 2, "maxContains": 2}, [1, 1], [1, 1, 1]),
    ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
    ({"uniqueItems": True}, list(range(50000)), list(range(50000)) + [7.0]),
    ({"pattern": r"^\d{4}-\d{2}$"}, "2024-01", "2024-1"),
    ({"pattern": r"^[\w.\-]+@(?:[a-z]+\.)+?com$"}, "a.b-c@x.y.com", "a\\b@x.com"),
    ({"pattern": r"^[^\s\]]\S\/\$$"}, "é😀/$", "]😀/$"),
    ({"pattern": "^.{2}$"}, "é😀", "é"),
    ({"pattern": "^[a-z]+$"}, "abc", "abc\n"),
    ({"items": {"pattern": "^[a-z]+$"}}, ["abc"], ["abc\0!"]),
    ({}, "ab", "a\0b"),
], ids=lambda value: repr(value)[:40])
def test_a_keyword_tells_good_from_bad(session, schema, good, bad):
    teach(session, schema)
    assert (accepts(session, good), accepts(session, bad)) == (True, False)


@pytest.mark.parametrize("schema, value", [
    ({"not": {"$ref": "#/properties/value"}}, 1),
    ({"$ref": "#/$defs/tree"}, json.loads("[" * 200 + "]" * 200)),
], ids=["circle", "deep value"])
def test_a_check_that_would_not_end_refuses(session, schema, value):
    teach(session, schema)
    assert "nested too deeply" in text_of(session.call("learnt", {"value": value}))


@pytest.mark.parametrize("name, good, bad, reason", [
    ("floor", 1, 0.5, '"floor" must be at least 1'),
    ("ceiling", -1, 0, '"ceiling" must be at most -1'),
    ("exact", 2, 3, '"exact" must be from 2 to 2'),
    ("word", "é😀é", "abcd", '"word" must have a length of at most 3'),
    ("tags", ["2024"], ["a", 2024], '"tags[1]" must be of type string'),
])
def test_what_a_field_advertises_is_checked(session, name, good, bad, reason):
    tool = session.result("tools/list")["tools"][0]
    listed = jsonschema.Draft202012Validator(tool["inputSchema"])
    assert listed.is_valid({name: good}) and not listed.is_valid({name: bad})
    assert text_of(session.call("limited", {name: good})) == "ran limited"
    assert text_of(session.call("limited", {name: bad})) == "Invalid arguments: " + reason


def test_a_whole_schema_is_listed_as_written_and_binds_the_result_too(session):
    output = {"type": "object", "properties": {"value": {"type": "string"}}}
    validator = teach(session, {"x-own": 0.1}, output=json.dumps(output))
    assert session.result("tools/list")["tools"][-1] == {
        "name": "learnt", "inputSchema": validator.schema, "outputSchema": output}
    assert accepts(session, "text")
    error = session.request("tools/call", {"name": "learnt", "arguments": {"value": 1}})["error"]
    assert error["code"] == -32603 and '"value" must be of type string' in error["message"]


def test_what_cannot_be_checked_is_said_at_the_start(session):
    assert text_of(session.call("lookahead", {"word": "b"})) == "ran lookahead"
    assert session.stderr == (
        'mcp-plugin: tool lookahead has a "pattern" that the SDK cannot check; its handler must\n')


def test_two_tools_of_one_name_are_refused():
    done = run([WORKSHOP], env={"SAME_NAMES": "1"}, input="")
    assert done.returncode == 1 and "two tools are named limited" in done.stderr


@pytest.mark.parametrize("id_first", [True, False])
def test_a_request_too_large_for_memory_gets_an_error_and_the_next_its_answer(host, id_first):
    program = host.folder() / "hash"
    run(["cc", "-x", "c", "-", "-x", "none", paths.DATA / "examples/hash.so", "-o", program],
        input="void mcp_main(void); int main(void) { mcp_main(); }", check=True)
    call = {"method": "tools/call",
            "params": {"name": "sha256", "arguments": {"id": 1, "text": '\\"}' + "x" * 7_000_000}}}
    envelope = {"jsonrpc": "2.0", "id": "large"}
    lines = [{**envelope, **call} if id_first else {**call, **envelope},
             {"jsonrpc": "2.0", "id": 2, "method": "ping"}]
    done = run(["prlimit", f"--data={16 << 20}", program], timeout=20, check=True,
               input="".join(json.dumps(line) + "\n" for line in lines))
    refusal, answer = map(json.loads, done.stdout.splitlines())
    assert (refusal["id"], refusal["error"]["code"], answer["id"]) == ("large", -32603, 2)
    assert "lacks the memory" in refusal["error"]["message"]
