"""Seeded walks of operations: after each, and by time travel, readers return Delta's rows."""

import itertools
import random
import shutil

import pyarrow as pa
import pytest

from logs import Log
from tables import numbered

pytestmark = pytest.mark.soak


def forgets(operation):
    """Marks an operation after which earlier versions may have no snapshot."""
    operation.forgets = True
    return operation


class Walk:
    """A subclass's operations are its methods whose names start with `do_`."""

    def __init__(self, table, seed):
        self.table, self.rng, self.counter = table, random.Random(seed), itertools.count(0, 10)
        self.rows = {}  # what Delta returned at each version
        self.oldest = 0  # the earliest version that RESTORE can reach
        self.create()

    def new_ids(self):
        first = next(self.counter)
        return range(first, first + self.rng.randint(4, 9))

    def some_rows(self):
        return f"id % 5 = {self.rng.randrange(5)}"

    def past_version(self):
        return self.rng.randint(self.oldest, self.table.version)

    def new_name(self):
        return f"c{next(self.counter)}"

    def run(self, rounds):
        """Each round takes every operation once, in a new order."""
        operations = [getattr(self, name) for name in dir(self) if name.startswith("do_")]
        views = self.sync()
        for _ in range(rounds):
            for operation in self.rng.sample(operations, len(operations)):
                print(f"{operation.__name__} after version {self.table.version}")
                operation()
                before, views = views, self.sync()
                for old, new in zip(before, views, strict=True):
                    if not hasattr(operation, "forgets") and "history" not in new.warnings:
                        added = range(old.version + 1, new.version + 1)
                        assert list(new.snapshots) == [*old.snapshots, *added]
                self.travel(view := self.rng.choice(views), self.rng.choice(list(view.snapshots)))
        for version in views[0].snapshots:
            self.travel(views[0], version)

    def sync(self):
        """Both formats are kept current, and every reader reads one of them."""
        rows = self.rows_at(self.table.version)
        flags = [(), ("--output", f"{self.table.url}-3")]
        views = [self.table.sync(*flags[0]), self.table.sync(*flags[1], "--format-version", 3)]
        for view, output in zip(views, flags, strict=True):
            assert view.version == self.table.version
            assert self.table.tarn.verify(self.table.url, "--rows", *output)["differences"] == []
        self.rng.choice(views).assert_reads(rows)
        return views

    def rows_at(self, version):
        if version not in self.rows:
            self.rows[version] = self.table.rows(version)
        return self.rows[version]

    def travel(self, view, version):
        view.assert_reads(self.rows_at(version), version)

    @forgets
    def do_vacuum(self):
        self.oldest = self.table.version
        self.table.vacuum()


class DeltaRsWalk(Walk):
    def create(self):
        self.table.append(numbered(self.new_ids()), partition_by=self.rng.choice([[], ["part"]]))

    def do_append(self):
        self.table.append(numbered(self.new_ids()), schema_mode="merge")

    def do_append_a_column(self):
        rows = numbered(self.new_ids())
        values = self.rng.choice([rows["text"], [{"a": 1.5}] * len(rows), [[1, None]] * len(rows)])
        values = pa.chunked_array([values]) if isinstance(values, list) else values
        self.table.append(rows.append_column(self.new_name(), values), schema_mode="merge")

    def do_delete(self):
        self.table.delta().delete(self.some_rows())

    def do_delete_a_partition(self):
        self.table.delta().delete(f"part = {self.rng.randrange(3)}")

    def do_update(self):
        self.table.delta().update({"part": "(part + 1) % 3"}, predicate=self.some_rows())

    def do_merge(self):
        source = numbered([*self.new_ids(), *range(0, 10, 3)])
        merge = self.table.delta().merge(source, "s.id = t.id", "s", "t")
        merge.when_matched_delete().when_not_matched_insert_all().execute()

    def do_optimize(self):
        self.table.delta().optimize.z_order(["id"])

    def do_restore(self):
        if (version := self.past_version()) < self.table.version:
            self.table.delta().restore(version)

    def do_overwrite_the_schema(self):
        rows, parts = numbered(self.new_ids()), self.rng.choice([[], ["part"], ["text", "part"]])
        self.table.overwrite(rows, schema_mode="overwrite", partition_by=parts)

    @forgets
    def do_clean_the_log_before_a_sync(self):
        for version in range(self.oldest, self.table.version):
            self.rows_at(version)
        self.do_append()
        self.do_append()
        self.table.delta().create_checkpoint()
        self.oldest = self.table.version
        Log(self.table.path).delete_before(self.oldest)

    @forgets
    def do_create_again(self):
        shutil.rmtree(self.table.path / "_delta_log")
        self.rows, self.oldest = {}, 0
        self.create()


class SparkWalk(Walk):
    """Its tables start with no column mapping, and get it when a column is first renamed."""

    def create(self, verb="CREATE"):
        self.table.create_as(
            f"SELECT id, int(id % 3) part, int(id) n, array(id) list FROM {self.new_range()}",
            self.rng.choice(["", "PARTITIONED BY (part)"]),
            verb,
            enableDeletionVectors=True,
            enableTypeWidening=True,
            checkpointInterval=4,
        )

    def new_range(self):
        ids = self.new_ids()
        return f"range({ids.start}, {ids.stop})"

    def other_column(self):
        names = self.rows_at(self.table.version).column_names
        return self.rng.choice(
            [name for name in names if name not in ("id", "part", "n")] or [None]
        )

    def map_columns(self):
        if self.table.hinted().iceberg.properties.get("delta.columnMapping.mode") != "name":
            self.table.sql("ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')")

    def do_append(self):
        schema = self.rows_at(self.table.version).schema
        values = {"id": "id", "part": "int(id % 3)"}
        select = (
            values.get(f.name, "array(id)" if pa.types.is_list(f.type) else "int(id)")
            for f in schema
        )
        self.table.sql(f"INSERT INTO $t SELECT {', '.join(select)} FROM {self.new_range()}")

    def do_delete(self):
        self.table.sql(f"DELETE FROM $t WHERE {self.some_rows()}")

    def do_update(self):
        self.table.sql(f"UPDATE $t SET n = -n WHERE {self.some_rows()}")

    def do_merge(self):
        self.table.sql(
            f"MERGE INTO $t t USING (FROM range(0, {self.new_ids().stop}, 7)) s ON t.id = s.id "
            "WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)"
        )

    def do_optimize(self):
        self.table.sql("OPTIMIZE $t")

    def do_restore(self):
        self.table.sql(f"RESTORE $t TO VERSION AS OF {self.past_version()}")

    def do_add_a_column(self):
        self.table.sql(f"ALTER TABLE $t ADD COLUMN {self.new_name()} INT AFTER id")

    def do_rename_a_column(self):
        if column := self.other_column():
            self.map_columns()
            self.table.sql(f"ALTER TABLE $t RENAME COLUMN {column} TO {self.new_name()}")

    def do_drop_and_add_a_column(self):
        if column := self.other_column():
            self.map_columns()
            self.table.sql(
                f"ALTER TABLE $t DROP COLUMN {column}", f"ALTER TABLE $t ADD COLUMN {column} INT"
            )

    def do_widen(self):
        if self.rows_at(self.table.version).schema.field("n").type == pa.int32():
            wider = self.rng.choice(["BIGINT", "DOUBLE", "DECIMAL(12, 2)"])
            self.table.sql(f"ALTER TABLE $t ALTER COLUMN n TYPE {wider}")

    def do_replace(self):
        self.create("REPLACE")


def test_a_walk_by_delta_rs(stored_table, seed, scale):
    DeltaRsWalk(stored_table, seed).run(rounds=2 * scale)


def test_a_walk_by_spark(spark_table, seed, scale):
    SparkWalk(spark_table, seed).run(rounds=scale)
