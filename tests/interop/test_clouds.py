"""Every verb on abfss:// and gs://, against Azurite and fake-gcs-server."""

import uuid

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tools import readers
from tools.emulators import ACCOUNT, ACCOUNT_KEY, Azurite, FakeGcs
from tools.program import Tarn

# A partition's value is escaped once in its folder's name, and once more in the log.
ROWS = pa.table({"id": [1, 2, 3, 4], "city": ["a b", "50%", "é+&#?", None]})


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    with Azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(scope="module")
def fake_gcs(tmp_path_factory):
    with FakeGcs(tmp_path_factory.mktemp("gcs")) as server:
        yield server


@pytest.fixture(params=["azurite", "fake_gcs"])
def cloud(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tarn(azurite, fake_gcs):
    return Tarn(azurite.env | fake_gcs.env)


class Table:
    """delta-rs writes to Azurite itself. It needs more of Google's XML API than fake-gcs-server
    has, so there it writes to disk, and its files are copied."""

    def __init__(self, cloud, folder):
        self.cloud, self.folder = cloud, folder
        self.path = f"{uuid.uuid4()}/t"
        self.url = f"{cloud.root}/{self.path}"
        self.direct = isinstance(cloud, Azurite)
        self.target = self.url if self.direct else folder
        self.options = cloud.storage_options if self.direct else None
        self.append()

    def append(self):
        write_deltalake(
            self.target, ROWS, mode="append", partition_by="city", storage_options=self.options
        )
        self.upload()

    def checkpoint(self):
        DeltaTable(self.target, storage_options=self.options).create_checkpoint()
        self.upload()

    def upload(self):
        files = [file for file in self.folder.rglob("*") if file.is_file()]
        for file in sorted(files, key=lambda file: ("_delta_log" in file.parts, file)):
            self.cloud.put(f"{self.path}/{file.relative_to(self.folder)}", file.read_bytes())


@pytest.fixture
def table(cloud, tmp_path):
    return Table(cloud, tmp_path / "t")


def rows_of(arrow):
    return sorted(arrow.to_pylist(), key=lambda row: row["id"])


def times(count):
    return rows_of(pa.concat_tables([ROWS] * count))


def read(reader, report):
    reader.open(report["metadata_location"])
    return rows_of(reader.rows())


def test_checks_publishes_and_verifies(tarn, cloud, table):
    reader = readers.PyIceberg(cloud.properties)
    assert table.url in tarn.run("check", table.url.removesuffix("/t"), check=True).stdout
    assert read(reader, tarn.sync(table.url)) == times(1)
    table.append()
    table.checkpoint()
    table.append()
    assert tarn.run("verify", table.url).returncode == 1
    report = tarn.sync(table.url)
    assert (report["delta_version"], report["data_files"], report["copied_files"]) == (2, 12, 0)
    assert read(reader, report) == times(3)
    tarn.run("verify", table.url, "--rows", check=True)


def test_duckdb_reads_azure(tarn, azurite, tmp_path):
    table = Table(azurite, tmp_path / "t")
    db = readers.connect_duckdb("avro", "azure", "iceberg")
    db.sql(f"CREATE SECRET (TYPE azure, CONNECTION_STRING '{azurite.connection_string}')")
    report = tarn.sync(table.url.replace("abfss:", "abfs:"))
    scan = db.execute("FROM iceberg_scan(?)", [report["metadata_location"]])
    assert rows_of(scan.to_arrow_table()) == times(1)


def test_publishes_from_one_cloud_into_the_other(tarn, azurite, fake_gcs, cloud, table):
    other = azurite if cloud is fake_gcs else fake_gcs
    output = f"{other.root}/{uuid.uuid4()}"
    assert tarn.sync(table.url, "--output", output)["metadata_location"].startswith(output)
    tarn.run("verify", table.url, "--output", output, "--rows", check=True)


def test_sql_reads_with_no_key_in_the_worker(tarn, table, tmp_path):
    with tarn.serve(tmp_path / "server", "--mount", f"main.s={table.url}") as server:
        rows = server.sql("SELECT id, city FROM s.t ORDER BY id")
    assert [{**row, "id": int(row["id"])} for row in rows] == times(1)


def test_serves_a_mount_and_managed_tables(tarn, cloud, table, tmp_path):
    storage, output = (f"{cloud.root}/{uuid.uuid4()}" for _ in range(2))
    flags = ["--mount", f"main.s={table.url.removesuffix('/t')}", "--storage", storage]
    with tarn.serve(tmp_path / "server", *flags, "--output", output) as server:
        catalog = server.catalog(**cloud.properties)
        assert rows_of(catalog.load_table("s.t").scan().to_arrow()) == times(1)
        table.append()
        mounted = catalog.load_table("s.t")
        assert mounted.metadata_location.startswith(output)
        assert rows_of(mounted.scan().to_arrow()) == times(2)

        catalog.create_namespace("own")
        catalog.create_table("own.m", ROWS.schema).append(ROWS)
        managed = catalog.load_table("own.m")
        assert managed.metadata_location.startswith(storage)
        assert rows_of(managed.scan().to_arrow()) == times(1)


def test_takes_the_azure_clis_variables_and_names_what_is_wrong(azurite, tmp_path):
    table = Table(azurite, tmp_path / "t")
    account = {"AZURE_STORAGE_ACCOUNT": ACCOUNT, "AZURE_STORAGE_SERVICE_ENDPOINT": azurite.url}
    tarn = Tarn(account | {"AZURE_STORAGE_KEY": ACCOUNT_KEY})
    assert tarn.sync(table.url)["data_files"] == 4
    assert "has no container pond" in tarn.refusal("sync", table.url.replace("lake", "pond"))
    assert "like abfss://container@account" in tarn.refusal("sync", "abfss://lake/t")
    wrong = Tarn(account | {"AZURE_STORAGE_KEY": "d3Jvbmc="})
    assert "HTTP 403" in wrong.refusal("sync", table.url)
