import json
import math


def result(**members):
    return attempt(shop.reply, '"result": ' + json.dumps(members))


def text(words):
    return {"type": "text", "text": words}


def refuses(outcome, words):
    assert isinstance(outcome, ToolError) and words in str(outcome), outcome
    return outcome


deep = 0
for _ in range(150):
    deep = [deep]
for value in [{"z": 10**40 + 1, "a": 2**64, "m": -0.0}, 1.0, 1e300, '"arguments":{}', "", False, None, deep]:
    assert repr(shop.echo(value)["arguments"]["value"]) == repr(value)
refuses(attempt(shop.echo, [b"a"]), "cannot hold bytes")
refuses(attempt(shop.echo, {"a": math.nan}), "cannot hold the float nan")
assert repr(result(structuredContent=[math.nan, -math.inf])) == "[nan, -inf]"

assert result(content=[text("ignored")], structuredContent={"result": 1}) == {"result": 1}
assert result(content=[text("ignored")], structuredContent={}) == {}
assert result(content=[text('{"a": 1}')], structuredContent=None) == {"a": 1}
assert [result(content=[text(it)]) for it in ("5", "[5]", "[oops")] == ["5", [5], "[oops"]
assert result(content=[text("a"), text("[1]")]) == ["a", [1]]
image = {"type": "image", "data": "AP8="}
beside = result(content=[text("{}"), image], structuredContent={"n": 1})
assert beside == {"n": 1, "content": [{**image, "data": b"\0\xff"}]}
assert result(structuredContent={"result": 1}) == {"result": 1}
assert result(content=[]) is None
file = {"type": "resource", "resource": {"uri": "a:b", "blob": "AP8="}}
assert result(content=[file, {"type": "new"}]) == [{**file, "resource": {"uri": "a:b", "blob": b"\0\xff"}}, {"type": "new"}]
refuses(result(content=[{"type": "image", "data": "?"}]), "base64")

assert refuses(result(isError=True, content=[text("no")]), "no").detail is None
assert refuses(result(isError=True, structuredContent={"id": 10**30}), str(10**30)).detail == {"id": 10**30}
refuses(result(isError=True), "did not say why")
refuses(result(resultType="input_required", requestState="a", inputRequests={"q": {}}), "asks for input")
error = {"code": -32602, "message": "bad id", "data": [10**30]}
assert refuses(attempt(shop.reply, '"error": ' + json.dumps(error)), "error -32602: bad id").detail == error

refuses(attempt(shop.reply, '"result": 7'), "not a tool's result")
refuses(attempt(shop.reply, '"other": 7'), "holds no result")
refuses(attempt(shop.reply, '"result": {"content": [oops]}'), "not valid JSON")
refuses(attempt(shop.reply, '"result": ' + "[" * 50_000 + "]" * 50_000), "nested")

assert shop.rounds() == [None, "1", "2"]
assert shop.task() == "done as a task"
assert len(shop.large(999_000)) == 999_000
print("done")
