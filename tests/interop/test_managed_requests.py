"""Valid requests, damaged at random: none may fail the server, or leave a table unreadable."""

import collections
import copy
import itertools
import json
import random

import pytest
from pyiceberg.table.metadata import TableMetadataUtil

from tools.program import REST_PATH

from rest_examples import NAMESPACE, TABLE, VIEW, Request, prepare

NUMBERS = [0, 1, 2, 3, -1, -2, 1000, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, 2**63, -(2**63), 1.5]
TEXTS = ["", " ", ".", "..", "a/b", "a\0b", "\x1f", "\ud800", "é😀", "{}", "%", "'", "x" * 5000]
WORDS = ["main", "tag", "id", "void", "bucket[0]", "year", "variant", "unknown", "fixed[0]", "date"]
WORDS += ["decimal(39, 0)", "geometry()", "timestamp_ns", "float", "struct", "list", "binary"]
VALUES = [*NUMBERS, *TEXTS, None, True, [], {}, [None], [[]], {"": {}}]
URL_PARTS = [
    "",
    "%",
    "%zz",
    "%00",
    "%FF",
    "%1F",
    "a%1F",
    "..",
    "%2F",
    "+",
    "-1",
    "9" * 30,
    "x" * 999,
]


def places(value):
    """Every (container, key) within a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damage_json(body, rng):
    parent, key = rng.choice(list(places(body)) or [(body, "x")])
    old = parent.get(key) if isinstance(parent, dict) else parent[key]
    match rng.randrange(5):
        case 0 if old is not None:
            del parent[key]
        case 1 if isinstance(parent, list):
            parent.insert(rng.randrange(len(parent)), copy.deepcopy(old))
        # A value of the right type gets past the parser, to the rules.
        case 1 | 2 | 3 if isinstance(old, int):
            parent[key] = rng.choice(NUMBERS)
        case 1 | 2 | 3 if isinstance(old, str):
            parent[key] = rng.choice([*TEXTS, *WORDS])
        case _:
            parent[key] = copy.deepcopy(rng.choice(VALUES))


def damaged(request, rng):
    request = copy.deepcopy(request)
    match rng.randrange(4 if request.body is None else 30):
        case 0 | 1:
            request.names[rng.choice(list(request.names))] = rng.choice(URL_PARTS)
        case 2:
            key = rng.choice(request.query.split("&")).split("=")[0]
            request.query = f"{key}={rng.choice(URL_PARTS)}"
        case 3:
            header = rng.choice(["Idempotency-Key", "If-None-Match", "Content-Type"])
            request.headers[header] = rng.choice([*URL_PARTS, "*", "\xff"])
        case 4:
            text = json.dumps(request.body).encode()
            cut = rng.randrange(len(text))
            middle = rng.choice([b"\xff", b"\0", b"[" * 9999, b"1e999", b""])
            request.body = text[:cut] + middle + rng.choice([b"", text[cut:]])
        case _:
            for _ in range(rng.choice([1, 1, 2])):
                damage_json(request.body, rng)
    return request


def contents(server, space):
    """All that the namespace holds."""
    names = {"namespace": space, "table": "t", "view": "v"}
    routes = [NAMESPACE, NAMESPACE + "/tables", NAMESPACE + "/views", TABLE, VIEW]
    replies = [Request("GET", route, names=names).send(server) for route in routes]
    assert all(reply.status in (200, 404) for reply in replies)
    return [reply.body for reply in replies]


def test_each_advertised_operation_accepts_its_example(serve):
    server, tried = serve(), set()
    for i in range(len(prepare(server, "first"))):
        request = prepare(server, f"ns{i}")[i]
        reply = request.send(server)
        assert reply.status in (200, 204), (request, reply.body)
        tried.add(f"{request.method} /v1/{{prefix}}{request.route}")
    tried.add(f"POST /v1/{{prefix}}{TABLE}/sign")  # needs S3, which test_vending_signing.py has
    for route in ("GET {}/plan/{{plan-id}}", "DELETE {}/plan/{{plan-id}}", "POST {}/tasks"):
        tried.add(route.format(f"/v1/{{prefix}}{TABLE}"))  # need a plan: test_planning.py
    assert tried == set(server.request(f"{REST_PATH}/v1/config").json()["endpoints"])


@pytest.mark.soak
def test_damaged_requests_are_refused_or_leave_what_engines_can_load(serve, spark, seed, scale):
    server, rng, statuses = serve(), random.Random(seed), collections.Counter()
    iceberg = spark._jvm.org.apache.iceberg
    spaces, before = (f"ns{i}" for i in itertools.count()), None
    for _ in range(1500 * scale):
        if before is None:
            space = next(spaces)
            examples, before = prepare(server, space), contents(server, space)
        request = damaged(rng.choice(examples), rng)
        reply = request.send(server)
        statuses[reply.status // 100] += 1
        assert reply.status < 500, (request, reply.body)
        if reply.status >= 400:
            assert request.method == "HEAD" or reply.json()["error"]["code"] == reply.status
            assert contents(server, space) == before, request
        elif request.method in ("POST", "DELETE"):
            before = None
            for body in filter(None, [reply.body, *contents(server, space)]):
                metadata = json.loads(body).get("metadata", {})
                if "view-uuid" in metadata:
                    iceberg.view.ViewMetadataParser.fromJson(json.dumps(metadata))
                elif metadata:
                    iceberg.TableMetadataParser.fromJson(json.dumps(metadata))
                    # Puffin allows any type of blob, and PyIceberg only two.
                    TableMetadataUtil.parse_obj(metadata | {"statistics": []})
    # Damage that is always refused, or never, would prove little.
    assert min(statuses[2], statuses[4]) > statuses.total() / 10
