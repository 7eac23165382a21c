"""Fixtures: the program and its server, MinIO, Spark, the readers, and tables to write to."""

import contextlib
import sqlite3  # noqa: F401  It needs a newer C++ library than the one that PyArrow would load.

import pytest
from lakehouse import Lakehouse

from tools import readers as iceberg_readers
from tools.minio import Minio
from tools.postgres import Postgres
from tools.program import Server, Tarn
from tools.spark import start_spark
from tools.trino import Trino
from tools.trino_reader import TrinoReader

from logs import Log
from tables import SparkTable, Table, Uploaded, View


def pytest_ignore_collect(collection_path, config):
    # No package carries that file, so its tests run when it is given.
    return (collection_path.name == "test_managed_openapi.py" and not config.option.openapi) or None


def pytest_generate_tests(metafunc):
    if "metastore" in metafunc.fixturenames:
        kinds = ["postgres"] if metafunc.config.option.postgres else ["sqlite", "postgres"]
        metafunc.parametrize("metastore", kinds, indirect=True)
    if "seed" in metafunc.fixturenames:
        first, count = metafunc.config.option.seed, 5 if metafunc.config.option.long else 1
        metafunc.parametrize("seed", range(first, first + count))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.option.long:
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    for item in items:
        if {"spark", "trino"} & set(item.fixturenames):
            item.add_marker(pytest.mark.jvm)


@pytest.fixture
def scale(request):
    """How many times longer than its short form a soak test runs."""
    return 5 if request.config.option.long else 1


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        View.storage_properties = server.properties
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def default_metastore(request):
    if request.config.option.postgres:
        Server.new_metastore = request.getfixturevalue("postgres").new_database


@pytest.fixture
def sqlite(monkeypatch):
    """The test's own servers are on SQLite, even under --postgres."""
    monkeypatch.setattr(Server, "new_metastore", None)


@pytest.fixture
def metastore(request, monkeypatch):
    """Runs the test once with its servers on each kind of metastore."""
    if request.param == "postgres":
        postgres = request.getfixturevalue("postgres")
        monkeypatch.setattr(Server, "new_metastore", postgres.new_database)


@pytest.fixture(scope="session")
def tarn(minio):
    """The program, with the keys of the tests' MinIO."""
    return Tarn(minio.env)


@pytest.fixture(scope="module")
def lake(tarn, minio, tmp_path_factory):
    """A server whose storage is MinIO, for all the tests of one file."""
    with Lakehouse.start(tarn, minio, tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def serve(tarn, tmp_path_factory):
    """serve(*flags) starts a server that lasts until the test ends."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, verb="serve": servers.enter_context(
            tarn.serve(tmp_path_factory.mktemp("server"), *flags, verb=verb)
        )


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    session = start_spark(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    with Trino(tmp_path_factory.mktemp("trino")) as node:
        yield node


@pytest.fixture(scope="session")
def trino_reader(trino, minio):
    return TrinoReader(trino, minio)


@pytest.fixture(scope="session")
def readers(request, minio):
    """PyIceberg and DuckDB. Once a run includes Spark's tests, Spark reads every table too."""
    found = {
        "pyiceberg": iceberg_readers.PyIceberg(minio.properties),
        "duckdb": iceberg_readers.DuckDB(minio.duckdb_secret),
    }
    if any("spark" in item.fixturenames for item in request.session.items):
        found["spark"] = iceberg_readers.Spark(request.getfixturevalue("spark"))
    if request.config.option.trino:
        found["trino"] = request.getfixturevalue("trino_reader")
    return found


@pytest.fixture
def new_table(tmp_path, tarn, readers):
    """new_table(name) is a table that is yet to be written, in the folder tmp_path/lake."""
    return lambda name: Table(tmp_path / "lake" / name, tarn, readers)


@pytest.fixture
def table(new_table):
    return new_table("t")


@pytest.fixture(params=["disk", "s3"])
def stored_table(request, table, s3_table):
    """`table` on each kind of storage."""
    return table if request.param == "disk" else s3_table


@pytest.fixture
def s3_table(table, minio):
    return Uploaded(table, minio)


@pytest.fixture
def spark_table(table, spark):
    return SparkTable(table.path, table.tarn, table.readers, spark)


@pytest.fixture
def spark_settings(spark):
    """spark_settings({name: value}) lasts until the test ends."""
    with contextlib.ExitStack() as undo:

        def change(settings):
            for name, value in settings.items():
                if (old := spark.conf.get(name, None)) is None:
                    undo.callback(spark.conf.unset, name)
                else:
                    undo.callback(spark.conf.set, name, old)
                spark.conf.set(name, value)

        yield change


@pytest.fixture
def log(table):
    """The log of `table`, and so of `stored_table` and `spark_table`."""
    return Log(table.path)
