"""`tarn import`, from Unity Catalog's open-source server and from a stand-in for Databricks."""

import itertools
import json
import random

import pyarrow as pa
import pytest
from databricks_workspace import TOKEN, Workspace
from deltalake import write_deltalake
from remote import Remote

from tools.program import SqlError, Tarn
from tools.unity_server import UnityApi, UnityServer

ANN, BOB, CY = (f"{name}@example.com" for name in ("ann", "bob", "cy"))
ROBOT = "0b7c1d2e-3f4a-4b5c-8d6e-7f8091a2b3c4"
ROWS = pa.table({"region": ["eu", "us"], "ssn": ["111", "222"]})
EVERYTHING = [("eu", "111"), ("us", "222")]


class Move:
    """A new server, and the command that fills it."""

    def __init__(self, server, url, token):
        self.server, self.sql, self.url = server, server.sql, url
        variables = {"TARN_URL": server.url, "TARN_TOKEN": server.token}
        self.tarn = Tarn(variables | {"TARN_SOURCE_TOKEN": token})

    def run(self, *flags):
        """The report, with each list of objects as a map from object to reason."""
        report = self.tarn.json("import", "--from", self.url, *flags)
        for key in "imported", "unchanged", "closed", "left_behind":
            report[key] = {item["object"]: item.get("reason") for item in report[key]}
        return report

    def token(self, principal):
        return self.sql(f"CREATE TOKEN FOR `{principal}`")[0]["token"]

    def rows(self, table, principal):
        found = self.sql(f"SELECT * FROM {table}", self.token(principal))
        return sorted(tuple(row.values()) for row in found)

    def grants(self, securable):
        kind = securable.split()[0]
        found = self.sql(f"SHOW GRANTS ON {securable}")
        return {
            (r["Principal"], r["ActionType"]) for r in found if r["ObjectType"].startswith(kind)
        }

    def described(self, table):
        lines = {r["col_name"]: r["data_type"] for r in self.sql(f"DESCRIBE EXTENDED {table}")}
        return lines["Owner"], lines["Comment"], lines["Location"]


def written(folder):
    write_deltalake(folder, ROWS)
    return f"file://{folder}"


@pytest.fixture
def server(tmp_path):
    with Tarn().serve(tmp_path / "server") as running:
        yield running


@pytest.mark.jvm
def test_an_import_from_the_open_source_server(server, tmp_path):
    with UnityServer(tmp_path / "unity") as source:
        api = UnityApi(source.port, source.token)
        for user in ANN, BOB, CY:
            fields = {"displayName": user, "emails": [{"value": user, "primary": True}]}
            api.ok("POST", "/api/1.0/unity-control/scim2/Users", fields)
        role = {"role_arn": "arn:aws:iam::123456789012:role/lake"}
        api.ok("POST", "credentials", {"name": "keys", "purpose": "STORAGE", "aws_iam_role": role})
        for name, url in {"lake": f"file://{tmp_path}/lake", "far": "s3://far/away"}.items():
            api.ok(
                "POST", "external-locations", {"name": name, "url": url, "credential_name": "keys"}
            )
        api.ok("POST", "catalogs", {"name": "prod", "comment": "it's live"})
        api.ok("POST", "schemas", {"catalog_name": "prod", "name": "gold", "comment": "clean"})
        type_json = json.dumps({"name": "ssn", "type": "string", "nullable": True, "metadata": {}})
        column = {"name": "ssn", "type_name": "STRING", "type_text": "string", "position": 0}
        for name, form in {"people": "DELTA", "secret": "DELTA", "raw": "PARQUET"}.items():
            fields = {"catalog_name": "prod", "schema_name": "gold", "name": name, "comment": name}
            fields |= {"table_type": "EXTERNAL", "data_source_format": form}
            fields |= {"columns": [column | {"type_json": type_json}]}
            api.ok(
                "POST", "tables", fields | {"storage_location": written(tmp_path / "lake" / name)}
            )
        for path, user, privilege in [
            ("catalog/prod", ANN, "USE CATALOG"),
            ("schema/prod.gold", ANN, "USE SCHEMA"),
            ("schema/prod.gold", ANN, "CREATE MODEL"),
            ("table/prod.gold.people", ANN, "SELECT"),
            ("external_location/lake", BOB, "CREATE EXTERNAL TABLE"),
            ("metastore/any", BOB, "CREATE CATALOG"),
        ]:
            change = {"principal": user, "add": [privilege], "remove": []}
            api.ok("PATCH", f"permissions/{path}", {"changes": [change]})

        move = Move(server, source.url, source.token)
        planned = move.run("--dry-run")
        assert server.sql("SHOW CATALOGS") == [{"catalog": "main"}]
        report = move.run()
        assert report == planned | {"dry_run": False}
        again = move.run()

    assert (again["statements"], again["imported"]) == ([], {})
    assert report["imported"].keys() == {
        "EXTERNAL LOCATION lake",
        "CATALOG prod",
        "SCHEMA prod.gold",
        "TABLE prod.gold.people",
        "TABLE prod.gold.secret",
        f"USER `{ANN}`",
    }
    reasons = {
        "EXTERNAL LOCATION far": "CREATE STORAGE CREDENTIAL keys",
        f"GRANT CREATE MODEL ON SCHEMA prod.gold TO `{ANN}`": "no such privilege",
        "TABLE prod.gold.raw": "PARQUET",
        "the owner and grants of EXTERNAL LOCATION lake": "prod.gold.raw",
        f"GRANT CREATE CATALOG ON METASTORE TO `{BOB}`": "admins",
    }
    assert_reasons(report["left_behind"], reasons)
    assert move.described("prod.gold.people") == (
        "admin",
        "people",
        f"file://{tmp_path}/lake/people",
    )
    assert move.rows("prod.gold.people", ANN) == EVERYTHING
    ann = UnityApi(server.port, move.token(ANN))
    assert ann.ok("GET", "catalogs/prod")["comment"] == "it's live"
    assert [ann.send("GET", f"tables/prod.gold.{t}")[0] for t in ("people", "secret")] == [200, 404]


def assert_reasons(found, wanted):
    assert found.keys() == wanted.keys()
    for what, words in wanted.items():
        assert words in found[what], what


@pytest.fixture
def source(tmp_path):
    """prod.gold.people, which `analysts` read by a grant on the catalog. Ann and Bob are those."""
    with Workspace() as workspace:
        for user in ANN, BOB, CY:
            workspace.user(user)
        workspace.group("hr", ANN)
        workspace.group("analysts", "hr", BOB)
        workspace.add("external-locations", "lake", url=f"file://{tmp_path}/lake")
        grants = {"analysts": "USE_CATALOG USE_SCHEMA SELECT"}
        workspace.add("catalogs", "prod", catalog_type="MANAGED_CATALOG", owner=CY, grants=grants)
        workspace.add("schemas", "prod", "gold", owner="hr")
        workspace.add("schemas", "prod", "information_schema")
        folders = itertools.count()

        def table(*path, **fields):
            usual = {"table_type": "MANAGED", "data_source_format": "DELTA"}
            usual["storage_location"] = written(tmp_path / "lake" / str(next(folders)))
            workspace.add("tables", *("prod", "gold", *path)[-3:], **usual | fields)

        workspace.table = table
        table("people", owner=CY, comment="everyone", grants={BOB: "MODIFY"})
        yield workspace


@pytest.fixture
def move(server, source):
    return Move(server, source.url, TOKEN)


def test_owners_comments_grants_and_principals_are_copied(move, source, tmp_path):
    source.scim["ServicePrincipals"].append({"id": "id-robot", "applicationId": ROBOT})
    source.user("gone@example.com", active=False)
    source.user("unneeded@example.com")
    source.grants["prod.gold.people"] |= {
        ROBOT: "ALL_PRIVILEGES APPLY_TAG",
        "gone@example.com": "SELECT",
        "account users": "SELECT",
    }
    source.grants["lake"] = {"hr": "CREATE_EXTERNAL_TABLE"}
    run = move.tarn.run("import", "--from", source.url + "/api/2.1/unity-catalog/")
    assert run.stdout.endswith("10 imported, 0 unchanged, 0 closed, 2 left behind\n"), run
    assert "deactivated" in run.stdout
    assert move.described("prod.gold.people") == (CY, "everyone", f"file://{tmp_path}/lake/0")
    assert move.grants("TABLE prod.gold.people") == {
        (BOB, "MODIFY"),
        (ROBOT, "ALL PRIVILEGES"),
        ("account users", "SELECT"),
    }
    assert move.grants("EXTERNAL LOCATION lake") == {("hr", "CREATE EXTERNAL TABLE")}
    assert move.grants("SCHEMA prod.gold") == set()  # no EXTERNAL USE SCHEMA is made up
    assert {row["name"] for row in move.sql("SHOW USERS")} == {"admin", ANN, BOB, CY}
    assert move.rows("prod.gold.people", ANN) == EVERYTHING
    with pytest.raises(SqlError, match="does not exist"):
        move.rows("tarn_import.state.journal", ANN)


def test_a_second_run_adds_what_is_new_and_undoes_nothing(move, source):
    source.table("dropped")
    source.table("renamed")
    move.run()
    for statement in (
        f"REVOKE MODIFY ON TABLE prod.gold.people FROM `{BOB}`",
        "ALTER TABLE prod.gold.people OWNER TO admin",
        "COMMENT ON TABLE prod.gold.people IS 'ours'",
        "REVOKE SELECT ON CATALOG prod FROM analysts",
        "ALTER GROUP analysts REMOVE GROUP hr",
        f"DROP USER `{BOB}`",
        "DROP TABLE prod.gold.dropped",
        "ALTER TABLE prod.gold.renamed RENAME TO prod.gold.other",
        "CREATE TABLE prod.gold.taken (id INT)",
    ):
        move.sql(statement)
    source.grants["prod.gold.people"][ANN] = "SELECT"
    source.objects["tables"]["prod.gold.people"]["row_filter"] = {"function_name": "f"}
    source.table("taken", grants={ANN: "SELECT"})
    source.user("dee@example.com")
    source.scim["Groups"][0]["members"].append({"value": "id-dee@example.com"})
    source.table("new", grants={BOB: "SELECT", "dee@example.com": "SELECT"})
    report = move.run()
    assert report["imported"].keys() == {"TABLE prod.gold.new", "USER `dee@example.com`"}
    assert_reasons(
        report["left_behind"],
        {
            "the row filter and masks of TABLE prod.gold.people": "has none here",
            "TABLE prod.gold.dropped": "dropped or renamed",
            "TABLE prod.gold.renamed": "dropped or renamed",
            "TABLE prod.gold.taken": "has its name",
            f"GRANT SELECT ON TABLE prod.gold.new TO `{BOB}`": "dropped or renamed",
        },
    )
    assert all("gold`.`new" in s or "dee@" in s for s in report["statements"]), report
    groups = move.sql("SHOW GROUPS WITH USER `dee@example.com`")
    assert {row["name"] for row in groups} == {"account users", "hr"}
    assert move.run()["statements"] == []


def function(source, name, body, parameters, returns="BOOLEAN", **fields):
    inputs = [
        {"name": one, "type_text": "string", "position": i} for i, one in enumerate(parameters)
    ]
    usual = {"routine_body": "SQL", "routine_definition": body, "full_data_type": returns}
    usual["input_params"] = {"parameters": inputs}
    source.add("functions", "rules", "rules", name, **usual | fields)
    return {"function_name": f"rules.rules.{name}"}


def test_a_policy_is_carried_over_or_else_closes_its_table(move, source):
    source.group("partial", ANN, "someone unlisted")
    source.group("local", ANN)
    move.sql("CREATE GROUP local")
    in_eu = function(source, "in_eu", "r = 'eu' OR is_account_group_member('hr')", "r")
    stars = function(source, "stars", "IF(is_member('hr'), s, r || '*')", "sr", "STRING")
    mask = {"name": "ssn", "mask": stars | {"using_column_names": ["region"]}}
    row_filter = in_eu | {"input_column_names": ["region"]}
    source.table("both", row_filter=row_filter, columns=[mask])
    source.table("masked", columns=[mask])
    bodies = {
        "looks_up": ("EXISTS (SELECT 1 FROM prod.gold.people)", "has a query"),
        "calls": ("rules.rules.in_eu(r)", "another function"),
        "partial": ("NOT is_member('partial')", "cannot be copied whole"),
        "local": ("NOT is_member('local')", "cannot be copied whole"),
        "computed": ("NOT is_member(r)", "computes"),
        "unknown": ("no_such_function(r)", "no_such_function"),
    }
    reasons = {"python": "not written in SQL", "withheld": "404", "tagged": "by_tag"}
    for name, (body, reason) in bodies.items():
        source.table(
            name, row_filter=row_filter | function(source, name, body, "r"), columns=[mask]
        )
        reasons[name] = reason
    python = function(source, "python", "return s", "s", "STRING", routine_body="EXTERNAL")
    source.table("python", columns=[{"name": "ssn", "mask": python}])
    source.table("withheld", row_filter={"function_name": "rules.rules.absent"})
    source.table("tagged")
    source.policies["prod.gold.tagged"] = [{"name": "by_tag"}]

    closed = move.run()["closed"]
    assert_reasons(closed, {f"TABLE prod.gold.{name}": why for name, why in reasons.items()})
    assert move.rows("prod.gold.both", ANN) == EVERYTHING
    assert move.rows("prod.gold.both", BOB) == [("eu", "eu*")]
    assert move.rows("prod.gold.masked", BOB) == [("eu", "eu*"), ("us", "us*")]
    for name in reasons:
        with pytest.raises(SqlError, match="policy_not_imported"):
            move.rows(f"prod.gold.{name}", BOB)
    move.sql("ALTER TABLE prod.gold.tagged DROP ROW FILTER")
    assert move.run()["closed"].keys() == closed.keys() - {"TABLE prod.gold.tagged"}
    assert move.rows("prod.gold.tagged", BOB) == EVERYTHING


def test_all_that_is_left_behind_is_listed(move, source, tmp_path):
    source.add("catalogs", "shared", catalog_type="DELTASHARING_CATALOG")
    source.add("catalogs", "bound", isolation_mode="ISOLATED")
    source.add("external-locations", "archive", url=f"file://{tmp_path}/old", read_only=True)
    source.table("view", table_type="VIEW")
    source.table("coordinated", properties={"delta.feature.catalogManaged": "supported"})
    source.table("glimpsed", browse_only=True)
    source.table("elsewhere", storage_location=f"file://{tmp_path}/elsewhere")
    source.table("empty", storage_location=f"file://{tmp_path}/lake/empty")
    source.add("volumes", "prod", "gold", "v")
    source.add("functions", "prod", "gold", "f")
    source.add("models", "prod", "gold", "m")
    source.grants["lake"] = {BOB: "READ_FILES"}
    assert_reasons(
        move.run()["left_behind"],
        {
            "CATALOG shared": "DELTASHARING_CATALOG",
            "CATALOG bound": "--catalog",
            "EXTERNAL LOCATION archive": "read-only",
            "TABLE prod.gold.view": "VIEW",
            "TABLE prod.gold.coordinated": "decides its commits",
            "TABLE prod.gold.glimpsed": "withholds",
            "TABLE prod.gold.elsewhere": "CREATE EXTERNAL LOCATION",
            "TABLE prod.gold.empty": "no Delta table",
            "VOLUME prod.gold.v": "only tables",
            "FUNCTION prod.gold.f": "only tables",
            "MODEL prod.gold.m": "only tables",
            "the owner and grants of EXTERNAL LOCATION lake": "not imported",
        },
    )
    assert move.grants("EXTERNAL LOCATION lake") == set()
    assert move.run("--catalog", "BOUND")["imported"].keys() == {"CATALOG bound"}


def test_what_was_made_here_gains_no_readers_and_gives_none(move, source):
    source.add("catalogs", "main", comment="theirs", grants={ANN: "USE_CATALOG"})
    source.add("catalogs", "ours", grants={ANN: "SELECT"})
    source.grants["prod.gold.people"] = {"local": "SELECT", "admins": "SELECT"}
    source.group("local", BOB)
    source.group("admins", BOB)
    for statement in "CREATE GROUP local", "CREATE USER eve", "CREATE CATALOG ours":
        move.sql(statement)
    for schema in "plain", "open", "eves":
        move.sql(f"CREATE SCHEMA ours.{schema}")
        move.sql(f"CREATE TABLE ours.{schema}.own (id INT)")
        source.add("schemas", "ours", schema)
        source.table("ours", schema, "t")
    move.sql("GRANT SELECT ON SCHEMA ours.open TO eve")
    move.sql("ALTER SCHEMA ours.eves OWNER TO eve")
    report = move.run()
    assert_reasons(
        report["left_behind"],
        {
            "GRANT SELECT ON TABLE prod.gold.people TO local": "members may differ",
            "GRANT SELECT ON TABLE prod.gold.people TO admins": "members may differ",
            "the owner and comment of CATALOG ours": "made here",
            f"GRANT SELECT ON CATALOG ours TO `{ANN}`": "made here",
            "the owner and comment of SCHEMA ours.plain": "made here",
            "SCHEMA ours.open": "GRANT SELECT ON SCHEMA ours.open TO eve",
            "SCHEMA ours.eves": "eve would manage",
        },
    )
    assert {name for name in report["imported"] if "ours" in name} == {"TABLE ours.plain.t"}
    assert (move.grants("CATALOG ours"), move.grants("CATALOG main")) == (
        set(),
        {(ANN, "USE CATALOG")},
    )


def test_a_foreign_catalog_or_a_schema_without_tables_is_not_taken_for_empty(
    move, source, tmp_path
):
    grants = {ANN: "ALL_PRIVILEGES"}
    source.add("catalogs", "far", grants=grants)
    source.add("catalogs", "main")
    for schema in "files", "code", "nest":
        move.sql(f"CREATE SCHEMA {schema}")
        source.add("schemas", "main", schema, grants=grants)
    with Remote() as remote:
        for statement in (
            "CREATE VOLUME files.v",
            "CREATE FUNCTION code.f() RETURN 1",
            "CREATE SCHEMA main.nest.inside",
            f"CREATE EXTERNAL LOCATION theirs URL '{tmp_path}/theirs'",
            f"CREATE CONNECTION c TYPE ICEBERG_REST OPTIONS (uri '{remote.url}')",
            f"""CREATE FOREIGN CATALOG far USING CONNECTION c OPTIONS (
                  authorized_paths '{tmp_path}/theirs', storage_root '{tmp_path}/theirs/root')""",
        ):
            move.sql(statement)
        assert "a foreign catalog has its name" in move.run()["left_behind"]["CATALOG far"]
        assert not remote.seen
    for securable in "CATALOG far", "SCHEMA main.files", "SCHEMA main.code", "SCHEMA main.nest":
        assert move.grants(securable) == set()


def test_a_group_too_large_for_one_statement_comes_whole(move, source):
    names = [f"{n}{'x' * 230}@example.com" for n in range(1000, 1140)]
    for name in names:
        source.user(name)
    source.group("everyone", *names)
    source.grants["prod.gold"] = {"everyone": "SELECT"}
    assert sum("`everyone`" in s and "xxx" in s for s in move.run()["statements"]) == 2
    for name in names[0], names[-1]:
        assert "everyone" in {row["name"] for row in move.sql(f"SHOW GROUPS WITH USER `{name}`")}


def test_a_run_that_stops_leaves_nothing_open_and_the_next_ends_it(move, source):
    source.table("closed", row_filter={"function_name": "absent"}, grants={ANN: "MODIFY"})
    source.table("last")
    source.meddle = lambda path: 500 if path.endswith("tables/prod.gold.last") else None
    assert "run again" in move.tarn.refusal("import", "--from", source.url)
    assert move.rows("prod.gold.closed", BOB) == []
    # As if it had been killed before the table's grants, and before its journal was written.
    move.sql(f"REVOKE MODIFY ON TABLE prod.gold.closed FROM `{ANN}`")
    move.sql("COMMENT ON TABLE prod.gold.closed IS 'tarn import has not finished with this'")
    move.sql(
        "DELETE FROM tarn_import.state.journal WHERE object LIKE '%people' OR object LIKE '%closed'"
    )
    hiccups = iter([429, 503])
    source.meddle = lambda path: next(hiccups, None)
    report = move.run()
    assert (report["left_behind"], list(report["closed"])) == ({}, ["TABLE prod.gold.closed"])
    assert "TABLE prod.gold.people" in report["unchanged"]
    assert move.grants("TABLE prod.gold.closed") == {(ANN, "MODIFY")}
    assert move.rows("prod.gold.last", BOB) == EVERYTHING


def test_any_text_stays_text(move, source):
    draw = random.Random(1)
    pieces = ["'", '"', "`", "\\", "\\'", ";", "--", "/*", ":x", "%", "+", " ", "é", "?", "${a}"]
    texts = ["".join([f"x{i}", *draw.choices(pieces, k=6)]) for i in range(8)] + ["select"]
    for text in texts:
        source.user(text)
        source.table(text, owner=text, comment=f"{text}\n\x1b[0m", grants={text: "SELECT"})
    assert "\x1b" not in move.tarn.run("import", "--from", source.url, "--dry-run").stdout
    assert move.run()["left_behind"] == {}
    found = move.sql("SELECT table_name, table_owner, comment FROM prod.information_schema.tables")
    assert {tuple(row.values()) for row in found} >= {(t, t, f"{t}\n\x1b[0m") for t in texts}


def test_a_wrong_address_or_token_changes_nothing(move, source, server):
    def refusal(url=source.url, *flags, **variables):
        return Tarn(move.tarn.env | variables).refusal("import", "--from", url, *flags)

    move.sql("CREATE USER eve")
    assert "TARN_SOURCE_TOKEN" in refusal(TARN_SOURCE_TOKEN="wrong")
    assert "not an admin" in refusal(TARN_TOKEN=move.token("eve"))
    assert "no catalog nope" in refusal(source.url, "--catalog", "nope")
    assert "hunter2" not in refusal(source.url.replace("//", "//ann:hunter2@"))
    source.meddle = lambda path: 404
    assert "no Unity Catalog at" in refusal()
    source.meddle = lambda path: None
    source.answer = lambda path, query: {"next_page_token": "same"}
    assert "repeats a page" in refusal()
    assert server.sql("SHOW CATALOGS") == [{"catalog": "main"}]
