"""INSERT, UPDATE, DELETE and MERGE on every kind of table, against scripts and a model."""

import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from tools import ROOT
from tools.program import SqlError

from engines import NAMESPACE
from test_sql_scripts import Run, run_script
from writing import KINDS, Written, files_of

SCRIPTS = ROOT / "tests/sql/writes"


@pytest.fixture(scope="module")
def server(tarn, tmp_path_factory):
    with tarn.serve(tmp_path_factory.mktemp("server")) as started:
        started.sql(f"CREATE SCHEMA {NAMESPACE}")
        started.sql(f"ALTER SCHEMA {NAMESPACE} DISABLE PREDICTIVE OPTIMIZATION")
        yield started


def pytest_generate_tests(metafunc):
    if "walked" in metafunc.fixturenames:
        short = ["delta-vectors", "iceberg3"]
        metafunc.parametrize("walked", KINDS if metafunc.config.option.long else short)


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ("insert", "delta-vectors"),
        ("insert", "iceberg2"),
        ("change", "delta"),
        ("change", "iceberg3-vectors"),
    ],
)
def test_script(script, kind, tmp_path):
    run = Run(tmp_path)
    run.values |= {"using": KINDS[kind].using, "properties": KINDS[kind].properties}
    run.server.sql("CREATE SCHEMA IF NOT EXISTS default")
    run_script(run, SCRIPTS / f"{script}.sql")


def test_only_files_with_changed_rows_are_read_or_touched(server):
    table = Written(server, "delta-ids", "id BIGINT, p BIGINT", "PARTITIONED BY (p)")
    table.sql("INSERT INTO $t SELECT id, id DIV 10 FROM range(40)")
    first, second, third, _ = sorted(files_of(table))
    first.unlink()
    assert table.sql("DELETE FROM $t WHERE p = 0") == [{"num_affected_rows": "10"}]
    second.unlink()
    table.sql("UPDATE $t SET id = -id WHERE id > 20 AND id % 100 = 25")
    table.sql("MERGE INTO $t t USING (SELECT 26 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE")
    third.unlink()
    assert len(files_of(table)) == 3
    assert table.sql("SELECT sum(id) AS n FROM $t WHERE p > 1") == [
        {"n": str(sum(range(20, 40)) - 76)}
    ]


def test_a_failed_statement_leaves_no_file(server):
    table = Written(server, "delta", "id INT NOT NULL")
    table.sql("INSERT INTO $t VALUES (1), (2)")
    before = files_of(table)
    with pytest.raises(SqlError, match="NOT NULL"):
        table.sql(
            "MERGE INTO $t t USING (VALUES (1), (NULL)) s (id) ON t.id = s.id "
            "WHEN MATCHED THEN UPDATE SET id = 3 WHEN NOT MATCHED THEN INSERT *"
        )
    assert files_of(table) == before


@pytest.mark.parametrize("kind", ["delta-vectors", "iceberg2"])
def test_updates_that_collide_are_run_again(server, kind):
    table = Written(server, kind, "id INT, n INT")
    table.sql("INSERT INTO $t VALUES (1, 0), (2, 0)")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(table.sql, ["UPDATE $t SET n = n + 1 WHERE id = 1"] * 6))
    assert table.sql("SELECT n FROM $t ORDER BY id") == [{"n": "6"}, {"n": "0"}]
    data = [file for file in files_of(table) if "_change_data" not in file.parts]
    assert len(data) == 7, "the attempts that lost leave no file"


@pytest.mark.parametrize("kind", ["delta-vectors", "iceberg2-deletes"])
def test_purge_rewrites_files_with_deleted_rows_or_dropped_columns(server, kind):
    table = Written(server, kind, "id INT, p INT, secret STRING", "PARTITIONED BY (p)")
    table.sql("INSERT INTO $t SELECT id, id % 3, 'x' FROM range(9)")
    table.sql("DELETE FROM $t WHERE id IN (0, 1)")

    def purge(where=""):
        before = files_of(table)
        table.sql(f"REORG TABLE $t {where} APPLY (PURGE)")
        new = [pq.read_metadata(file) for file in files_of(table) - before]
        return sorted((footer.num_rows, footer.num_columns) for footer in new)

    ((rows, columns),) = purge("WHERE p = 0")
    assert rows == 2
    assert purge() == [(2, columns)]
    assert purge() == []
    table.sql("ALTER TABLE $t DROP COLUMN secret")
    assert purge() == [(2, columns - 1), (2, columns - 1), (3, columns - 1)]
    assert purge() == []
    assert table.sql("SELECT sum(id) AS n FROM $t") == [{"n": "35"}]


def literal(value):
    return "NULL" if value is None else repr(value)


class Walk:
    """Each step returns a statement and its count of affected rows, and changes the model."""

    PARTS = (None, "a", "b/c", "d=%20")

    def __init__(self, seed):
        self.random, self.rows, self.next_id = random.Random(seed), {}, 0

    def new_rows(self, parts=PARTS):
        ids = range(self.next_id, self.next_id + self.random.randint(1, 12))
        self.next_id = ids.stop
        return {id: self.new_row(parts) for id in ids}

    def new_row(self, parts=PARTS):
        return self.random.choice(parts), self.random.choice([None, *range(5)])

    def values(self, rows):
        cells = (
            f"({id}, CAST({literal(p)} AS STRING), CAST({literal(n)} AS INT))"
            for id, (p, n) in rows.items()
        )
        return f"VALUES {', '.join(cells)}"

    def condition(self):
        """Its text, and the ids that pass it."""
        k, part = self.random.randrange(self.next_id + 1), self.random.choice(self.PARTS[1:])
        text, test = self.random.choice(
            [
                (f"id BETWEEN {k} AND {k + 6}", lambda id, p, n: k <= id <= k + 6),
                (f"id % 3 = {k % 3}", lambda id, p, n: id % 3 == k % 3),
                (f"p = '{part}'", lambda id, p, n: p == part),
                (f"p <> '{part}' AND id < {k}", lambda id, p, n: p not in (part, None) and id < k),
                (f"p IS NULL OR n = {k % 5}", lambda id, p, n: p is None or n == k % 5),
                (f"NOT n < {k % 5}", lambda id, p, n: n is not None and n >= k % 5),
            ]
        )
        return text, [id for id, row in self.rows.items() if test(id, *row)]

    def insert(self):
        self.rows |= (new := self.new_rows())
        return f"INSERT INTO $t {self.values(new)}", len(new)

    def replace(self):
        new = self.new_rows(["a"])
        self.rows = {id: row for id, row in self.rows.items() if row[0] != "a"} | new
        return f"INSERT INTO $t REPLACE WHERE p = 'a' {self.values(new)}", len(new)

    def delete(self):
        text, ids = self.condition()
        self.rows = {id: row for id, row in self.rows.items() if id not in ids}
        return f"DELETE FROM $t WHERE {text}", len(ids)

    def update(self):
        (text, ids), part = self.condition(), self.random.choice(self.PARTS)
        self.rows |= {id: (part, ((self.rows[id][1] or 0) + 1) % 5) for id in ids}
        return f"UPDATE $t SET p = {literal(part)}, n = (coalesce(n, 0) + 1) % 5 WHERE {text}", len(
            ids
        )

    def merge(self):
        old = self.random.sample(range(self.next_id), min(self.next_id, 6))
        source = {id: self.new_row() for id in old} | self.new_rows()
        text, stale = self.condition()
        gone = {id for id in self.rows if (source[id][1] is None if id in source else id in stale)}
        kept = {id: row for id, row in source.items() if id not in gone}
        self.rows = {id: row for id, row in self.rows.items() if id not in gone} | kept
        statement = (
            f"MERGE INTO $t t USING ({self.values(source)}) s (id, p, n) ON t.id = s.id "
            "WHEN MATCHED AND s.n IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET * "
            "WHEN NOT MATCHED THEN INSERT *"
        )
        return f"{statement} WHEN NOT MATCHED BY SOURCE AND {text} THEN DELETE", len(gone) + len(
            kept
        )

    def purge(self):
        return "REORG TABLE $t APPLY (PURGE)", None

    def step(self):
        steps = [self.insert, self.replace, self.delete, self.update, self.merge, self.purge]
        return self.random.choices(steps, [3, 1, 3, 3, 3, 1])[0]() if self.rows else self.insert()


@pytest.mark.soak
def test_a_random_walk_agrees_with_a_model(server, walked, seed, scale):
    partitions = "PARTITIONED BY (p)" if seed % 2 else ""
    table, walk = Written(server, walked, "id INT, p STRING, n INT", partitions), Walk(seed)
    for _ in range(12 * scale):
        statement, affected = walk.step()
        result = table.sql(statement)
        assert affected is None or result[0]["num_affected_rows"] == str(affected), statement
        found = [
            (int(r["id"]), r["p"], r["n"] and int(r["n"]))
            for r in table.sql("SELECT * FROM $t ORDER BY id")
        ]
        assert found == [(id, *walk.rows[id]) for id in sorted(walk.rows)], statement
