"""Every route against every missing privilege, and what callers may learn of what is barred."""

import dataclasses
import itertools
import json
import re
import time
import uuid

import pytest
from test_unity_access import ROUTES as UNITY_ROUTES

from tools.program import REST_PATH, Tarn

from api import Api, identifier, path_of, setting
from rest_examples import NAMESPACE, TABLE, VIEW, Request, prepare

WAY_IN = ["USE CATALOG", "USE SCHEMA"]
OUTSIDE = [*WAY_IN, "EXTERNAL USE SCHEMA"]
READ, CREATE, MANAGE = ([*OUTSIDE, one] for one in ("SELECT", "CREATE TABLE", "MANAGE"))
WRITE = [*READ, "MODIFY"]

# What each route takes, by the name that /metrics gives it.
RULES = {
    "listNamespaces": ("GET", "/namespaces", WAY_IN),
    "createNamespace": ("POST", "/namespaces", [*WAY_IN, "CREATE SCHEMA"]),
    "loadNamespaceMetadata": ("GET", NAMESPACE, WAY_IN),
    "namespaceExists": ("HEAD", NAMESPACE, WAY_IN),
    "updateProperties": ("POST", NAMESPACE + "/properties", ["USE CATALOG", "MANAGE"]),
    "dropNamespace": ("DELETE", NAMESPACE, [*WAY_IN, "MANAGE"]),
    "listTables": ("GET", NAMESPACE + "/tables", WAY_IN),
    "createTable": ("POST", NAMESPACE + "/tables", CREATE),
    "registerTable": ("POST", NAMESPACE + "/register", CREATE),
    "loadTable": ("GET", TABLE, READ),
    "loadCredentials": ("GET", TABLE + "/credentials", READ),
    "tableExists": ("HEAD", TABLE, [*WAY_IN, "SELECT"]),
    "updateTable": ("POST", TABLE, WRITE),
    "dropTable": ("DELETE", TABLE, MANAGE),
    "unregisterTable": ("POST", TABLE + "/unregister", MANAGE),
    "reportMetrics": ("POST", TABLE + "/metrics", READ),
    "planTableScan": ("POST", TABLE + "/plan", READ),
    "renameTable": ("POST", "/tables/rename", [*MANAGE, "CREATE TABLE"]),
    "commitTransaction": ("POST", "/transactions/commit", [*WRITE, "CREATE TABLE"]),
    "listViews": ("GET", NAMESPACE + "/views", WAY_IN),
    "createView": ("POST", NAMESPACE + "/views", CREATE),
    "registerView": ("POST", NAMESPACE + "/register-view", CREATE),
    "loadView": ("GET", VIEW, READ),
    "viewExists": ("HEAD", VIEW, [*WAY_IN, "SELECT"]),
    "replaceView": ("POST", VIEW, WRITE),
    "dropView": ("DELETE", VIEW, MANAGE),
    "renameView": ("POST", "/views/rename", [*MANAGE, "CREATE TABLE"]),
}
FILE_ROUTES = ["uploadFile", "downloadFile", "getFileMetadata", "deleteFile"]
FILE_ROUTES += ["createDirectory", "listDirectory", "getDirectoryMetadata", "deleteDirectory"]
# The routes that name no securable, each with the test that covers it.
OTHERS = {
    "none": "is no route",
    "probe": "needs no token",
    "discovery": "needs no token",
    "console": "needs no token",
    "getToken": "test_authentication.py",
    "executeStatement": "tests/sql, where each statement meets a caller without its privileges",
    "getStatement": "test_sql_api.py: only a statement's caller finds it",
    "getStatementResultChunk": "as getStatement",
    "cancelStatement": "as getStatement",
    "signRequest": "test_vending_signing.py: test_each_privilege_is_needed",
    "fetchPlanningResult": "test_planning.py: test_each_use_of_a_plan_is_authorised",
    "cancelPlanning": "as fetchPlanningResult",
    "fetchScanTasks": "as fetchPlanningResult",
    "getConfig": "test_a_hidden_catalog_is_a_missing_one",
    "metrics": "test_only_admins_read_metrics",
    **dict.fromkeys(FILE_ROUTES, "test_volumes.py: test_grants_decide"),
}
ONLY_SEEING = {name for name in RULES if re.match(r"list|.*Exists|loadNamespace", name)}
WRITES = {name for name, rule in RULES.items() if rule[0] in ("POST", "DELETE")}
WRITES -= {"reportMetrics", "planTableScan"}
EVERY = {privilege for rule in RULES.values() for privilege in rule[2]} | {"BROWSE"}
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("server")) as running:
        yield running


class Stranger:
    """A new principal, which Api and Request take in place of the server."""

    def __init__(self, server):
        self.server, self.request, self.name = server, server.request, f"p{next(NUMBERS)}"
        server.sql(f"CREATE SERVICE PRINCIPAL {self.name}")
        self.token = server.sql(f"CREATE TOKEN FOR {self.name}")[0]["token"]

    def grant(self, privileges, *securables):
        for securable in securables:
            self.server.sql(f"GRANT {privileges} ON {securable} TO {self.name}")

    def enter(self, space, *privileges):
        self.grant("USE CATALOG", "CATALOG main")
        self.grant(", ".join(["USE SCHEMA", *privileges]), f"SCHEMA main.{space}")
        return Api(self)


class Case:
    """A valid request for one route, in a new schema, and a principal that holds nothing yet."""

    def __init__(self, server, name):
        method, route, _ = RULES[name]
        self.name, self.space, self.caller = name, f"s{next(NUMBERS)}", Stranger(server)
        examples = prepare(server, self.space)
        self.request = next(r for r in examples if (r.method, r.route) == (method, route))
        # Whoever takes over a dropped table's files must have owned it.
        if name.startswith("register"):
            self.request.body["metadata-location"] = self.unregistered(server)

    def unregistered(self, server):
        old = self.request.body["metadata-location"].removeprefix("file://")
        folder = server.home / "storage" / self.space / "theirs"
        (folder / "metadata").mkdir(parents=True)
        with open(old) as file:
            text = re.sub(r'"location":"[^"]*"', f'"location":"file://{folder}"', file.read())
        (path := folder / "metadata/00001-a.metadata.json").write_text(text)
        return f"file://{path}"

    def grant(self, privilege):
        schema = f"SCHEMA main.{self.space}"
        on = [schema]
        if privilege in ("USE CATALOG", "BROWSE"):
            on = ["CATALOG main"]
        elif privilege == "MANAGE" and self.name != "updateProperties":
            on = [f"{schema}.empty", f"TABLE main.{self.space}.t", f"VIEW main.{self.space}.v"]
        self.caller.grant(privilege, *on)

    def send(self):
        return self.request.send(self.caller)


def test_every_route_has_a_rule(server):
    metrics = server.request("/metrics").body.decode()
    assert set(re.findall(r'route="([^"]+)"', metrics)) == {*RULES, *OTHERS, *UNITY_ROUTES}


@pytest.mark.parametrize("name", RULES)
def test_each_privilege_is_needed_and_together_they_suffice(server, name):
    needed = RULES[name][2]
    for missing in needed:
        case = Case(server, name)
        # No other privilege stands in for it. Seeing is the exception, as many allow that.
        for privilege in (set(needed) if name in ONLY_SEEING else EVERY) - {missing}:
            case.grant(privilege)
        reply = case.send()
        assert reply.status in ((403, 404) if name in ONLY_SEEING else (403,)), (
            missing,
            reply.body,
        )
        if reply.status == 403 and reply.body:
            cures = re.findall(r"GRANT (.+?) ON", reply.json()["error"]["message"])
            assert cures == [missing], reply.body
        # Only a request that had no effect can be repeated with success.
        case.grant(missing)
        reply = case.send()
        assert reply.status < 300, (missing, reply.body)


@pytest.mark.parametrize("name", RULES)
def test_a_stranger_is_answered_as_if_nothing_were_there(server, name):
    case = Case(server, name)
    case.grant("USE CATALOG")
    hidden = case.send()
    renamed = json.dumps(dataclasses.astuple(case.request)).replace(case.space, "absent")
    missing = Request(*json.loads(renamed)).send(case.caller)
    assert hidden.status >= 400
    if name != "createNamespace":  # whoever may create a schema may learn which names are taken
        assert (hidden.status, hidden.body) == (
            missing.status,
            missing.body.replace(b"absent", case.space.encode()),
        )


@pytest.mark.parametrize("name", RULES)
def test_a_pin_stops_every_write_and_the_switch_everything(server, name):
    case = Case(server, name)
    for privilege in EVERY:
        case.grant(privilege)
    server.sql("ALTER METASTORE SET EXTERNAL ACCESS OFF")
    try:
        assert case.send().status == 403
    finally:
        server.sql("ALTER METASTORE SET EXTERNAL ACCESS ON")
    server.sql(f"ALTER SERVICE PRINCIPAL {case.caller.name} SET READ ONLY")
    reply = case.send()
    assert (reply.status == 403) == (name in WRITES), reply.body


@pytest.fixture
def space(server):
    """A new schema with the tables a to f."""
    admin, name = Api(server), f"s{next(NUMBERS)}"
    admin.create_namespace(name)
    for table in "abcdef":
        admin.create(f"{name}.{table}")
    return name


def test_all_privileges_is_not_enough_and_a_revoke_stops_the_next_request(server, space):
    caller = Stranger(server)
    caller.grant("ALL PRIVILEGES", "CATALOG main")
    message = Api(caller).refusal(403, "GET", path_of(f"{space}.a"))
    (cure,) = re.findall(r"GRANT [^)]+", message)
    assert cure == f"GRANT EXTERNAL USE SCHEMA ON SCHEMA main.{space} TO {caller.name}"
    for _ in range(20):
        server.sql(cure)
        Api(caller).load(f"{space}.a")
        server.sql(cure.replace("GRANT", "REVOKE").replace(" TO ", " FROM "))
        Api(caller).refusal(403, "GET", path_of(f"{space}.a"))


def test_lists_and_their_page_tokens_show_only_what_the_caller_may_see(server, space):
    caller = Stranger(server)
    api = caller.enter(space)
    caller.grant("SELECT", *(f"TABLE main.{space}.{table}" for table in "bef"))
    assert api.ok("GET", "namespaces")["namespaces"] == [[space]]
    assert api.tables(space) == ["b", "e", "f"]
    first = api.ok("GET", f"namespaces/{space}/tables?pageToken=&pageSize=2")
    assert [table["name"] for table in first["identifiers"]] == ["b", "e"]
    assert bytes.fromhex(first["next-page-token"]) == b"e"


def test_a_creator_owns_its_table_and_nothing_else(server, space):
    api = Stranger(server).enter(space, "CREATE TABLE", "EXTERNAL USE SCHEMA")
    api.create(f"{space}.mine")
    api.ok("POST", path_of(f"{space}.mine"), setting(k="v"))
    assert api.tables(space) == ["mine"]
    # Neither an overwrite nor a commit that claims to create reaches another's table.
    location = api.ok("POST", path_of(f"{space}.mine") + "/unregister")["metadata-location"]
    body = {"name": "a", "metadata-location": location, "overwrite": True}
    api.refusal(404, "POST", f"namespaces/{space}/register", body)
    requirements = [
        {"type": "assert-table-uuid", "uuid": str(uuid.uuid4())},
        {"type": "assert-create"},
    ]
    reply = api.send("POST", path_of(f"{space}.a"), setting(k="v") | {"requirements": requirements})
    table = Api(server).load(f"{space}.a")["metadata"]
    assert reply.status in (400, 409)
    assert table["table-uuid"].encode() not in reply.body
    assert "k" not in table.get("properties", {})


def test_grants_follow_a_rename_and_do_not_pass_to_a_new_table(server, space):
    caller, admin = Stranger(server), Api(server)
    api = caller.enter(space, "EXTERNAL USE SCHEMA")
    caller.grant("SELECT", f"TABLE main.{space}.a", f"TABLE main.{space}.b")
    names = {"source": identifier(f"{space}.a"), "destination": identifier(f"{space}.z")}
    admin.ok("POST", "tables/rename", names)
    admin.ok("DELETE", path_of(f"{space}.b"))
    for table in "ab":
        admin.create(f"{space}.{table}")
    assert api.tables(space) == ["z"]


def test_the_repeat_of_a_drop_is_answered_though_its_grants_are_gone(server, space):
    caller = Stranger(server)
    api = caller.enter(space, "EXTERNAL USE SCHEMA")
    caller.grant("MANAGE", f"TABLE main.{space}.a")
    key = {"Idempotency-Key": str(uuid.uuid4())}
    assert [api.send("DELETE", path_of(f"{space}.a"), headers=key).status for _ in "12"] == [
        204
    ] * 2


def test_a_hidden_catalog_is_a_missing_one(server):
    server.sql("CREATE CATALOG secret")
    caller = Stranger(server)

    def config(warehouse):
        headers = {"Authorization": f"Bearer {caller.token}"}
        reply = server.request(f"{REST_PATH}/v1/config?warehouse={warehouse}", headers=headers)
        return reply.status, reply.body.replace(warehouse.encode(), b"")

    assert config("secret") == config("absent")
    assert config("secret")[0] == 404
    caller.grant("USE CATALOG", "CATALOG secret")
    assert config("secret")[0] == 200


def test_a_namespace_far_too_deep_is_refused_before_any_decision(server):
    api, deep = Api(Stranger(server)), "%1F" * 20_000
    for path in (f"namespaces/{deep}/tables/t", f"namespaces?parent={deep}"):
        assert "8 levels" in api.refusal(400, "GET", path)
    assert "NoSuchTable" in Api(server).refusal(404, "GET", path_of("a." * 9 + "snapshots"))


def test_only_admins_read_metrics(server):
    headers = {"Authorization": f"Bearer {Stranger(server).token}"}
    assert server.request("/metrics", headers=headers).status == 403


def test_the_audit_has_each_decision_and_a_kill_loses_no_change(tmp_path):
    with Tarn().serve(tmp_path) as server:
        admin, caller = Api(server), Stranger(server)
        admin.create_namespace("s")
        admin.create("s.t")
        api = caller.enter("s", "EXTERNAL USE SCHEMA")
        denied = api.send("GET", path_of("s.t"))
        caller.grant("SELECT, MODIFY", "TABLE main.s.t")
        allowed = api.send("GET", path_of("s.t"))
        server.sql("SHOW AUDIT LIMIT 1")  # which writes the decisions so far
        applied = api.send("POST", path_of("s.t"), setting(k="v"))
        server.process.kill()
    with Tarn().serve(tmp_path) as server:
        events = server.sql("SHOW AUDIT LIMIT 1000")

    def event(reply, outcome):
        wanted = (reply.headers["X-Request-Id"], outcome)
        (found,) = (e for e in events if (e["request_id"], e["outcome"]) == wanted)
        assert (found["principal"], found["object"]) == (caller.name, "TABLE main.s.t")
        assert found["peer"] == "127.0.0.1"
        return found["action"], found["endpoint"], found["detail"]

    why = f"{caller.name} lacks SELECT on TABLE main.s.t"
    assert event(denied, "denied") == ("read", "iceberg-rest/loadTable", why)
    assert event(allowed, "allowed") == ("read", "iceberg-rest/loadTable", None)
    assert event(applied, "applied") == ("modify", "iceberg-rest/updateTable", None)
    assert f"MODIFY, SELECT to {caller.name}" in [e["detail"] for e in events]


def test_older_decisions_do_not_crowd_a_change_out_of_the_audit(server, space):
    admin = Api(server)
    for _ in range(5):
        for _ in range(30):
            admin.load(f"{space}.a")
        time.sleep(0.005)  # events of one millisecond have no order
        admin.ok("POST", path_of(f"{space}.a"), setting(k=str(uuid.uuid4())))
        events = [(e["action"], e["outcome"]) for e in server.sql("SHOW AUDIT LIMIT 3")]
        assert ("modify", "applied") in events
