"""The manual's examples, run in the order of their page, and its links.

A block whose fence has a second word is not run: it is a grammar, or is for another engine.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from tools import ROOT
from tools.program import PROGRAM

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```", re.S | re.M)


def schema_of(name):
    return f"CREATE SCHEMA IF NOT EXISTS {name.rpartition('.')[0]};"


def table(name, rows="SELECT 1 AS id", options=""):
    return f"{schema_of(name)} CREATE TABLE {name} {options} AS {rows};"


def volume(name):
    return f"{schema_of(name)} CREATE VOLUME {name};"


@dataclass
class Story:
    """What a page takes for granted, and a statement whose answer shows that its examples ran."""

    given: str
    then: str
    shows: str
    files: tuple[tuple[str, str], ...] = ()  # put in volumes
    names: str = ""  # Python that the page leaves out


PROD = "CREATE CATALOG prod;"
LAKE = "CREATE EXTERNAL LOCATION lake URL 's3://lake';"
CSV = "id,price\n1,9.5\n"
EVENTS = '{"id": 1, "kind": "click", "page": "/"}\n{"id": 2, "kind": "view", "page": "/"}\n'
CATALOG = """
from deltalake import DeltaTable
from pyiceberg.catalog import load_catalog
uri = "http://127.0.0.1:8181/api/2.1/unity-catalog/iceberg-rest"
catalog = load_catalog("tarn", uri=uri, token=token)
"""
STORIES = {
    "README": Story(
        table("sales.orders", "SELECT 'eu' AS region")
        + table("demo.orders", options="USING iceberg"),
        "SHOW GRANTS ON SCHEMA sales",
        "trino,EXTERNAL USE SCHEMA",
    ),
    "access": Story(
        PROD + table("prod.gold.orders"), "SHOW GRANTS ON TABLE prod.gold.orders", "trino,SELECT"
    ),
    "authentication": Story(PROD, "SHOW USERS", "ann@example.com"),
    "catalog": Story("", "SELECT sum(id) FROM shop.orders", "\n3"),
    "compatibility-mode": Story(
        table("sales.orders"), "DESCRIBE EXTENDED sales.orders", "/exports/orders"
    ),
    "credentials": Story(
        "CREATE USER spark;", "SHOW GRANTS ON EXTERNAL LOCATION lake", "CREATE EXTERNAL TABLE"
    ),
    "delta-clients": Story(
        "CREATE USER etl;" + table("gold.orders"), "SHOW GRANTS ON TABLE gold.orders", "etl,MODIFY"
    ),
    "engines": Story(table("shop.gold"), "SHOW GRANTS ON TABLE shop.gold", "engine,SELECT"),
    "federation": Story(
        "CREATE GROUP analysts; CREATE STORAGE CREDENTIAL lake TYPE S3;",
        "SELECT * FROM theirs.registrations.active_registrations_daily",
        "id\n1",
    ),
    "files": Story(
        volume("sales.raw") + LAKE,
        "SELECT price FROM read_files('/Volumes/main/sales/raw/orders')",
        "9.5",
        (("sales/raw/orders/a.csv", CSV),),
    ),
    "iceberg-as-delta": Story(
        table("sales.orders", options="USING iceberg"),
        "SHOW TBLPROPERTIES sales.orders",
        "enabledFormats,delta",
        names=CATALOG,
    ),
    "import": Story(
        PROD
        + table("prod.gold.people", "SELECT '078051120' AS ssn")
        + """CREATE SCHEMA governance;
        CREATE FUNCTION governance.last_digits(ssn STRING) RETURN right(ssn, 4);
        CREATE FUNCTION governance.nobody() RETURN false;
        ALTER TABLE prod.gold.people SET ROW FILTER governance.nobody ON ()""",
        "SELECT ssn FROM prod.gold.people",
        "ssn\n1120",
    ),
    "maintenance": Story("CREATE SCHEMA default", "DESCRIBE DETAIL events", '[""user_id""]'),
    "materialized-views": Story(
        "CREATE SCHEMA gold;" + table("silver.orders", "SELECT 1 AS day, 2 AS amount"),
        "SHOW TABLES DROPPED IN gold",
        "daily",
    ),
    "planning": Story(
        table("sales.orders", options="USING iceberg"),
        "SHOW TBLPROPERTIES sales.orders",
        "tarn.scanPlanning,server",
    ),
    "policies": Story(
        table("governance.regions", "SELECT 'admin' AS reader, 'eu' AS region")
        + table(
            "gold.people", "SELECT * FROM VALUES ('eu', '078051120'), ('us', '1') t(region, ssn)"
        ),
        "SELECT count(*), min(ssn) FROM gold.people",
        "1,***1120",
    ),
    "python": Story(
        volume("sales.raw"),
        "SELECT * FROM sales.clicks",
        "id,page\n1,/",
        (("sales/raw/events/a.json", EVENTS),),
        "import os; os.environ['TARN_SCHEMA'] = 'sales'",
    ),
    "queries": Story(
        PROD
        + table("prod.crm.customers", "SELECT 1 AS customer_id, 'Ann' AS name")
        + table("prod.gold.orders", "SELECT 1 AS customer_id, 2 AS total, current_date() AS day")
        + "INSERT INTO prod.gold.orders VALUES (1, 2, current_date());" * 12,
        "SELECT sum(total) FROM prod.gold.orders VERSION AS OF 12",
        "26",
    ),
    "sql": Story("", "SELECT * FROM prod.gold.orders", "id\n1"),
    "storage": Story("", "DESCRIBE STORAGE CREDENTIAL google", "GCS"),
    "streaming": Story(
        "CREATE SCHEMA default; CREATE SCHEMA silver;"
        + volume("web.raw")
        + table("bronze.users", "SELECT 7 AS id, 'INSERT' AS op, 1 AS updated_at, 1 AS line"),
        "SELECT *, (SELECT count(*) FROM events) FROM silver.users",
        "7,1,2",
        (("web/raw/events/a.json", EVENTS),),
    ),
    "system-tables": Story(table("gold.orders"), "SELECT * FROM gold.orders", "id\n1"),
    "tables": Story("CREATE SCHEMA gold;" + LAKE, "SHOW TABLES IN gold", "recent"),
    "uniform": Story(table("gold.orders"), "DESCRIBE EXTENDED gold.orders", "Metadata location"),
    "vacuum": Story(
        table("sales.orders") + "INSERT OVERWRITE sales.orders VALUES (2)",
        "SHOW TBLPROPERTIES sales.orders",
        "allowShortRetention,true",
    ),
    "volumes": Story(
        "CREATE SCHEMA sales; CREATE USER loader;" + LAKE,
        "SELECT price FROM read_files('/Volumes/main/sales/raw')",
        "9.5",
    ),
    "writing": Story(
        """CREATE SCHEMA default;
        CREATE TABLE orders (id INT, total DECIMAL(9, 2) DEFAULT 0, day DATE,
          address STRUCT<city: STRING>);
        CREATE TABLE fixed AS SELECT * FROM orders;
        CREATE TABLE moved AS SELECT 1 AS id;
        CREATE TABLE changes AS SELECT 2 AS id, 1 AS total, current_date() AS day,
          named_struct('city', 'Rome') AS address, true AS cancelled""",
        "SELECT count(*), min(address.city) FROM orders",
        "1,Oslo",
    ),
}
# Examples that need what a page cannot be given here, by a word in each, and what covers them.
ELSEWHERE = {
    "./run": ".ci/run",
    "def test_an_overwrite": "it is a test",
    "DROP SECRET '": "test_authentication.py, with a real id",
    "IDENTITY '": "test_oidc.py",
    "register_table": "test_backup.py",
    "uc://": "test_unity.py",
    "tarn import": "test_import.py",
    "tarn completion": "test_command_line.py",
    "pip install": "test_python_client.py",
    "tarn backup": "test_backup.py",
    "tarn restore": "test_backup.py",
    "tarn serve": "test_server_http.py, test_replicas.py and test_spark_rewrites.py",
    "| jq": "test_sql_cli.py",
    "systemctl": "nothing",
}


def examples(page):
    return [
        (language, text)
        for language, note, text in BLOCK.findall(PAGES[page].read_text())
        if language in ("sql", "sh", "python")
        and not note
        and not any(word in text for word in ELSEWHERE)
    ]


class Reader:
    """Types examples at a server, with its addresses in place of the manual's."""

    def __init__(self, server, tarn, minio, folder):
        bucket = f"lake/manual/{folder.name}"
        self.folder, self.token = folder, server.token
        self.stand_ins = {
            "http://127.0.0.1:8181": server.url,
            "<printed by the demo>": server.token,
            "file:///data": folder.as_uri(),
            "s3://lake": f"s3://{bucket}",
            "s3://prod-lake": f"s3://{bucket}",
            "s3://org-lake": f"s3://{bucket}",
            "region 'eu-west-1'": f"endpoint '{minio.url}'",
        }
        (folder / ".tarn").symlink_to(server.home)
        (folder / "orders.csv").write_text(CSV)
        write_deltalake(folder / "lake/orders", pa.table({"id": [1]}))
        write_deltalake(
            f"s3://{bucket}/orders", pa.table({"id": [1]}), storage_options=minio.storage_options
        )
        minio.put(f"{bucket}/exports/2024-01/a.csv", CSV.encode())
        self.env = tarn.env | {
            "HOME": str(folder),
            "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "python"),
            "TARN_URL": server.url,
            "TARN_TOKEN": server.token,
        }

    def run(self, language, text):
        pattern = "|".join(map(re.escape, self.stand_ins))
        text = re.sub(pattern, lambda found: self.stand_ins[found[0]], text)
        command = {
            "sql": [PROGRAM, "sql", "--format", "csv", "-c", text],
            "sh": ["bash", "-ec", 'curl() { command curl --fail-with-body "$@"; }\n' + text],
            "python": [sys.executable, "-c", f"token = {self.token!r}\n{text}"],
        }[language]
        run = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True)
        assert run.returncode == 0, f"{text}\n{run.stdout}{run.stderr}"
        return run.stdout


def stand_in_for_the_remote(reader, serve):
    remote = serve("--storage", reader.stand_ins["s3://org-lake"] + "/gold")
    remote.sql("CREATE CATALOG gold")
    for statement in table(
        "gold.registrations.active_registrations_daily", options="USING iceberg"
    ).split(";")[:2]:
        remote.sql(statement)
    reader.stand_ins["https://catalog.example.com/api"] = remote.rest_uri
    reader.stand_ins["token '...'"] = f"token '{remote.token}'"


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run(page, serve, tarn, minio, tmp_path):
    story, server = STORIES[page], serve()
    reader = Reader(server, tarn, minio, tmp_path)
    if page == "federation":
        stand_in_for_the_remote(reader, serve)
    if story.given:
        reader.run("sql", story.given)
    for path, text in story.files:
        reply = server.request(f"/api/2.0/fs/files/Volumes/main/{path}", "PUT", body=text.encode())
        assert reply.status < 300, reply.body
    for language, text in examples(page):
        reader.run(language, f"{story.names}\n{text}" if language == "python" else text)
    assert story.shows in reader.run("sql", story.then)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_listed():
    broken = []
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken, "\n".join(broken)
    listed = re.findall(r"^\| \[.*?\]\(docs/([\w-]+)\.md\)", PAGES["README"].read_text(), re.M)
    assert sorted([*listed, "README"]) == sorted(PAGES)
