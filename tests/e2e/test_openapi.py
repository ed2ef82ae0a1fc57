"""Holds docs/openapi.yaml and the server against each other."""

import json
import re

import jsonschema
import pytest
import yaml

from harness import ROOT, smolder
from serving import PERIOD, Server, pprof

API = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
ROLES = ["ingest", "read", "admin"]
# A comparison needs one of several parameters, which OpenAPI cannot say.
ALWAYS_SENT = {"base"}
# Nor can it say that one parameter needs another.
NEEDS = {("/api/v1/diff", name): {"format": "tree"} for name in ["path", "invert"]}


def resolved(node):
    if isinstance(node, list):
        return [resolved(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, section, kind, name = node["$ref"].split("/")
        return resolved(API[section][kind][name])
    return {key: resolved(value) for key, value in node.items()}


class Operation:
    def __init__(self, path, method, description):
        self.path, self.method, self.description = path, method.upper(), description
        self.parameters = description.get("parameters", [])

    def call(self, server, role="admin", extra=None, status=200):
        """Sends the examples of what is required and of `extra`, and checks the reply's form."""
        headers, query, body = {"Authorization": f"Bearer {role}-key"}, {}, None
        path = self.path
        if status == 200 and "302" in self.description["responses"]:
            status = 302
        for parameter in self.parameters:
            name, example = parameter["name"], parameter["example"]
            jsonschema.validate(example, parameter["schema"])
            if parameter["in"] == "path":
                path = path.replace(f"{{{name}}}", example)
            elif parameter.get("required") or name in ALWAYS_SENT or parameter is extra:
                example = json.dumps(example) if isinstance(example, bool) else example
                values = example if isinstance(example, dict) else {name: example}
                (headers if parameter["in"] == "header" else query).update(values)
                query.update(NEEDS.get((self.path, name), {}))
        if "requestBody" in self.description:
            media, content = next(iter(self.description["requestBody"]["content"].items()))
            headers["Content-Type"] = media
            body = json.dumps(content["example"]) if "json" in media else content["example"]
        reply = server.request(self.method, path, body, headers, status, **query)

        responses = self.description["responses"]
        contents = responses.get(str(status), responses["default"]).get("content")
        assert bool(contents) == bool(reply.body)
        if contents and "*/*" not in contents:
            content = contents[reply.headers.get_content_type()]
            if "schema" in content:
                jsonschema.validate(reply.json, content["schema"])
                assert not reply.json.get("ignored_parameters")
                described = content["schema"].get("properties")
                assert status != 200 or not described or reply.json.keys() <= described.keys()
        return reply


OPERATIONS = [Operation(path, method, description)
              for path, methods in resolved(API["paths"]).items()
              for method, description in methods.items()]
ANALYSES = [f"/api/v1/{name}" for name in re.findall(
    r"ANALYSIS\((\w+)\)", (ROOT / "src/analysis/analyses.def").read_text())]


def each(operations):
    return pytest.mark.parametrize("operation", operations, ids=lambda each: each.path)


@pytest.fixture
def server(tmp_path):
    ids = {f"{name}_id": API["components"]["parameters"][name]["example"]
           for name in ["trace", "span"]}
    profile = pprof([("main;work", [3, 3 * PERIOD], {"thread": "io", **ids})],
                    [("samples", "count"), ("cpu", "nanoseconds")], period=PERIOD, duration=10)
    (tmp_path / "keys").write_text("".join(f"{role} {role}-key\n" for role in ROLES))
    with Server("--keys-file", "keys") as running:
        running.upload(profile, headers={"Authorization": "Bearer ingest-key"})
        yield running


def test_every_route_is_described():
    tables = "".join((ROOT / "src/server" / name).read_text() for name in ["routes.c", "page.c"])
    methods = re.findall(r'\{"(\w+)", querier_', (ROOT / "src/server/querier.c").read_text())
    calls = [f"/querier.v1.QuerierService/{method}" for method in methods]
    listings = re.findall(r'\{"(\w+)", \w+_answer', (ROOT / "src/server/query.c").read_text())
    calls += [f"/api/v1/{name}" for name in listings]
    calls += [path + "{id}" for path in re.findall(r'#define \w+_PATH "(.*)"', tables)]
    assert set(API["paths"]) == {*re.findall(r'\{"(/[^"]*)",', tables), *ANALYSES, *calls}
    assert API["info"]["version"] in smolder("--version").stdout


@each(OPERATIONS)
def test_it_takes_the_parameters_needs_the_role_and_replies_as_described(server, operation):
    for extra in [None, *operation.parameters]:
        operation.call(server, extra=extra)

    needed = operation.description.get("x-role")
    assert needed or operation.description["security"] == []
    operation.call(server, "unknown", status=401 if needed else 200)
    for role in ROLES:
        allowed = needed in (None, role) or role == "admin"
        operation.call(server, role, status=200 if allowed else 403)


@each([operation for operation in OPERATIONS if operation.path in ANALYSES])
def test_every_parameter_of_an_analysis_is_described(server, operation):
    headers = {"Authorization": "Bearer read-key"}
    refusal = server.get(operation.path, headers=headers, unknown=1, status=400).error
    taken = refusal.split("it takes ")[1].replace("-", "_").split(", ")
    assert set(taken) <= {parameter["name"] for parameter in operation.parameters}
