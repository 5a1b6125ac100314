"""No request that follows the API's outline, however odd its values, makes the server fail."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from page_server import Server

ODD = [None, True, -1, 2**53, 2**63, 10**400, 1e308, float("nan"), "", "\0", "\ud800", [], {}]
WORDS = ["a", "b", "red", "(skip)", "1", " ", "[(*", "\\", "é", "\u2028", "x" * 80]
OF_TYPE = {
    "integer": st.integers(0, 40) | st.sampled_from([0, 1, 2**26, 2**53 - 1, 2**63, -1]),
    "number": st.floats(0, 1) | st.floats(),
    "string": st.sampled_from(WORDS) | st.text(max_size=5),
    "boolean": st.booleans(),
    "null": st.none(),
}
TASKS = {
    "classes": ["--label", "label"],
    "number": ["--task", "number"],
    "preference": ["--task", "preference"],
}


def fitting(schema, known):
    """Values of a JSON schema's type, and now and then of another."""
    if "$ref" in schema:
        return fitting(known[schema["$ref"].rpartition("/")[2]], known)
    if "properties" in schema:
        parts = {name: fitting(part, known) for name, part in schema["properties"].items()}
        required = {name: parts.pop(name) for name in schema.get("required", ())}
        return st.fixed_dictionaries(required, optional=parts)
    if "anyOf" in schema:
        return st.one_of(fitting(part, known) for part in schema["anyOf"])
    if "items" in schema:
        return st.lists(fitting(schema["items"], known), max_size=3)
    if isinstance(values := schema.get("additionalProperties"), dict):
        return st.dictionaries(OF_TYPE["string"], fitting(values, known), max_size=2)
    if not schema.keys() & {"type", "enum"}:  # any JSON
        return st.recursive(
            st.one_of(*OF_TYPE.values(), st.sampled_from(ODD)), st.lists, max_leaves=3
        )
    usual = st.sampled_from(schema["enum"]) if "enum" in schema else OF_TYPE[schema["type"]]
    return st.integers(0, 9).flatmap(lambda odds: usual if odds < 9 else st.sampled_from(ODD))


@st.composite
def requests(draw, outline):
    routes = [(path, method) for path, methods in outline["paths"].items() for method in methods]
    path, method = draw(st.sampled_from(routes))
    route, known, query = outline["paths"][path][method], outline["components"]["schemas"], []
    for one in route.get("parameters", ()):
        text = quote(str(draw(fitting(one["schema"], known))), errors="surrogatepass")
        if one["in"] == "path":
            path = path.replace(f"{{{one['name']}}}", text)
        elif one["in"] == "query" and text != "None" and draw(st.booleans()):
            query.append(f"{one['name']}={text}")
    body = route.get("requestBody", {}).get("content", {}).get("application/json")
    content = body and json.dumps(draw(fitting(body["schema"], known)))
    return method, f"{path}?{'&'.join(query)}", content


@pytest.fixture(scope="module", params=TASKS)
def served(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("api") / "rows.csv"
    rows = (
        f"{'red' if at % 2 else 'blue'} thing w{at},{'ab'[at % 2] * (at < 12)}" for at in range(40)
    )
    file.write_text("\n".join(["text,label", *rows]))
    server = Server("label", file, *TASKS[request.param])
    yield server, server.http.get(f"{server.url}/openapi.json").json()
    server.stop()


@settings(max_examples=2 * settings().max_examples)
@given(data=st.data())
def test_no_request_fails_the_server(served, data):
    server, outline = served
    method, address, content = data.draw(requests(outline))
    headers = {"content-type": "application/json"}
    reply = server.http.request(method, server.url + address, content=content, headers=headers)
    assert reply.status_code < 500, reply.text
