"""Every route of Unity Catalog's API against every missing privilege, as test_access.py does."""

import json
import re
import uuid

import pytest
from lakehouse import Principal, fresh

from tools.program import Tarn
from tools.unity_server import UnityApi

WAY_IN = ["USE CATALOG", "USE SCHEMA"]
READ, CREATE, MANAGE = (
    [*WAY_IN, "EXTERNAL USE SCHEMA", one] for one in ("SELECT", "CREATE TABLE", "MANAGE")
)
WRITE = [*READ, "MODIFY"]
TABLE_KEYS, PATH_KEYS = "POST temporary-table-credentials", "POST temporary-path-credentials"
NEW_TABLE = {"catalog_name": "$c", "schema_name": "$s", "name": "new", "table_type": "MANAGED"}
NEW_TABLE |= {"columns": [{"name": "id", "type_text": "int"}]}

# Each route's request, its body, and what it takes. $c.$s.t is a table, with $id and $url.
RULES = {
    "createCatalog": ("POST catalogs", {"name": "new_$c"}, ["CREATE CATALOG"]),
    "getCatalog": ("GET catalogs/$c", None, ["USE CATALOG"]),
    "updateCatalog": ("PATCH catalogs/$c", {"comment": "x"}, ["MANAGE"]),
    "deleteCatalog": ("DELETE catalogs/$c?force=true", None, ["MANAGE"]),
    "listSchemas": ("GET schemas?catalog_name=$c", None, ["USE CATALOG"]),
    "createSchema": (
        "POST schemas",
        {"catalog_name": "$c", "name": "new"},
        ["USE CATALOG", "CREATE SCHEMA"],
    ),
    "getSchema": ("GET schemas/$c.$s", None, WAY_IN),
    "updateSchema": ("PATCH schemas/$c.$s", {"properties": {"a": "b"}}, ["USE CATALOG", "MANAGE"]),
    "deleteSchema": ("DELETE schemas/$c.$s?force=true", None, ["USE CATALOG", "MANAGE"]),
    "listTables": ("GET tables?catalog_name=$c&schema_name=$s", None, WAY_IN),
    "listVolumes": ("GET volumes?catalog_name=$c&schema_name=$s", None, WAY_IN),
    "getVolume": ("GET volumes/$c.$s.v", None, [*WAY_IN, "READ VOLUME"]),
    "createTable": ("POST tables", NEW_TABLE, CREATE),
    "getTable": ("GET tables/$c.$s.t", None, READ),
    "getTable browsing": ("GET tables/$c.$s.t?include_browse=true", None, [*WAY_IN, "SELECT"]),
    "tableExists": ("GET tables/$c.$s.t/exists", None, [*WAY_IN, "SELECT"]),
    "updateTable": ("PATCH tables/$c.$s.t", {"owner": "admin"}, MANAGE),
    "deleteTable": ("DELETE tables/$c.$s.t", None, MANAGE),
    "generateTemporaryTableCredentials": (
        TABLE_KEYS,
        {"table_id": "$id", "operation": "READ"},
        READ,
    ),
    "generateTemporaryTableCredentials writing": (
        TABLE_KEYS,
        {"table_id": "$id", "operation": "READ_WRITE"},
        WRITE,
    ),
    "generateTemporaryPathCredentials": (
        PATH_KEYS,
        {"url": "$url", "operation": "PATH_READ"},
        READ,
    ),
    "generateTemporaryPathCredentials writing": (
        PATH_KEYS,
        {"url": "$url", "operation": "PATH_READ_WRITE"},
        WRITE,
    ),
}
OTHERS = {
    "listCatalogs": "test_unity.py: test_lists_show_only_what_the_caller_may_see",
    "createStagingTable": "refuses everyone",
}
ROUTES = {f"unity/{name.split()[0]}" for name in [*RULES, *OTHERS]}
EVERY = {privilege for rule in RULES.values() for privilege in rule[2]} | {"BROWSE"}
ONLY_SEEING = {name for name, rule in RULES.items() if rule[0].startswith("GET")} - {"getTable"}
READS = ONLY_SEEING | {name for name, rule in RULES.items() if rule[2] == READ}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("server")) as running:
        yield running


class Case:
    """A valid request for one route, in a new catalog, and a principal that holds nothing yet."""

    def __init__(self, server, name):
        self.name, self.caller = name, Principal(server)
        c, s = fresh("cat"), fresh("space")
        server.sql(f"CREATE CATALOG {c}")
        server.sql(f"CREATE SCHEMA {c}.{s}")
        if "Volume" in name:
            server.sql(f"CREATE VOLUME {c}.{s}.v")
        admin = UnityApi(server.port, server.token)
        table = admin.ok(
            "POST", "tables", NEW_TABLE | {"catalog_name": c, "schema_name": s, "name": "t"}
        )
        self.values = {"c": c, "s": s, "id": table["table_id"], "url": table["storage_location"]}
        self.api = UnityApi(server.port, self.caller.token)

    def grant(self, privilege):
        catalog, schema = (
            "CATALOG {c}".format(**self.values),
            "SCHEMA {c}.{s}".format(**self.values),
        )
        on = {"CREATE CATALOG": "METASTORE"}
        on |= dict.fromkeys(["USE CATALOG", "BROWSE", "CREATE SCHEMA"], catalog)
        if "Schema" not in self.name:
            on["MANAGE"] = (
                catalog if "Catalog" in self.name else "TABLE {c}.{s}.t".format(**self.values)
            )
        self.caller.grant(privilege, on.get(privilege, schema))

    def send(self, **other_values):
        values = self.values | other_values
        text = re.sub(r"\$(\w+)", lambda word: values[word[1]], json.dumps(RULES[self.name][:2]))
        request, body = json.loads(text)
        return self.api.send(*request.split(), body)


@pytest.mark.parametrize("name", RULES)
def test_each_privilege_is_needed_and_together_they_suffice(server, name):
    needed = RULES[name][2]
    for missing in needed:
        case = Case(server, name)
        for privilege in (set(needed) if name in ONLY_SEEING else EVERY) - {missing}:
            case.grant(privilege)
        status, reply = case.send()
        assert status in ((403, 404) if name in ONLY_SEEING else (403,)), (missing, reply)
        if status == 403:
            assert reply["error_code"] == "PERMISSION_DENIED"
            assert re.findall(r"GRANT (.+?) ON", reply["message"]) == [missing], reply
        case.grant(missing)
        status, reply = case.send()
        assert status == 200, (missing, reply)


@pytest.mark.parametrize("name", sorted(RULES.keys() - {"createCatalog"}))
def test_a_stranger_is_answered_as_if_nothing_were_there(server, name):
    case = Case(server, name)
    absent = {"c": "absent"}
    if "$s" in str(RULES[name]) or "Credentials" in name:
        case.grant("USE CATALOG")
        absent = {"s": "absent", "id": str(uuid.uuid4()), "url": "file:///absent"}
    hidden, missing = case.send(), json.dumps(case.send(**absent))
    for key, value in reversed(absent.items()):
        missing = missing.replace(value, case.values[key])
    assert hidden[0] == 404
    assert json.dumps(hidden) == missing


@pytest.mark.parametrize("name", RULES)
def test_a_pin_stops_every_write_and_the_switch_everything(server, name):
    case = Case(server, name)
    for privilege in EVERY:
        case.grant(privilege)
    server.sql("ALTER METASTORE SET EXTERNAL ACCESS OFF")
    try:
        assert case.send()[0] == 403
    finally:
        server.sql("ALTER METASTORE SET EXTERNAL ACCESS ON")
    server.sql(f"ALTER SERVICE PRINCIPAL {case.caller.name} SET READ ONLY")
    status, reply = case.send()
    assert status == (200 if name in READS else 403), reply
