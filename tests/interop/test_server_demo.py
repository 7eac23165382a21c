"""What `tarn demo` prints is pasted, as it stands, into each client."""

import re
import shlex

import pytest
from deltalake import DeltaTable

from tools.program import Tarn
from tools.readers import connect_duckdb
from tools.trino import Trino

QUERY = "SELECT region, sum(amount) FROM tarn.demo.orders GROUP BY region"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("demo"), verb="demo") as server:
        yield server


@pytest.fixture(scope="module")
def orders(demo):
    return DeltaTable(demo.home / "lake/orders").to_pyarrow_table()


@pytest.fixture(scope="module")
def totals(orders):
    sums = orders.group_by("region").aggregate([("amount", "sum")]).to_pydict()
    return dict(zip(sums["region"], sums["amount_sum"], strict=True))


def settings(demo, client):
    return re.search(rf"^{client}.*:\n\n((?:.+\n)+)", demo.stdout, re.M)[1]


def test_pyiceberg(demo, orders):
    printed = []
    exec(settings(demo, "PyIceberg"), {"print": printed.append})
    assert len(orders) == 90
    assert printed[0].sort_by("order_id").to_pylist() == orders.sort_by("order_id").to_pylist()
    assert not list(demo.home.glob("lake/orders/_iceberg/**/*.parquet"))


def test_duckdb(demo, totals):
    db = connect_duckdb("avro", "httpfs", "iceberg")
    assert dict(db.execute(settings(demo, "DuckDB")).fetchall()) == totals


def test_spark(demo, totals, spark):
    words = shlex.split(settings(demo, "Spark").replace("\\\n", ""))
    options = list(zip(words[1::2], words[2::2], strict=True))
    session = spark.newSession()
    for value in (value for flag, value in options if flag == "--conf"):
        session.conf.set(*value.split("=", 1))
    assert dict(session.sql(dict(options)["-e"]).collect()) == totals


@pytest.mark.jvm
def test_trino(demo, totals, tmp_path):
    with Trino(tmp_path, {"tarn": settings(demo, "Trino")}) as trino:
        assert dict(trino.query(QUERY)) == {region: str(sum) for region, sum in totals.items()}
