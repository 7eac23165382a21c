"""The Statement Execution API, driven by Databricks' own Python client."""

import json
import os
import random
import re
import socket

import pytest
from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import sql
from databricks.sdk.service.sql import StatementState as State

from tools import ROOT
from tools.processes import wait_for
from tools.program import SQL_PATH, Tarn


@pytest.fixture
def connect(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "none"))

    def connect(server, token=None):
        client = WorkspaceClient(host=server.url, token=token or server.token, auth_type="pat")
        api = client.statement_execution
        return api, lambda text, **fields: api.execute_statement(text, "any-warehouse", **fields)

    return connect


@pytest.fixture
def server(tmp_path):
    with Tarn().serve(tmp_path) as started:
        yield started


def test_execute_get_and_fetch_a_chunk(server, connect):
    api, execute = connect(server)
    for name in "abc":
        assert execute(f"CREATE SCHEMA {name}").status.state == State.SUCCEEDED

    answer = execute("SHOW SCHEMAS;")
    assert answer.result.data_array == [["a"], ["b"], ["c"]]
    assert (answer.manifest.total_row_count, answer.manifest.truncated) == (3, False)
    assert answer.result.next_chunk_index is None
    assert api.get_statement(answer.statement_id) == answer
    assert api.get_statement_result_chunk_n(answer.statement_id, 0) == answer.result
    with pytest.raises(errors.NotFound, match="no such chunk"):
        api.get_statement_result_chunk_n(answer.statement_id, 1)
    api.cancel_execution(answer.statement_id)
    assert api.get_statement(answer.statement_id) == answer

    columns = execute("SHOW TABLES IN a").manifest.schema.columns
    assert [(c.position, c.name, c.type_name.value) for c in columns] == [
        (0, "database", "STRING"),
        (1, "tableName", "STRING"),
        (2, "isTemporary", "BOOLEAN"),
    ]
    for limit in ({"row_limit": 2}, {"byte_limit": 2}):
        cut = execute("SHOW SCHEMAS", **limit)
        assert (cut.result.data_array, cut.manifest.truncated) == ([["a"], ["b"]], True)


def test_catalog_schema_and_parameters(server, connect):
    _, execute = connect(server)
    execute("CREATE CATALOG prod")
    text = "'; DROP CATALOG prod; -- \\ `"
    values = [
        sql.StatementParameterListItem(name=k, value=v) for k, v in [("n", "gold"), ("c", text)]
    ]
    execute("CREATE SCHEMA IDENTIFIER(:n) COMMENT :c", catalog="PROD", parameters=values)

    assert ["Comment", text] in execute("DESCRIBE SCHEMA prod.gold").result.data_array
    assert execute("SHOW TABLES", catalog="prod", schema="gold").status.state == State.SUCCEEDED
    assert execute("SHOW TABLES", schema="gold").status.state == State.FAILED
    assert "column 27: no value" in execute("CREATE SCHEMA s   COMMENT :c").status.error.message

    execute("USE prod.gold")
    assert execute("SHOW CURRENT SCHEMA").result.data_array == [["main", "default"]]


def test_failures(server, connect):
    api, execute = connect(server)
    for text, code, state, message in [
        ("SHOW\n  CATALOGUES", "BAD_REQUEST", "42000", "line 2, column 3"),
        ("USE CATALOG x", "NOT_FOUND", "42704", "does not exist"),
        ("CREATE CATALOG main", "ALREADY_EXISTS", "42710", "already exists"),
        ("SELECT * FROM glob('*')", "BAD_REQUEST", "0A000", "no table function"),
        (" -- nothing", "BAD_REQUEST", "42000", "is empty"),
        ("SHOW CATALOGS " + "(" * 100_000, "RESOURCE_EXHAUSTED", "54000", "at most"),
    ]:
        status = execute(text).status
        assert (status.state, status.error.error_code.value, status.sql_state) == (
            State.FAILED,
            code,
            state,
        )
        assert message in status.error.message

    with pytest.raises(errors.BadRequest, match="use INLINE"):
        execute("SHOW CATALOGS", disposition=sql.Disposition.EXTERNAL_LINKS)
    with pytest.raises(errors.BadRequest, match="at most 50s"):
        execute("SHOW CATALOGS", wait_timeout="51s")
    with pytest.raises(errors.DatabricksError, match="over 262144 bytes"):
        execute(" " * 300_000)
    with pytest.raises(errors.NotFound, match="Statement does not exist"):
        api.get_statement("unknown")
    with pytest.raises(errors.Unauthenticated):
        connect(server, "wrong")[1]("SHOW CATALOGS")


def test_a_result_is_its_principals_alone_and_a_secret_is_sent_once(server, connect):
    api, execute = connect(server)
    execute("CREATE USER ann")
    minted = execute("CREATE TOKEN FOR ann")
    again = api.get_statement(minted.statement_id)
    assert (again.status.state, again.result) == (State.CLOSED, None)

    later = execute("CREATE TOKEN FOR ann", wait_timeout="0s")
    assert later.status.state == State.PENDING
    [[token]] = wait_for(lambda: api.get_statement(later.statement_id).result, "a token").data_array
    with pytest.raises(errors.NotFound):
        api.get_statement_result_chunk_n(later.statement_id, 0)

    anns, _ = connect(server, token)
    admins = execute("SHOW CATALOGS").statement_id
    for call in (anns.get_statement, anns.cancel_execution):
        with pytest.raises(errors.NotFound):
            call(admins)
    assert token not in server.stderr


def test_slow_statements_can_be_polled_and_cancelled_and_hold_up_no_one_else(connect, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_store:
        keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_REGION": "us-east-1"}
        tarn = Tarn(
            {**keys, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent_store.getsockname()[1]}"}
        )
        server = tarn.serve(tmp_path, "--mount", "main.slow=s3://bucket/slow")
        try:
            server.sql("CREATE USER ann")
            server.sql("GRANT ALL PRIVILEGES ON CATALOG main TO ann")
            api, execute = connect(server, server.sql("CREATE TOKEN FOR ann")[0]["token"])
            for _ in range(8):
                slow = execute("SHOW TABLES IN slow", wait_timeout="0s").statement_id
                wait_for(lambda: api.get_statement(slow).status.state == State.RUNNING, "it to run")  # noqa: B023

            queued = execute("CREATE SCHEMA a", wait_timeout="1s")
            assert queued.status.state == State.PENDING
            api.cancel_execution(queued.statement_id)
            assert api.get_statement(queued.statement_id).status.state == State.CANCELED
            cancel = sql.ExecuteStatementRequestOnWaitTimeout.CANCEL
            given_up = execute("CREATE SCHEMA b", wait_timeout="1s", on_wait_timeout=cancel)
            assert given_up.status.state == State.CANCELED
            assert server.sql("SHOW SCHEMAS") == [{"databaseName": "slow"}]

            silent_store.close()
            wait_for(lambda: api.get_statement(slow).status.state == State.FAILED, "it to fail", 60)
            assert execute("SHOW SCHEMAS").result.data_array == [["slow"]]
        finally:
            server.kill()


def test_no_syntax_error_repeats_a_secret(server):
    secret = "hunter2xyz"
    options = f"(access_key_id 'a', secret_access_key '{secret}')"
    whole = f"CREATE STORAGE CREDENTIAL c TYPE S3 OPTIONS {options} ?"
    texts = [whole[:i] + whole[i + 1 :] for i in range(len(whole) - 1)] + [whole.replace("'", "")]
    assert f"column {len(whole)}:" in server.submit(whole)["status"]["error"]["message"]
    for text in texts:
        assert "hunter" not in json.dumps(server.submit(text)), text
    headers = {"Authorization": f"Bearer {server.token}"}
    reply = server.request(SQL_PATH, "POST", headers, f'{{"statement": "{secret}\n'.encode())
    assert reply.status == 400
    assert "hunter" not in reply.body.decode() + server.stderr


def test_damaged_statements_fail_in_an_orderly_way(server, seed, scale):
    rng = random.Random(seed)
    script = "".join(path.read_text() for path in sorted((ROOT / "tests/sql").glob("*.sql")))
    # Those that name no storage, so that the server is sent nowhere.
    texts = [
        t
        for t in re.findall(r"^[A-Za-z].*(?=;$)", script, re.M)
        if not re.search("://|CREDENTIAL", t, re.I)
    ]
    statements = [re.findall(r"\w+|'[^']*'|\S", text) for text in texts]
    for _ in range(1500 * scale):
        words = list(rng.choice(statements))
        at = rng.randrange(len(words))
        words[at : at + rng.randrange(3)] = rng.sample(rng.choice(statements), rng.randrange(2))
        text = " ".join(words)
        if not re.search(r"\badmins?\b", text, re.I):
            assert server.submit(text)["status"].get("sql_state") != "XX000", text
