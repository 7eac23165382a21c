"""The server against Iceberg's rest-catalog-open-api.yaml, which --openapi=FILE names."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tools import ROOT
from tools.program import REST_PATH

from rest_examples import prepare

pytestmark = pytest.mark.soak


@pytest.fixture
def openapi(request):
    document = yaml.safe_load(request.config.option.openapi.read_text())
    # Some operations on views give their errors a bare ErrorModel. Their own examples, like all
    # other operations and every client, have it wrapped.
    paths = json.dumps(document["paths"]).replace("/ErrorModel", "/IcebergErrorResponse")
    return document | {"paths": json.loads(paths)}


def operations(openapi):
    return {
        f"{method.upper()} {path}": operation["operationId"]
        for path, methods in openapi["paths"].items()
        for method, operation in methods.items()
        if method != "parameters"
    }


def with_names(openapi, names):
    """The document with `names` in place of those parameters of its paths."""
    paths = {}
    bound = [{"$ref": f"#/components/parameters/{name}"} for name in names]
    for path, methods in openapi["paths"].items():
        free = [found for found in methods.get("parameters", []) if found not in bound]
        path = re.sub(r"{(\w+)}", lambda found: names.get(found[1], found[0]), path)
        paths[path] = methods | {"parameters": free}
    return openapi | {"paths": paths}


def test_each_operation_is_advertised_or_documented_as_absent(serve, openapi):
    advertised = set(serve().request(f"{REST_PATH}/v1/config").json()["endpoints"])
    known = operations(openapi)
    assert advertised <= known.keys()
    absent = {id for route, id in known.items() if route not in advertised} - {"getConfig"}
    page = (ROOT / "docs/compatibility.md").read_text()
    assert absent == set(re.findall(r"`(\w+)`", re.search(r"\| Not served \|.*", page)[0]))


def test_the_examples_hold_every_update_and_requirement(serve, openapi):
    text = json.dumps([request.body for request in prepare(serve(), "ns")])
    for base in ("BaseUpdate", "TableRequirement"):
        kinds = openapi["components"]["schemas"][base]["discriminator"]["mapping"]
        assert [kind for kind in kinds if f'"{kind}"' not in text] == []


# Generated names are seldom found, so a second run uses real ones, and keeps them in place.
@pytest.mark.parametrize(
    ("names", "flags"),
    [
        ({}, []),
        (
            {"namespace": "ns", "table": "t", "view": "v"},
            ["--exclude-method=DELETE", "--exclude-operation-id=unregisterTable"],
        ),
    ],
    ids=["any names", "real names"],
)
def test_schemathesis_finds_no_fault(serve, openapi, names, flags, tmp_path, request, scale):
    server = serve()
    prepare(server, "ns")
    document = with_names(openapi, {"prefix": "catalogs/main", **names})
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", *flags),
        *(f"--url={server.rest_uri}", f"--header=Authorization: Bearer {server.token}"),
        "--checks=not_a_server_error,content_type_conformance,response_schema_conformance",
        *("--phases=examples,coverage,fuzzing", "--suppress-health-check=all", "--no-color"),
        *(f"--max-examples={20 * scale}", f"--seed={request.config.option.seed}"),
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(run.stdout[-8000:], run.stderr[-2000:])
    assert run.returncode == 0
