"""The package in python/, run as a user's pipeline is."""

import json
import subprocess
import sys

import pytest
from deltalake import DeltaTable

from tarn import pipelines as dp
from tarn.pipelines import spark
from tools import ROOT

PIPELINE = """
from tarn import pipelines as dp

@dp.table(
    name="my_events",
    table_properties={
        "delta.universalFormat.enabledFormats": "compatibility",
        "delta.universalFormat.compatibility.location": "s3://my-bucket/iceberg-compat/my_events/",
    },
)
def my_events():
    return (
        spark.readStream.format("cloudFiles")
        .option("cloudFiles.format", "json")
        .load("/Volumes/catalog/schema/raw/events/")
    )
"""
AWKWARD = "it's \\' `a` \\u0041 \"; --\n/* é"


@pytest.fixture(autouse=True)
def environment(lake, monkeypatch):
    for name, value in ("URL", lake.server.url), ("TOKEN", lake.server.token), ("SCHEMA", "lake"):
        monkeypatch.setenv(f"TARN_{name}", value)


def test_databricks_sample_runs_with_only_its_import_changed(lake, minio, tmp_path, monkeypatch):
    url = "s3://my-bucket"
    minio.fs.create_dir("my-bucket")
    lake.sql(f"CREATE EXTERNAL LOCATION mine URL '{url}'")
    lake.sql("CREATE CATALOG catalog")
    lake.sql("CREATE SCHEMA catalog.schema")
    lake.sql(f"CREATE EXTERNAL VOLUME catalog.schema.raw LOCATION '{url}/raw'")
    (script := tmp_path / "pipeline.py").write_text(PIPELINE)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    for number in (1, 2):
        lake.put(f"{url}/raw/events/{number}.json", json.dumps({"id": number}).encode())
        # Without site-packages: it needs only the standard library.
        subprocess.run([sys.executable, "-S", script], check=True)
        served = lake.server.catalog(**minio.properties).load_table("lake.my_events")
        assert sorted(served.scan().to_arrow()["id"].to_pylist()) == [1, 2][:number]
    copy = DeltaTable(f"{url}/iceberg-compat/my_events", storage_options=minio.storage_options)
    assert sorted(copy.to_pyarrow_table()["id"].to_pylist()) == [1, 2]


def test_queries_chain(lake):
    lake.sql("CREATE TABLE lake.numbers AS SELECT id, id % 2 AS odd FROM range(10)")

    @dp.table(partition_cols=["odd"], schedule="SCHEDULE EVERY 1 HOUR")
    def small():
        stream = spark.readStream.table("numbers").where("id < 3 OR id = 9 -- few")
        return stream.filter("id > 0").selectExpr("id * 10 AS id", "odd").where("id <> 20")

    @dp.materialized_view
    def total():
        return spark.sql("SELECT sum(id) AS n, 1 AS m FROM small;").select("n")

    assert lake.sql("SELECT * FROM lake.total") == [{"n": "100"}]


def test_streams_take_options_and_may_be_written_in_sql(lake):
    lake.sql("CREATE TABLE lake.changing AS SELECT named_struct('id', 1) AS row")

    def lenient():
        reader = spark.readStream.format("delta").option("skipChangeCommits", True)
        return reader.table("changing").select("row.*")

    def joined():
        return spark.sql("SELECT id FROM STREAM(lenient) JOIN range(9) USING (id)")

    dp.table(lenient)
    lake.sql("DELETE FROM lake.changing")
    lake.sql("INSERT INTO lake.changing SELECT named_struct('id', 2)")
    dp.table(lenient)
    dp.table(joined)
    assert lake.sql("SELECT sum(id) AS n FROM lake.joined") == [{"n": "3"}]
    assert not spark.sql("SELECT 'FROM STREAM t' FROM streams -- FROM STREAM t").isStreaming


def test_text_stays_text(lake):
    lake.sql("CREATE TABLE lake.one USING ICEBERG AS SELECT 1 AS `a.b``c`")

    @dp.table(name="lake.`odd'name`", comment=AWKWARD, table_properties={AWKWARD: True})
    def _():
        return spark.table("one").select("`a.b``c`").selectExpr("`a.b``c` AS n")

    (detail,) = lake.sql("DESCRIBE DETAIL lake.`odd'name`")
    assert detail["description"] == AWKWARD
    assert json.loads(detail["properties"])[AWKWARD] == "true"
    with pytest.raises(ValueError, match="not an option"):
        spark.read.option("format => 'csv') --", "x")
    with pytest.raises(ValueError, match="not a name"):
        spark.table("a` UNION `b")


def test_failures_name_their_cause(monkeypatch):
    def absent():
        return spark.readStream.table("nowhere")

    with pytest.raises(dp.TarnError, match=r"(?s)does not exist.*FROM STREAM `nowhere`"):
        dp.table(absent)
    with pytest.raises(TypeError, match="reads a stream"):
        dp.materialized_view(absent)
    with pytest.raises(AttributeError, match="no groupBy"):
        absent().groupBy("a")
    monkeypatch.setenv("TARN_TOKEN", "wrong")
    with pytest.raises(dp.TarnError, match="401"):
        dp.table(absent)
    monkeypatch.delenv("TARN_TOKEN")
    with pytest.raises(dp.TarnError, match="set TARN_TOKEN"):
        dp.table(absent)
