"""Queries' results: their types and text, their chunks, and how a running query is stopped."""

import csv
import io
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from databricks.sdk import WorkspaceClient
from databricks.sdk.service import sql
from databricks.sdk.service.sql import StatementState as State

from tools.processes import wait_for
from tools.program import PROGRAM, Tarn

ENDLESS = "SELECT sum(length(md5(string(id)))) FROM range(1000000000000)"

# An expression, its type in the manifest, its text, and its value in `--format json`.
VALUES = [
    ("true", "BOOLEAN", "BOOLEAN", "true", True),
    ("-1", "INT", "INT", "-1", -1),
    ("9007199254740993", "LONG", "BIGINT", "9007199254740993", 9007199254740993),
    ("1.1F", "FLOAT", "FLOAT", "1.1", 1.1),
    ("1e7", "DOUBLE", "DOUBLE", "1.0E7", 1e7),
    ("-1.25e-10", "DOUBLE", "DOUBLE", "-1.25E-10", -1.25e-10),
    ("double('nan')", "DOUBLE", "DOUBLE", "NaN", "NaN"),
    ("-0.050", "DECIMAL", "DECIMAL(3,3)", "-0.050", -0.05),
    ("1" + "0" * 30, "DECIMAL", "DECIMAL(31,0)", "1" + "0" * 30, 10**30),
    ("0." + "5" * 30, "DECIMAL", "DECIMAL(30,30)", "0." + "5" * 30, 5 / 9),
    ("'é\\n\"'", "STRING", "STRING", 'é\n"', 'é\n"'),
    ("X'FF00'", "BINARY", "BINARY", "/wA=", "/wA="),
    ("DATE '0001-02-03'", "DATE", "DATE", "0001-02-03", "0001-02-03"),
    ("timestamp_millis(-1)", "TIMESTAMP", "TIMESTAMP", *["1969-12-31T23:59:59.999Z"] * 2),
    (
        "TIMESTAMP_NTZ '2024-01-31 01:02:03.000004'",
        "TIMESTAMP",
        "TIMESTAMP_NTZ",
        *["2024-01-31T01:02:03.000004"] * 2,
    ),
    ("INTERVAL 2 DAYS", "INTERVAL", "INTERVAL DAY", *["INTERVAL '2' DAY"] * 2),
    ("NULL", "NULL", "VOID", None, None),
    ("array(1, NULL)", "ARRAY", "ARRAY<INT>", '["1",null]', [1, None]),
    ("map(1, array(true))", "MAP", "MAP<INT, ARRAY<BOOLEAN>>", '{"1":["true"]}', {"1": [True]}),
    (
        "named_struct('a b', 1.5, 'c', '\"')",
        "STRUCT",
        "STRUCT<`a b`: DECIMAL(2,1), c: STRING>",
        '{"a b":"1.5","c":"\\""}',
        {"a b": 1.5, "c": '"'},
    ),
    ("parse_json('{\"a\": [1]}')", "STRING", "VARIANT", '{"a":[1]}', {"a": [1]}),
]
ALL_VALUES = "SELECT " + ", ".join(f"{value[0]} AS c{i}" for i, value in enumerate(VALUES))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("results")) as started:
        yield started


@pytest.fixture(scope="module")
def api(server):
    return WorkspaceClient(host=server.url, token=server.token, auth_type="pat").statement_execution


@pytest.fixture(scope="module")
def client(server):
    return Tarn({"TARN_URL": server.url, "TARN_TOKEN": server.token})


def execute(api, text, **fields):
    return api.execute_statement(text, "any-warehouse", **{"wait_timeout": "50s", **fields})


def test_types_and_values(api, client):
    answer = execute(api, ALL_VALUES)
    columns = answer.manifest.schema.columns
    assert [(c.type_name.value, c.type_text) for c in columns] == [v[1:3] for v in VALUES]
    assert (columns[7].type_precision, columns[7].type_scale) == (3, 3)
    assert answer.result.data_array == [[value[3] for value in VALUES]]
    [row] = json.loads(client.run("sql", "--format", "json", "-c", ALL_VALUES).stdout)
    assert list(row.values()) == [value[4] for value in VALUES]


def test_parameters_are_typed_values(api):
    given = [("a", "1 OR 1", None), ("b", "41", "INT"), ("c", "2024-01-31", "DATE")]
    given += [("d", None, "DECIMAL(5,2)"), ("e", "id", None)]
    parameters = [sql.StatementParameterListItem(name=n, value=v, type=t) for n, v, t in given]
    text = "SELECT :a, :b + 1, :c + 1, :d, IDENTIFIER(:e) FROM range(99) ORDER BY id LIMIT :b - 40"
    answer = execute(api, text, parameters=parameters)
    assert answer.result.data_array == [["1 OR 1", "42", "2024-02-01", None, "0"]]
    assert answer.manifest.schema.columns[3].type_text == "DECIMAL(5,2)"
    assert "the parameter :z" in execute(api, "SELECT :z").status.error.message


def test_a_large_result_comes_in_linked_chunks(api):
    answer = execute(api, "SELECT id, repeat('x', 50) FROM range(100000) ORDER BY id DESC")
    chunk, ids = answer.result, []
    for listed in answer.manifest.chunks:
        assert (listed.chunk_index, listed.row_offset) == (chunk.chunk_index, len(ids))
        assert listed.row_count == chunk.row_count == len(chunk.data_array)
        ids += [int(row[0]) for row in chunk.data_array]
        if (index := chunk.next_chunk_index) is not None:
            assert chunk.next_chunk_internal_link.endswith(f"/result/chunks/{index}")
            chunk = api.get_statement_result_chunk_n(answer.statement_id, index)
    assert ids == list(range(99999, -1, -1))
    assert answer.manifest.total_chunk_count == chunk.chunk_index + 1 > 2


def test_limits_stop_a_result_that_has_no_end(api):
    for limit, rows in [({"row_limit": 3}, 3), ({"byte_limit": 14}, 12), ({"row_limit": 0}, 0)]:
        manifest = execute(api, "SELECT * FROM range(1000000000000)", **limit).manifest
        assert (manifest.total_row_count, manifest.truncated) == (rows, True)
    assert not execute(api, "SELECT * FROM range(3)", row_limit=3).manifest.truncated
    assert "at most 16" in execute(api, "SELECT repeat('x', 17000000)").status.error.message


def test_the_server_does_not_hold_a_result_in_memory(tmp_path):
    def peak_mb():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000

    with Tarn().serve(tmp_path) as server:
        server.submit("SELECT * FROM range(1)")
        before = peak_mb()
        answer = server.submit("SELECT repeat('x', 1000) FROM range(100000)")
        assert answer["manifest"]["total_row_count"] == 100000
        assert peak_mb() - before < 60


def test_a_running_query_is_cancelled(api):
    running = execute(api, ENDLESS, wait_timeout="0s").statement_id
    wait_for(lambda: api.get_statement(running).status.state == State.RUNNING, "it to run")
    api.cancel_execution(running)
    wait_for(lambda: api.get_statement(running).status.state == State.CANCELED, "it to stop")
    cancel = sql.ExecuteStatementRequestOnWaitTimeout.CANCEL
    given_up = execute(api, ENDLESS, wait_timeout="1s", on_wait_timeout=cancel)
    assert given_up.status.state == State.CANCELED


def test_each_format_prints_every_chunk(client):
    query = "SELECT id, if(id = 0, NULL, 'a,b') AS t FROM range(12000) ORDER BY id"
    printed = {
        name: client.run("sql", "--format", name, "-c", query).stdout
        for name in ("json", "csv", "table")
    }
    rows = [{"id": i, "t": "a,b" if i else None} for i in range(12000)]
    assert json.loads(printed["json"]) == rows
    as_text = [{"id": str(row["id"]), "t": row["t"] or ""} for row in rows]
    assert list(csv.DictReader(io.StringIO(printed["csv"]))) == as_text
    lines = [line.split() for line in printed["table"].splitlines()]
    assert lines[2:] == [*([r["id"], r["t"] or "NULL"] for r in as_text), ["(12000", "rows)"]]


def test_ctrl_c_cancels_the_statement_and_ends_the_script(server, client):
    def catches_interrupts():
        caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{run.pid}/status").read_text())[1]
        return int(caught, 16) >> (signal.SIGINT - 1) & 1

    command = [PROGRAM, "sql", "-c", f"{ENDLESS}; CREATE SCHEMA after"]
    with subprocess.Popen(command, env=client.env, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for(catches_interrupts, "the statement to start")
            run.send_signal(signal.SIGINT)
            assert "the statement was canceled" in run.communicate(timeout=60)[1]
        finally:
            run.kill()
    assert server.sql("SHOW SCHEMAS") == []
