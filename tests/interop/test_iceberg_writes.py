"""Tarn's SQL writes Iceberg tables of each format, and other engines read and then write them."""

import uuid

import pytest

from tools.minio import BUCKET

import engines as clients
from engines import JAVA_SOURCES, NAMESPACE, java

MARKING = ", ".join(f"'write.{verb}.mode' = 'merge-on-read'" for verb in ("delete", "update"))


@pytest.fixture(scope="module")
def places(request, tarn, minio, tmp_path_factory):
    """For each storage, a server and its clients. Spark joins in if the run has it anyway."""
    has_spark = any("spark" in item.fixturenames for item in request.session.items)
    bucket = ["--storage", f"s3://{BUCKET}/written"]
    with (
        tarn.serve(tmp_path_factory.mktemp("disk")) as disk,
        tarn.serve(tmp_path_factory.mktemp("s3"), *bucket) as s3,
    ):
        found = {}
        for kind, server in {"disk": disk, "s3": s3}.items():
            server.sql(f"CREATE SCHEMA main.{NAMESPACE}")
            engines = {
                "py": clients.PyIceberg(server, minio),
                "duck": clients.DuckDB(server, minio),
            }
            if has_spark:
                engines["spark"] = clients.Spark(server, minio, request.getfixturevalue("spark"))
            found[kind] = server, engines
        yield found


class Written:
    def __init__(self, server, engines):
        self.server, self.engines, self.name = server, engines, f"t_{uuid.uuid4().hex[:8]}"

    def sql(self, *statements):
        full = f"{NAMESPACE}.{self.name}"
        return [self.server.sql(statement.replace("$t", full)) for statement in statements][-1]

    def create(self, version, clauses=""):
        settings = f"'format-version' = {version}" + (f", {MARKING}" if version > 1 else "")
        self.sql(
            f"CREATE TABLE $t (id BIGINT, name STRING) USING ICEBERG {clauses} "
            f"TBLPROPERTIES ({settings})"
        )

    def load(self):
        return self.engines["py"].load(self.name)

    def head(self):
        return self.load().current_snapshot().snapshot_id

    def expect(self, rows, snapshot_id=None, excused=()):
        readers = {key: one for key, one in self.engines.items() if key not in excused}
        found = {key: one.rows(self.name, snapshot_id) for key, one in readers.items()}
        assert found == dict.fromkeys(readers, sorted(rows))


@pytest.fixture
def t(places):
    return Written(*places["disk"])


@pytest.mark.parametrize(("storage", "version"), [("disk", 1), ("s3", 2), ("disk", 3)])
def test_a_tables_life(places, storage, version):
    t = Written(*places[storage])
    t.create(version, "PARTITIONED BY (bucket(2, id))")
    first = [(n, f"row {n}") for n in range(6)]
    t.sql(f"INSERT INTO $t {clients.values(first)}")
    first_id = t.head()
    t.sql("DELETE FROM $t WHERE id = 1", "DELETE FROM $t WHERE id = 2")
    t.sql("UPDATE $t SET name = 'new' WHERE id = 0")
    rows = [(0, "new"), *first[3:]]
    t.expect(rows)
    assert (t.load().current_snapshot().summary["total-delete-files"] != "0") == (version > 1)

    writer = t.engines.get("spark") or t.engines["duck" if version > 1 else "py"]
    writer.append(t.name, [(6, "theirs")])
    writer.delete(t.name, 3)
    t.sql("ALTER TABLE $t RENAME COLUMN name TO label", "ALTER TABLE $t ADD COLUMN score INT")
    t.sql(
        "INSERT INTO $t VALUES (7, 'ours', 70)", "OPTIMIZE $t", "ALTER TABLE $t REWRITE MANIFESTS"
    )
    t.expect([(*row, None) for row in [(0, "new"), *first[4:], (6, "theirs")]] + [(7, "ours", 70)])

    t.sql("CREATE OR REPLACE TABLE $t USING ICEBERG AS SELECT 8L AS id, true AS label")
    t.expect([(8, True)])
    t.expect(first, first_id)
    t.sql(f"RESTORE TABLE $t TO VERSION AS OF {first_id}", "INSERT INTO $t VALUES (9, 'last')")
    t.expect([*first, (9, "last")])
    assert t.load().format_version == version
    operations = [row["operation"] for row in t.sql("DESCRIBE HISTORY $t")]
    assert operations[:2] + operations[-3:] == ["WRITE", "RESTORE", "DELETE", "DELETE", "WRITE"]


def test_nested_columns_are_added_renamed_and_dropped(t):
    t.sql(
        "CREATE TABLE $t (id INT, s STRUCT<a: INT, b: INT>, l ARRAY<STRUCT<x: INT>>) USING ICEBERG",
        "INSERT INTO $t VALUES (1, named_struct('a', 2, 'b', 3), array(named_struct('x', 4)))",
        "ALTER TABLE $t RENAME COLUMN S.A TO c",
        "ALTER TABLE $t DROP COLUMN s.b",
        "ALTER TABLE $t ADD COLUMNS (s.b STRING FIRST, l.element.y INT)",
    )
    (row,) = t.load().scan().to_arrow().to_pylist()
    assert row == {"id": 1, "s": {"b": None, "c": 2}, "l": [{"x": 4, "y": None}]}
    assert list(row["s"]) == ["b", "c"]


def test_bounds_are_as_short_as_the_table_asks_and_still_find_their_rows(t):
    t.sql(
        "CREATE TABLE $t (a STRING, secret STRING, d DOUBLE) USING ICEBERG "
        "TBLPROPERTIES ('write.metadata.metrics.column.secret' = 'counts')",
        "ALTER TABLE $t RENAME COLUMN secret TO hidden",
        f"INSERT INTO $t VALUES ('{'x' * 40}', 'password', 1.5)",
    )
    (task,) = t.load().scan(f"a = '{'x' * 40}'").plan_files()
    assert task.file.lower_bounds[1] == b"x" * 16
    assert len(task.file.upper_bounds[1]) <= 16
    assert (set(task.file.lower_bounds), task.file.nan_value_counts) == ({1, 3}, {3: 0})


def test_files_of_an_older_spec_are_deleted_from_and_compacted(t):
    t.create(2, "PARTITIONED BY (name)")
    t.engines["py"].append(t.name, [(1, "a"), (2, "a"), (3, "b")])
    with t.load().update_spec() as update:
        update.remove_field("name").add_field("id", "truncate[10]")
    t.sql("INSERT INTO $t VALUES (4, 'c')", "DELETE FROM $t WHERE id = 1")
    t.expect(rows := [(2, "a"), (3, "b"), (4, "c")])
    t.sql("OPTIMIZE $t FULL")
    t.expect(rows)
    assert t.load().current_snapshot().summary["total-delete-files"] == "0"


@pytest.mark.usefixtures("spark")
def test_rows_keep_their_ids_through_an_upgrade_an_update_and_a_compaction(t):
    def lineage():
        found = t.engines["spark"].run("SELECT id, _row_id FROM $t", t.name)
        return dict(map(tuple, found))

    t.create(2)
    t.sql("INSERT INTO $t VALUES (1, 'a'), (2, 'b'), (3, 'c')", "DELETE FROM $t WHERE id = 1")
    t.sql(
        "ALTER TABLE $t SET TBLPROPERTIES ('format-version' = 3)", "INSERT INTO $t VALUES (4, 'd')"
    )
    before = lineage()
    assert len(set(before.values()) - {None}) == 3
    t.sql("UPDATE $t SET name = 'B' WHERE id = 2")
    t.expect([(2, "B"), (3, "c"), (4, "d")])
    t.sql("OPTIMIZE $t")
    t.engines["spark"].append(t.name, [(5, "e")])
    after = lineage()
    assert after.pop(5) not in before.values()
    assert after == before


def check_changes_beside_equality_deletes(t, rows):
    """The first file also holds (1, 'a') and (2, 'b'), which must not count or come back."""
    head = t.head()
    one, two, three, four = rows
    merge = (
        "MERGE INTO $t t USING (VALUES ('a'), ('c')) s (name) ON t.name = s.name "
        "WHEN MATCHED THEN UPDATE SET id = 2 "
        "WHEN NOT MATCHED THEN INSERT (id, name) VALUES (1, name)"
    )
    for mode in "copy-on-write", "merge-on-read":
        t.sql(f"ALTER TABLE $t SET TBLPROPERTIES ('write.delete.mode' = '{mode}')")
        for statement, count, after in [
            ("DELETE FROM $t WHERE name IN ('b', 'c')", 1, [one, two, four]),
            ("DELETE FROM $t WHERE id <= 3", 3, [four]),
            ("UPDATE $t SET id = id - 1 WHERE id > 1", 3, [one, (1, "again"), (2, "c"), (3, "D")]),
            (merge, 2, [one, (1, "a"), two, (2, "c"), four]),
            (
                "INSERT INTO $t REPLACE WHERE id = 1 VALUES (1, 'z')",
                1,
                [(1, "z"), two, three, four],
            ),
        ]:
            assert t.sql(statement)[0]["num_affected_rows"] == str(count), statement
            t.expect(after, excused=["py"])
            t.sql(f"RESTORE TABLE $t TO VERSION AS OF {head}")


@pytest.mark.usefixtures("spark")
def test_equality_deletes_keep_their_meaning_through_changes(t):
    t.create(2)
    t.sql("INSERT INTO $t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    # The jars below have no zstd.
    t.sql("ALTER TABLE $t SET TBLPROPERTIES ('write.parquet.compression-codec' = 'gzip')")
    table = (t.server.rest_uri, t.server.token, f"{NAMESPACE}.{t.name}")
    jars = ["spark/*", "kit/*"]
    run = java("java", jars, JAVA_SOURCES / "Upsert.java", *table, "1=A,4=d,4=D", "2")
    assert run.returncode == 0, run.stderr
    t.sql("INSERT INTO $t VALUES (2, 'again')", "ALTER TABLE $t REWRITE MANIFESTS")
    rows = [(1, "A"), (2, "again"), (3, "c"), (4, "D")]
    t.expect(rows, excused=["py"])  # PyIceberg refuses equality deletes
    check_changes_beside_equality_deletes(t, rows)
    t.sql("OPTIMIZE $t")
    t.expect(rows)
    assert t.load().current_snapshot().summary["total-delete-files"] == "0"
