"""Four engines, each as two principals, on a protected table of either format."""

import pytest
import test_vending_engines as vended
from lakehouse import SIGN
from protected import (
    FIRST,
    SECOND,
    People,
    governed_lake,
    member,
    seen_by_us_hr,
    seen_in_eu,
)
from pyiceberg.catalog.rest import RestCatalog


@pytest.fixture(scope="module")
def lake(tarn, minio, tmp_path_factory):
    with governed_lake(tarn, minio, tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def audiences(lake):
    return [(member(lake, "eu"), seen_in_eu), (member(lake, "us", "hr"), seen_by_us_hr)]


@pytest.fixture(scope="module", params=["delta", "iceberg"])
def people(lake, request):
    """Its first snapshot shares no file with the others."""
    table = People(lake, request.param).write(SECOND).write(FIRST, "overwrite")
    return table.write(SECOND).protect()


def select(engine, people, tail="", columns="*"):
    return sorted(
        map(tuple, engine.sql(f"SELECT {columns} FROM {engine.catalog}.{people.name} {tail}"))
    )


def check_queries(engine, people, visible):
    rows = visible(FIRST + SECOND)
    assert select(engine, people) == rows
    assert select(engine, people, f"WHERE ssn = '{rows[0][2]}'") == rows[:1]
    summary = select(engine, people, columns="count(*), max(id), max(ssn)")
    assert summary == [(len(rows), rows[-1][0], rows[-1][2])]


def scanned(table, **options):
    return sorted(tuple(row.values()) for row in table.scan(**options).to_arrow().to_pylist())


@pytest.mark.parametrize("mode", ["client", "server"])
def test_pyiceberg(people, audiences, mode):
    for principal, visible in audiences:
        settings = vended.oauth(principal) | {"scan-planning-mode": mode}
        table = RestCatalog("tarn", **settings).load_table(people.name)
        assert scanned(table) == visible(FIRST + SECOND)
        if mode == "server":
            assert scanned(table, snapshot_id=people.snapshots[0]) == visible(SECOND)
            assert scanned(table, snapshot_id=people.snapshots[1]) == visible(FIRST)


def test_duckdb(people, audiences):
    for principal, visible in audiences:
        check_queries(vended.DuckDB(principal), people, visible)


def test_spark(lake, people, audiences, spark):
    for principal, visible in audiences:
        planned = lake.admin.metric('tarn_scans_total{planned_by="server"}')
        check_queries(engine := vended.Spark(principal, spark), people, visible)
        assert lake.admin.metric('tarn_scans_total{planned_by="server"}') > planned
        assert select(engine, people, f"VERSION AS OF {people.snapshots[0]}") == visible(SECOND)
        appended = spark.read.option("start-snapshot-id", people.snapshots[1])
        assert list(
            map(tuple, appended.table(f"{engine.catalog}.{people.name}").collect())
        ) == visible(SECOND)


def test_spark_with_signed_requests(lake, people, spark):
    signing = {f"header.{name}": value for name, value in SIGN.items()}
    engine = vended.Spark(member(lake, "eu"), spark, signing)
    assert select(engine, people) == seen_in_eu(FIRST + SECOND)


def test_trino(lake, people, audiences, trino):
    for principal, visible in audiences:
        check_queries(vended.Trino(lake, trino, {"token": principal.token}), people, visible)
