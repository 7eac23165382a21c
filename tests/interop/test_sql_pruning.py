"""Skipping files never changes a query's rows, and views pass between Tarn and Spark."""

import random

import pytest

from tools.program import SqlError

import engines

VALUES = {
    "n": ["1", "2", "3", "-1", "NULL"],
    "m": ["1.5", "2.0", "2.55", "NULL"],
    "d": ["0D", "-0D", "1.5D", "double('nan')", "NULL"],
    "s": ["''", "'a'", "'ab'", "'b'", "NULL"],
    "t": ["TIMESTAMP '2024-01-01'", "TIMESTAMP '2024-01-01 23:00'", "DATE '2024-01-02'", "NULL"],
}
SOURCES = [
    "{a} a {join} JOIN {b} b ON a.n = b.n AND {on}",
    "{a} a {join} JOIN (SELECT x.n, y.m, y.d, x.s, y.t FROM {b} x LEFT JOIN {a} y USING (n)) b"
    " ON {on}",
    "(SELECT DISTINCT * FROM {a}) a {join} JOIN {b} b USING (s)",
]


def condition(rng, depth=2):
    if depth > 0 and rng.random() < 0.6:
        form = rng.choice(["{} AND {}", "{} OR {}", "NOT {}", "{} IS NOT TRUE", "{} IS FALSE"])
        return f"({form.format(condition(rng, depth - 1), condition(rng, depth - 1))})"
    name = rng.choice(list(VALUES))
    column = f"{rng.choice('ab')}.{name}"
    x, y = rng.choices(VALUES[rng.choice("nm") if name in "nm" else name], k=2)
    if name == "t" and rng.random() < 0.5:
        column, x, y = f"date({column})", f"date({x})", f"date({y})"
    operator = rng.choice(["=", "<>", "<", "<=", ">", ">=", "<=>"])
    tests = [f"{column} {operator} {x}", f"{x} {operator} {column}", f"{column} IS NULL"]
    tests += [f"{column} IN ({x}, {y})", f"{column} BETWEEN {x} AND {y}"]
    return f"({rng.choice(tests + [f'{column} LIKE "a%"'] * (name == 's'))})"


def test_random_conditions_keep_every_file_that_matters(serve, seed, scale):
    rng, server, unpruned = random.Random(seed), serve(), {}
    server.sql("CREATE SCHEMA default")
    for table, kind in ("a", "DELTA"), ("b", "ICEBERG"):
        columns = "n INT, m DECIMAL(4, 2), d DOUBLE, s STRING, t TIMESTAMP"
        server.sql(f"CREATE TABLE {table} ({columns}) USING {kind}")
        rows = [f"({', '.join(map(rng.choice, VALUES.values()))})" for _ in range(8)]
        for row in rows:
            server.sql(f"INSERT INTO {table} VALUES {row}")
        # LIMIT stands between a condition and the files.
        unpruned[table] = f"(SELECT * FROM {table} LIMIT 99)"
    skipped = 0
    for _ in range(60 * scale):
        parts = {"join": rng.choice(["INNER", "LEFT", "RIGHT", "FULL"]), "on": condition(rng, 1)}
        query = f"SELECT a.*, b.* FROM {rng.choice(SOURCES)} WHERE {condition(rng)}"
        pruned, whole = query.format(a="a", b="b", **parts), query.format(**unpruned, **parts)
        got, want = (server.submit(text)["result"]["data_array"] for text in (pruned, whole))
        assert sorted(map(str, got)) == sorted(map(str, want)), pruned
        skipped += any("8 of 8" not in row["plan"] for row in server.sql(f"EXPLAIN {pruned}"))
    assert skipped > 15


def test_a_join_takes_no_rows_from_beneath_a_limit(serve):
    server = serve()
    server.sql("CREATE SCHEMA default")
    server.sql("CREATE TABLE t AS SELECT string(id) AS s FROM range(1000, 9000)")
    server.sql("CREATE TABLE u AS SELECT '8000' AS s")
    first = "SELECT DISTINCT s FROM t ORDER BY s LIMIT 5000"
    for _ in range(10):
        assert server.sql(f"SELECT s FROM ({first}) JOIN u USING (s)") == []


def test_spark_and_tarn_read_each_others_views(serve, spark, minio):
    server = serve()
    server.sql("CREATE SCHEMA s")
    server.sql("CREATE TABLE s.t USING ICEBERG AS SELECT id, array(id) AS a FROM range(3)")
    server.sql("CREATE VIEW s.ours (k, l) COMMENT 'c' AS SELECT id + 1, a FROM s.t WHERE id > 1")
    catalog = engines.Spark(server, minio, spark).catalog
    assert [tuple(row) for row in spark.sql(f"TABLE {catalog}.s.ours").collect()] == [(3, [2])]

    spark.sql(f"CREATE VIEW {catalog}.s.foreign AS SELECT id FROM {catalog}.s.t")
    with pytest.raises(SqlError, match=f"Catalog does not exist: {catalog}.*engine's own name"):
        server.sql("TABLE s.foreign")
    spark.sql(f"USE {catalog}.s")
    try:
        spark.sql("CREATE VIEW theirs (n, mean) AS SELECT count(*), avg(id / 2.0) FROM t")
        [row] = spark.sql("TABLE theirs").collect()
    finally:
        spark.sql("USE spark_catalog.default")
    assert server.sql("TABLE s.theirs") == [{"n": "3", "mean": str(row.mean)}]
