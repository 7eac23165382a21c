"""The console in Chromium, over a catalog whose names and comments are full of markup."""

import re
import shlex
import sqlite3
from urllib.parse import quote

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from playwright.sync_api import expect
from remote import Remote, failure

from tools import ROOT
from tools.browser import open_console, settle, sign_in, start_browser
from tools.program import SqlError
from tools.readers import connect_duckdb

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
ODD = '<b>it\'s "odd" & `#%?'
ODD_SQL = "`" + ODD.replace("`", "``") + "`"
TABS = ["schema", "history", "publishing", "storage", "access", "lineage", "connect"]
SETUP = f"""
    CREATE SCHEMA shop COMMENT '{MARKUP}'
    CREATE TABLE shop.raw AS SELECT id, id % 3 AS region FROM range(30)
    CREATE TABLE shop.{ODD_SQL} (id BIGINT COMMENT '{MARKUP}') COMMENT '{MARKUP} needle'
    INSERT INTO shop.{ODD_SQL} SELECT id FROM shop.raw WHERE id < 3
    ALTER TABLE shop.{ODD_SQL} START PUBLISHING
    INSERT INTO shop.{ODD_SQL} VALUES (3)
    ALTER TABLE shop.{ODD_SQL} SET TBLPROPERTIES ('{MARKUP}' = '{MARKUP}')
    CREATE TABLE shop.gold USING iceberg AS SELECT id FROM shop.{ODD_SQL}
    CREATE FUNCTION shop.hide(x BIGINT) RETURN -1
    ALTER TABLE shop.gold ALTER COLUMN id SET MASK shop.hide
    CREATE USER `{MARKUP}`
    GRANT SELECT ON TABLE shop.{ODD_SQL} TO `{MARKUP}`
"""


@pytest.fixture(scope="module")
def browser():
    with start_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("server")) as server:
        for statement in SETUP.strip().splitlines():
            server.sql(statement)
        yield server


@pytest.fixture
def console(browser, server):
    """console(token) is a page. It may raise nothing, and ask nothing of another host."""
    pages, faults = [], []

    def open_as(token=server.token, client_id="", of=server):
        pages.append(page := open_console(browser, of))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda r: r.url.startswith(of.url) or faults.append(r.url))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        sign_in(page, token, client_id)
        return page

    yield open_as
    for page in pages:
        page.close()
    assert faults == []


def visit(page, *parts):
    settle(page)
    address = "#/" + "/".join(quote(part, safe="") for part in parts)
    page.evaluate(
        """address => new Promise(done => {
            addEventListener("hashchange", done, {once: true});
            location.hash === address ? done() : location.hash = address;
        })""",
        address,
    )
    settle(page)
    return page.locator("main")


def cells(place, title):
    card = place.locator("section", has=place.page.get_by_role("heading", name=title))
    return [row.locator("td").all_inner_texts() for row in card.locator("tbody tr").all()]


def facts(place, title):
    card = place.locator("section", has=place.page.get_by_role("heading", name=title, exact=True))
    names, values = (card.locator(tag).all_inner_texts() for tag in ("dt", "dd:not(.track)"))
    return dict(zip(names, values, strict=True))


def tabs(place):
    return place.locator(".tabs a").all_text_contents()


def run(page, script):
    page.get_by_label("SQL").fill(script)
    page.get_by_role("button", name="Run").click()
    settle(page)


def test_markup_stays_text_on_every_page(console):
    page = console()
    tables = [("table", tab, "main", "shop", ODD) for tab in TABS]
    for parts in [("browse", "main", "shop"), *tables, ("audit",), ()]:
        main = visit(page, *parts)
        assert ODD.replace("`", "") in main.inner_text().replace("`", ""), parts
        assert main.locator("img, b b, h1 b, a b, .failure").all_inner_texts() == [], parts
    main = visit(page, "table", "schema", "main", "shop", ODD)
    assert cells(main, "Columns") == [["id", "bigint", MARKUP]]
    assert [MARKUP, MARKUP] in cells(main, "Properties")


def test_the_tree_and_the_search_lead_to_a_table(console):
    page = console()
    tree = page.locator(".tree")
    for name in ("main", "shop", "raw"):
        tree.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("h1")).to_have_text("main / shop / raw")
    page.get_by_label("Search the catalog").fill("NEEDLE")
    expect(tree.get_by_role("link")).to_have_count(1)
    tree.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(f"main / shop / {ODD}")
    page.get_by_label("Search the catalog").fill("%' OR true --")
    expect(tree).to_have_text("Nothing matches.")


def test_a_table_shows_what_its_readers_find(console, server):
    page = console()
    table = server.catalog().load_table(("shop", ODD))
    main = visit(page, "table", "publishing", "main", "shop", ODD)
    assert main.locator(".tiles dd").all_inner_texts() == ["3", "3", "0 ms", "current"]
    snapshots = [[s.summary["delta-version"], str(s.snapshot_id)] for s in table.snapshots()]
    assert [row[0:3:2] for row in cells(main, "Versions")] == snapshots[::-1]
    assert main.locator(".chart circle").count() == len(snapshots) > 1

    main = visit(page, "table", "storage", "main", "shop", ODD)
    size = sum(task.file.file_size_in_bytes for task in table.scan().plan_files())
    assert main.locator(".tiles dd").all_inner_texts()[::2] == ["2", "2"]
    assert f"Data\n{size} B\nDelta log" in main.inner_text()

    server.sql("SELECT * FROM shop.gold")
    copies = [f for f in server.home.glob("storage/_sanitised/**/*") if f.is_file()]
    (detail,) = server.sql("DESCRIBE DETAIL shop.gold")
    assert int(detail["sanitisedCopiesSizeInBytes"]) == sum(f.stat().st_size for f in copies) > 0
    sizes = visit(page, "table", "storage", "main", "shop", "gold").inner_text()
    assert re.search(r"Data\n.*\nIceberg metadata\n.*\nSanitised copies\n[1-9].*$", sizes)

    main = visit(page, "table", "lineage", "main", "shop", ODD)
    assert main.locator(".lineage a text:not(.small)").all_text_contents() == ["raw", ODD, "gold"]
    assert main.locator(".lineage path").count() == 2
    assert (
        "Mask on id\nmain.shop.hide"
        in visit(page, "table", "access", "main", "shop", "gold").inner_text()
    )


def test_a_refreshed_table_shows_its_refreshes_and_their_failure(console, server):
    server.sql("CREATE SCHEMA flows")
    server.sql("CREATE TABLE flows.source AS SELECT '1' AS n")
    query = f"SELECT CAST(n AS INT) AS n, '{MARKUP}' AS m FROM"
    server.sql(f"CREATE STREAMING TABLE flows.stream AS {query} STREAM flows.source")
    server.sql(f"CREATE MATERIALIZED VIEW flows.stored AS {query} flows.source")
    server.sql(f"CREATE VIEW flows.plain AS {query} flows.source")
    page = console()
    for name in ("stream", "stored"):
        main = visit(page, "table", "refresh", "main", "flows", name)
        assert tabs(main) == ["schema", "refresh", *TABS[1:]]
        statement, definition = main.locator("pre").all_inner_texts()
        assert definition.startswith(query)
        assert [row[1] for row in cells(main, "Recent refreshes")] == ["succeeded"]
        server.sql(statement)
    main = visit(page, "table", "refresh", "main", "flows", "plain")
    assert tabs(main) == ["schema", "access", "lineage"]
    assert main.locator("pre").inner_text().startswith(query)

    server.sql("INSERT INTO flows.source VALUES ('one')")
    with pytest.raises(SqlError):
        server.sql(statement)
    assert [row[1:4] for row in cells(visit(page), "last failed")] == [
        ["refresh", "main.flows.stored", "failed"]
    ]
    server.sql("DELETE FROM flows.source")
    server.sql(statement)
    visit(page, "jobs")
    assert cells(visit(page), "last failed") == []


def test_a_copy_and_a_delta_log_are_shown_and_sized(console, server, tmp_path):
    server.sql("CREATE SCHEMA twice")
    server.sql(f"CREATE EXTERNAL LOCATION copies URL '{tmp_path.as_uri()}'")
    for name in ("delta", "iceberg"):
        server.sql(
            f"""CREATE TABLE twice.{name} USING {name} TBLPROPERTIES (
            'delta.universalFormat.enabledFormats' = 'compatibility',
            'delta.universalFormat.compatibility.location' = '{tmp_path.as_uri()}/{name}')
            AS SELECT 1 AS id"""
        )
    page = console()
    main = visit(page, "table", "publishing", "main", "twice", "delta")
    copy = facts(main, "Compatibility copy")
    (file,) = tmp_path.glob("delta/files/**/*.parquet")
    assert (copy["State"], copy["Size"]) == ("current", f"1 file, {file.stat().st_size} B")
    assert (
        "PUBLISHING" not in visit(page, "table", "connect", "main", "twice", "delta").inner_text()
    )

    main = visit(page, "table", "publishing", "main", "twice", "iceberg")
    server.sql(main.locator("pre").inner_text())
    page.reload()
    settle(page)
    assert facts(main, "Compatibility copy")["State"] == "current"
    location = facts(main, "Published as Delta")["Location"]
    assert DeltaTable(location).to_pyarrow_table()["id"].to_pylist() == [1]
    sizes = facts(visit(page, "table", "storage", "main", "twice", "iceberg"), "Bytes")
    assert list(sizes) == ["Data", "Delta log", "Iceberg metadata", "Compatibility copy"]
    assert "0 B" not in sizes.values()


def test_a_volume_is_found_and_its_folders_open(console, server):
    name = "<b>it's & #%"
    server.sql(f"CREATE VOLUME shop.`{name}` COMMENT 'haystack'")
    path = quote(f"/api/2.0/fs/files/Volumes/main/shop/{name}/{MARKUP}/a.csv")
    assert server.request(path, "PUT", body=b"id\n7\n").status == 204
    page = console()
    main = visit(page, "browse", "main", "shop")
    assert cells(main, "Volumes") == [[name, "managed", "admin", "haystack"]]
    page.get_by_label("Search the catalog").fill("haystack")
    expect(page.locator(".tree a")).to_have_count(1)
    page.locator(".tree a").click()
    main.get_by_role("link", name=f"{MARKUP}/").click()
    expect(main.locator("tbody")).to_contain_text("a.csv5 B")
    main.get_by_role("button", name="Query").click()
    main.get_by_role("button", name="Run").click()
    settle(page)
    assert cells(main, "1 row")[0][0] == "7"


def test_a_foreign_table_is_read_only_and_its_remote_may_be_down(console, serve, server, tmp_path):
    lake = tmp_path.as_uri()
    theirs = serve("--storage", f"{lake}/theirs")
    theirs.sql("CREATE SCHEMA s")
    theirs.sql("CREATE TABLE s.t USING iceberg AS SELECT 1 AS id")
    theirs.sql("INSERT INTO s.t VALUES (2)")
    with Remote() as remote:
        remote.tables["s", "t"] = theirs.request(theirs.table_path("s", "t")).json()
        server.sql(f"CREATE EXTERNAL LOCATION theirs URL '{lake}'")
        server.sql(f"CREATE CONNECTION c TYPE ICEBERG_REST OPTIONS (uri '{remote.url}')")
        server.sql(
            f"""CREATE FOREIGN CATALOG far USING CONNECTION c
            OPTIONS (authorized_paths '{lake}/theirs', storage_root '{lake}/ours')"""
        )
        page = console()
        assert cells(visit(page, "browse", "far", "s"), "Tables")[0][:2] == ["t", "foreign iceberg"]
        main = visit(page, "table", "storage", "far", "s", "t")
        assert tabs(main) == [tab for tab in TABS if tab != "publishing"]
        assert main.locator(".tiles dd").all_inner_texts()[2] == "2"
        assert "OPTIMIZE" not in main.inner_text()
        assert page.locator(".failure").all_inner_texts() == []

        remote.intercept = lambda request: failure(500, MARKUP)
        assert facts(visit(page, "browse", "far"), "Details")["Connection Name"] == "c"
        assert visit(page).locator(".failure").all_inner_texts() == []
        for parts in [("browse", "far", "s"), ("table", "schema", "far", "s", "t")]:
            assert "the remote of far" in visit(page, *parts).get_by_role("alert").inner_text()
        remote.intercept = lambda request: None
        main.get_by_role("button", name="Try again").click()
        settle(page)
        assert cells(main, "Columns") == [["id", "int", ""]]
        server.sql("DROP CATALOG far")


def test_the_missing_grants_are_named_and_are_enough(console):
    page = console()

    def explain():
        main = visit(page, "table", "access", "main", "shop", ODD)
        page.get_by_label("Principal").fill(MARKUP)
        page.get_by_role("button", name="Explain").click()
        settle(page)
        return main.locator(".verdict .badge").all_inner_texts()

    assert explain() == ["denied", "denied"]
    cure = page.locator(".verdict pre").last.inner_text()
    assert [line.split(" ON ")[0] for line in cure.splitlines()] == [
        "GRANT USE CATALOG",
        "GRANT USE SCHEMA",
        "GRANT EXTERNAL USE SCHEMA",
    ]
    visit(page, "sql")
    run(page, cure)
    assert explain() == ["allowed", "allowed"]


def test_the_editor_runs_a_script_and_can_cancel_it(console):
    page = console()
    main = visit(page, "sql")
    run(
        page,
        f"USE shop; -- ;\nSELECT '{MARKUP};' AS `a;`, NULL AS b /* /* ; */ ; */ FROM raw;\n"
        " SELEC 1; SELECT 2",
    )
    assert cells(main, "30 rows") == [[f"{MARKUP};", "NULL"]] * 30
    assert "line 3, column 2" in main.get_by_role("alert").inner_text()
    run(page, "SELECT * FROM raw, range(100)")
    expect(main.locator("h2")).to_contain_text("The first 1,000 rows")

    page.get_by_label("SQL").fill("SELECT sum(id % 7) FROM range(1000000000000000)")
    page.get_by_label("SQL").press("Control+Enter")
    page.get_by_role("button", name="Cancel").click()
    expect(main.get_by_role("alert")).to_contain_text("cancelled")


def test_the_tree_stays_open_and_follows_the_editor(console):
    page = console()
    visit(page, "browse", "main", "shop")
    main = visit(page, "sql")
    run(page, "-- new\nCREATE MATERIALIZED VIEW shop.fresh AS SELECT 1L AS id")
    expect(page.locator(".tree").get_by_role("link", name="fresh")).to_be_visible()
    run(page, "SELECT id, 1.5 FROM shop.fresh; DROP MATERIALIZED VIEW shop.fresh")
    assert main.locator("th small").all_inner_texts() == ["bigint", "decimal(2,1)"]
    expect(page.locator(".tree").get_by_role("link", name="raw")).to_be_visible()
    expect(page.locator(".tree").get_by_role("link", name="fresh")).to_have_count(0)


def test_the_open_link_reloads_its_page_and_a_silent_server_is_named(console, server):
    page = console()
    main = visit(page, "jobs")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_role("link", name="Jobs").click()
    host = server.url.removeprefix("http://")
    expect(main.get_by_role("alert")).to_contain_text(f"no answer from {host}")


def test_a_lineage_graph_says_when_it_leaves_tables_out(console, server):
    server.sql("CREATE SCHEMA chain")
    server.sql("CREATE TABLE chain.t0 AS SELECT 1 AS id")
    for n in range(4):
        server.sql(f"CREATE TABLE chain.t{n + 1} AS SELECT * FROM chain.t{n}")
    page = console()
    graphs = (visit(page, "table", "lineage", "main", "chain", f"t{n}") for n in range(5))
    is_cut = ["There is more" in graph.inner_text() for graph in graphs]
    assert is_cut == [True, False, False, False, True]


def test_a_principal_sees_only_what_the_server_tells_it(console, server):
    expect(console("tarn_wrong").get_by_role("alert")).to_contain_text("token")
    (client,) = server.sql("CREATE SERVICE PRINCIPAL outsider")
    page = console(client["client_secret"], client["client_id"])
    expect(page.locator("aside footer")).to_contain_text("outsider")
    assert "is not an admin" in visit(page, "audit").inner_text()
    assert "does not exist" in visit(page, "table", "schema", "main", "shop", "raw").inner_text()
    assert visit(page).locator(".tiles dd").all_inner_texts() == ["0"] * 4
    server.sql("DROP SERVICE PRINCIPAL outsider")
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()

    page = console()
    main = visit(page, "audit")
    page.get_by_label("Filter").fill("OUTSIDER")
    page.get_by_label("Outcome").select_option("denied")
    settle(page)
    assert {(row[1], row[3]) for row in cells(main, "The newest")} >= {("outsider", "denied")}
    assert {row[3] for row in cells(main, "The newest")} == {"denied"}


def test_jobs_and_unread_tables(console, tarn, tmp_path):
    for name in ("never", "long_ago", "lately"):
        write_deltalake(tmp_path / "lake" / name, pa.table({"id": [1]}))
    flags = ["--mount", f"main.lake={tmp_path / 'lake'}", "--maintenance-interval", "100ms"]
    with tarn.serve(tmp_path, *flags) as server:
        for name in ("long_ago", "lately"):
            server.catalog().load_table(("lake", name))
    with sqlite3.connect(server.home / "metastore.db") as db:
        for name, days in (("long_ago", 91), ("lately", 89)):
            ms = days * 86_400_000
            db.execute(
                f"UPDATE tallies SET last_ms = last_ms - {ms} WHERE table_key LIKE '%{name}'"
            )
    db.close()
    with tarn.serve(tmp_path, *flags) as server:
        for statement in ["CREATE SCHEMA s", "CREATE TABLE s.t (a INT)"] + [
            "INSERT INTO s.t VALUES (1)"
        ] * 8:
            server.sql(statement)
        server.sql("SHOW TABLES IN lake")
        page = console(server.token, of=server)
        unread = cells(visit(page, "unread"), "Not read")
        assert [(row[0], row[2] == "no read on record") for row in unread] == [
            ("main.lake.never", True),
            ("main.lake.long_ago", False),
        ]
        done = "SELECT 1 FROM system.storage.predictive_optimization_operations_history"
        server.wait_until(
            lambda: server.sql(done + " WHERE operation_type = 'COMPACTION'"), "a job"
        )
        jobs = cells(visit(page, "jobs"), "The newest")
        assert ["compaction", "main.s.t", "succeeded"] in [row[1:4] for row in jobs]


@pytest.fixture(scope="module")
def settings(browser, server):
    """Each engine's texts, once the tab's first step has been run and its secret put in."""
    page = open_console(browser, server)
    sign_in(page, server.token)
    main = visit(page, "table", "connect", "main", "shop", ODD)
    first, *grants = main.locator("pre").first.inner_text().splitlines()
    (client,) = server.sql(first.partition(";")[0])
    for grant in grants:
        server.sql(grant)
    texts = {}
    for button in main.locator(".choices button").all():
        button.click()
        texts[button.inner_text()] = [
            text.replace("'CLIENT_ID", "'" + client["client_id"])
            .replace("CLIENT_ID:", client["client_id"] + ":")
            .replace("CLIENT_SECRET'", client["client_secret"] + "'")
            .replace(":CLIENT_SECRET", ":" + client["client_secret"])
            for text in main.locator(".settings pre").all_inner_texts()
        ]
    page.close()
    assert server.token not in str(texts)
    return texts


def test_the_manual_gives_the_same_settings(console, server):
    main = visit(console(), "table", "connect", "main", "shop", "gold")
    page = (ROOT / "docs/engines.md").read_text().replace("https://HOST", server.url)
    engines = main.locator(".choices button").all()
    assert len(engines) == 6
    for engine in engines:
        engine.click()
        for text in main.locator("pre").all_inner_texts():
            assert text in page


def test_the_settings_follow_the_cloud_and_a_nested_schema(console, server, minio):
    url = "s3://lake/console"
    server.sql(f"CREATE STORAGE CREDENTIAL minio TYPE S3 OPTIONS (endpoint '{minio.url}')")
    server.sql(f"CREATE EXTERNAL LOCATION bucket URL '{url}' WITH (STORAGE CREDENTIAL minio)")
    server.sql("CREATE SCHEMA main.shop.inner")
    server.sql(f"CREATE TABLE main.shop.inner.t (id INT) LOCATION '{url}/t'")
    main = visit(console(), "table", "connect", "main", "shop", "inner", "t")
    for engine, wanted in {
        "Trino": ["fs.s3.enabled=true", 'tarn."shop.inner"."t"'],
        "Spark": [",org.apache.iceberg:iceberg-aws-bundle:"],
        "Flink": ["'base-namespace' = 'shop'", "tarn.`inner`.`t`"],
    }.items():
        main.get_by_role("button", name=engine).click()
        assert [text for text in wanted if text not in main.inner_text()] == []


def test_the_settings_work_in_pyiceberg_and_duckdb(settings):
    printed = []
    exec(settings["PyIceberg"][0], {"print": printed.append})
    assert sorted(printed[0]["id"].to_pylist()) == [0, 1, 2, 3]
    db = connect_duckdb("avro", "httpfs", "iceberg")
    assert sorted(db.execute(settings["DuckDB"][0]).fetchall()) == [(0,), (1,), (2,), (3,)]


def test_the_settings_work_in_spark(settings, spark):
    command, query = settings["Spark"]
    session = spark.newSession()
    for value in shlex.split(command.replace("\\\n", ""))[4::2]:
        session.conf.set(*value.split("=", 1))
    assert sorted(row.id for row in session.sql(query).collect()) == [0, 1, 2, 3]


def test_the_settings_work_in_trino(settings, trino):
    file, query = settings["Trino"]
    pairs = dict(line.split("=", 1) for line in file.splitlines()[2:])
    trino.add_catalog("pasted", pairs)
    assert sorted(trino.query(query.replace("tarn.", "pasted.").rstrip(";"))) == [
        [0],
        [1],
        [2],
        [3],
    ]
