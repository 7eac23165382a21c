"""A foreign catalog over Iceberg's reference REST server, whose tables PyIceberg writes."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog

from tools import ROOT, reference
from tools.program import SqlError, Tarn


def follow(server, lake):
    def rows(query):
        return sorted(tuple(row.values()) for row in server.sql(query))

    server.sql(f"CREATE EXTERNAL LOCATION lake URL '{lake}'")
    server.sql(f"CREATE CONNECTION ref TYPE ICEBERG_REST OPTIONS (uri '{reference.URI}')")
    server.sql(
        f"""CREATE FOREIGN CATALOG ref USING CONNECTION ref
            OPTIONS (authorized_paths '{lake}/warehouse', storage_root '{lake}/root')"""
    )
    theirs = RestCatalog("reference", uri=reference.URI)
    for namespace in "Sales", "Sales.eu":
        theirs.create_namespace(namespace)
    data = pa.table({"id": [1, 2], "name": ["one", "two"]})
    table = theirs.create_table("Sales.eu.Orders", data.schema)
    assert rows("TABLE ref.sales.eu.orders") == []
    table.append(data)
    first = table.current_snapshot().snapshot_id
    table.delete("id = 1")
    assert rows("TABLE ref.sales.eu.orders") == [("2", "two")]
    assert len(rows(f"SELECT * FROM ref.sales.eu.orders VERSION AS OF {first}")) == 2
    listed = "SELECT table_schema, table_name FROM ref.information_schema.tables"
    assert rows(listed) == [("Sales.eu", "Orders")]

    server.sql("CREATE SCHEMA s")
    server.sql("CREATE FUNCTION s.hide(x STRING) RETURN '***'")
    server.sql("ALTER TABLE ref.sales.eu.orders ALTER COLUMN name SET MASK main.s.hide")
    theirs.rename_table("Sales.eu.Orders", "Sales.a b")
    served = server.catalog(warehouse="ref").load_table("sales.a b")
    assert served.scan().to_arrow().to_pydict() == {"id": [2], "name": ["***"]}

    theirs.create_table("Sales.stray", data.schema, f"{lake}/elsewhere")
    with pytest.raises(SqlError, match=f"{lake}/elsewhere, which is outside"):
        server.sql("TABLE ref.sales.stray")
    theirs.drop_table("Sales.a b")
    assert rows(listed) == [("Sales", "stray")]


@pytest.mark.jvm
def test_a_catalog_that_is_not_tarn_is_followed(tmp_path):
    command = [*reference.OWN_NETWORK, sys.executable, __file__, tmp_path]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": ROOT}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


if __name__ == "__main__":
    folder, files = Path(sys.argv[1]), "org.apache.iceberg.hadoop.HadoopFileIO"
    with (
        reference.start(folder / "lake", files, "-XX:TieredStopAtLevel=1"),
        Tarn().serve(folder / "tarn") as tarn,
    ):
        follow(tarn, folder / "lake")
