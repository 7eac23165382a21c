"""INSERT, DELETE, UPDATE and MERGE over HTTP, beside delta-rs in a running Python."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import Server, Tarn

FILES = 8
ROWS = """
SELECT id, CAST(id % 100 AS INT) AS shop, (id * 7919 % 100003) / 100 AS amount,
       concat('customer ', CAST(id * 104729 % 1000003 AS STRING)) AS name
FROM range({}, {}, {})
"""
NO_VECTORS = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'false')"


class Pair:
    """Two tables with the same rows, one for each writer. Both rewrite files to change rows."""

    def __init__(self, server: Server, folder: Path, name: str, more: str = "") -> None:
        self.server, self.name, self.path = server, f"b.{name}", folder / name
        self.partitions = ["shop"] if more else None
        server.sql(f"CREATE TABLE {self.name} {more} {NO_VECTORS} AS {ROWS.format(0, 0, 1)}")

    def source(self, label: str, *bounds: int) -> tuple[str, Callable[[], pa.Table]]:
        """A Delta table of rows, as each writer reads it."""
        name = f"{self.name}_{label}"
        self.server.sql(f"CREATE TABLE {name} {NO_VECTORS} AS {ROWS.format(*bounds)}")
        location = self.server.sql(f"DESCRIBE DETAIL {name}")[0]["location"]
        return name, lambda: DeltaTable(location).to_pyarrow_table()

    def insert(self, label: str, *bounds: int) -> tuple[str, Callable[[], object]]:
        name, read = self.source(label, *bounds)
        return (
            f"INSERT INTO {self.name} SELECT * FROM {name}",
            lambda: write_deltalake(self.path, read(), mode="append", partition_by=self.partitions),
        )

    def merge(self, label: str, *bounds: int) -> tuple[str, Callable[[], object]]:
        name, read = self.source(label, *bounds)

        def theirs() -> object:
            merger = DeltaTable(self.path).merge(read(), "t.id = s.id", "s", "t")
            return merger.when_matched_update_all().when_not_matched_insert_all().execute()

        clauses = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        return f"MERGE INTO {self.name} t USING {name} s ON t.id = s.id {clauses}", theirs

    def update(self, where: str) -> tuple[str, Callable[[], object]]:
        return (
            f"UPDATE {self.name} SET amount = amount + 1 WHERE {where}",
            lambda: DeltaTable(self.path).update({"amount": "amount + 1"}, predicate=where),
        )

    def delete(self, where: str) -> tuple[str, Callable[[], object]]:
        return f"DELETE FROM {self.name} WHERE {where}", lambda: DeltaTable(self.path).delete(where)

    def fill(self, rows: int) -> None:
        for i in range(FILES):
            ours, theirs = self.insert(f"part{i}", i * rows // FILES, (i + 1) * rows // FILES, 1)
            self.server.sql(ours)
            theirs()

    def time(self, run: Run, what: str, work: tuple[str, Callable[[], object]]) -> Figure:
        """Each round starts from the same version."""
        version = self.server.sql(f"DESCRIBE HISTORY {self.name} LIMIT 1")[0]["version"]
        their_version = DeltaTable(self.path).version()

        def ours() -> float:
            took = milliseconds(lambda: self.server.sql(work[0]))
            self.server.sql(f"RESTORE TABLE {self.name} TO VERSION AS OF {version}")
            return took

        def theirs() -> float:
            took = milliseconds(work[1])
            DeltaTable(self.path).restore(their_version)
            return took

        mine, yardstick = medians(run.rounds(3), ours, theirs)
        return Figure(what, mine, "ms", yardstick, "delta-rs")


def measure(run: Run, server: Server, rows: int) -> Iterator[Figure]:
    table = Pair(server, run.folder, f"plain{rows}")
    table.fill(rows)
    parted = Pair(server, run.folder, f"parted{rows}", "PARTITIONED BY (shop)")
    parted.fill(FILES)
    middle, size = rows // 2, f"{rows:,} rows"
    for pair, what, work in [
        (table, "INSERT as many", table.insert("all", 0, rows, 1)),
        (parted, "INSERT as many, in 100 partitions", parted.insert("all", 0, rows, 1)),
        (table, "DELETE one", table.delete(f"id = {middle}")),
        (table, "DELETE 1%, in every file", table.delete("shop = 7")),
        (table, "UPDATE one", table.update(f"id = {middle}")),
        (table, "UPDATE 1%, in every file", table.update("shop = 7")),
        (table, "MERGE ten", table.merge("few", middle, middle + 10, 1)),
        (table, "MERGE 10%, half of them new", table.merge("many", 0, 2 * rows, 20)),
    ]:
        yield pair.time(run, f"{size}: {what}", work)


@benchmark
def writes(run: Run) -> Iterator[Figure]:
    """INSERT, DELETE, UPDATE and MERGE on Delta tables of 8,000 and 2,000,000 rows."""
    with Tarn().serve(run.folder) as server:
        server.sql("CREATE SCHEMA b")
        server.sql("ALTER SCHEMA b DISABLE PREDICTIVE OPTIMIZATION")
        for rows in 8_000, 2_000_000:
            yield from measure(run, server, run.size(rows))
