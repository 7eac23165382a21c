"""Expressions and queries mean in Tarn what they mean in Spark, and damaged ones fail cleanly."""

import random
import re
from pathlib import Path

import pytest

from tools.program import SqlError, Tarn, table_of

CASES = Path(__file__).with_name("dialect")
ROW = """VALUES (7, 5000000000L, 2.5D, 1.1F, CAST(12.35 AS DECIMAL(9, 2)), CAST(NULL AS INT), true,
    CAST(1234567.123456789012345678 AS DECIMAL(38, 18)), 'Hello World', X'414243',
    DATE '2024-01-31', TIMESTAMP '2024-01-31 13:04:05.123456', array(3, NULL, 1, 3),
    map('a', 1, 'b', 2), named_struct('x', 1, 'y', 'z'))
    AS t (i, l, d, f, m, n, b, w, s, bin, dt, ts, a, mp, st)"""
TABLES = """WITH p (k, g, v, m) AS (VALUES (1, 'a', 1.5D, 1.10), (2, 'a', 4D, 2.25),
    (3, 'b', 1.5D, 30.00), (4, NULL, NULL, NULL)),
    q (k, w) AS (VALUES (1, 'a'), (3, 'b'), (5, 'c'), (NULL, 'd'))"""


def lines(name):
    return [line for line in (CASES / name).read_text().splitlines() if not line.startswith("#")]


GROUPS = [line.split(" ; ") for line in lines("expressions.txt") if not line.startswith("!")]
[FAILURES] = [line[2:].split(" ; ") for line in lines("expressions.txt") if line.startswith("!")]
QUERIES = lines("queries.txt")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("dialect")) as started:
        yield started


def described(expressions):
    """A query of one row: the type and the text of each expression."""
    items = [f"typeof({e}), CAST(({e}) AS STRING)" for e in expressions]
    return f"SELECT {', '.join(items)} FROM {ROW}"


def in_tarn(server, query):
    try:
        return table_of(server.submit(query))[1:]
    except SqlError as error:
        return str(error)


def test_expressions_have_sparks_types_and_values(server, spark):
    differences = []
    for group in GROUPS:
        want = list(spark.sql(described(group)).first())
        if in_tarn(server, described(group)) == [want]:
            continue
        for i, expression in enumerate(group):
            got, its = in_tarn(server, described([expression])), want[2 * i : 2 * i + 2]
            differences += [f"{expression}: {got}, and in Spark {its}"] * (got != [its])
        assert differences, f"they differ only together: {group}"
    assert not differences, "\n".join(differences)


def test_what_fails_in_spark_fails(server, spark):
    from pyspark.errors import PySparkException

    for expression in FAILURES:
        query = f"SELECT {expression} FROM {ROW}"
        with pytest.raises(PySparkException):
            spark.sql(query).collect()
        assert server.submit(query)["status"].get("sql_state") in ("42000", "0A000"), expression


def test_queries_have_sparks_columns_and_rows(server, spark):
    differences = []
    for query in QUERIES:
        whole = f"{TABLES} SELECT * FROM ({query})"
        frame = spark.sql(whole)
        places = ", ".join(f"c{i}" for i in range(len(frame.columns)))
        as_text = f"SELECT string(struct(*)) FROM ({whole}) AS r ({places})"
        arrange = list if re.search(r"ORDER BY [^)]*(\(k\))?$", query) else sorted
        want = [(f.name, f.dataType.simpleString()) for f in frame.schema.fields]
        want += arrange(list(row) for row in spark.sql(as_text).collect())
        got = in_tarn(server, as_text)
        if isinstance(got, list):
            columns = server.submit(whole)["manifest"]["schema"]["columns"]
            types = [(c["name"], c["type_text"].lower().replace(" ", "")) for c in columns]
            got = types + arrange(got)
        differences += [f"{query}\n  {got}\n  {want}"] * (got != want)
    assert not differences, "\n".join(differences)


def test_every_function_is_compared_with_spark(server):
    text = (CASES / "expressions.txt").read_text() + (CASES / "queries.txt").read_text()
    used = set(re.findall(r"\w+", text.lower()))
    names = {row["function"] for row in server.sql("SHOW SYSTEM FUNCTIONS")}
    # These are Databricks' alone, or say who asks and where: see queries.sql.
    elsewhere = {"charindex", "iff", "getdate", "is_member", "is_account_group_member", "user"}
    elsewhere |= {"current_user", "session_user", "typeof"}
    elsewhere |= {"current_catalog", "current_database", "current_schema"}
    assert names - used == elsewhere


def test_what_cannot_have_sparks_meaning_is_refused(server):
    for expression, message in [
        ("hash(1)", "there is no function hash"),
        ("sha2('a', 512)", "only 256 bits"),
        ("regexp_replace('abc', '.*', 'x')", "can match nothing"),
        ("regexp_replace('1234\\n', '\\\\d$', '*')", "ends in a line break"),
        ("'a' RLIKE '[a-z&&[^b]]'", "a class within a class"),
        ("'a' RLIKE 'a(?=b)'", "(?="),
        ("'É' RLIKE '(?i)é'", "letters beyond ASCII"),
        ("s RLIKE s", "must be a constant"),
        ("date_format(ts, 'YYYY-ww')", "YYYY is not supported"),
        ("to_date('69', 'yy')", "yy is not supported"),
        ("from_utc_timestamp(ts, '+02:00')", "by its region"),
        ("get_json_object(s, '$.a[*]')", "a path to one value"),
        ("to_timestamp('12', 'hh')", "h without a"),
        ("split('aaa', '^a')", "split takes no pattern with ^"),
        ("regexp_replace(s, r'\\b\\w*', 'x')", "can match nothing"),
        ("'a\\r' RLIKE 'a$'", "ends in a line break"),
        ("s RLIKE '(?ms)a.b'", "this flag"),
        ("round(1e-25, 26)", "at most 18 places"),
        ("from_json('[1.5]', 'ARRAY<INT>')", "does not fit its type"),
        ("explode(a), count(*) OVER ()", "takes no generator"),
        ("count(*) AS c, (SELECT c FROM range(5))", "a subquery cannot use c"),
        ("rand(1)", "rand cannot take (INT)"),
        ("rand() AS r, r + 1", "is random"),
    ]:
        assert message in in_tarn(server, f"SELECT {expression} FROM {ROW}"), expression


def test_a_path_reads_a_string_as_json(server):
    """Spark takes only a variant here."""
    text = """'{"Store": {"fruit": [{"n": 8}, "pear"], "none": null}}'"""
    paths = ["store.fruit[0].n::int", "STORE.fruit[1]", "store.fruit[0]", "store.none", "x.y"]
    query = f"SELECT {', '.join('j:' + path for path in paths)} FROM VALUES ({text}), ('{{') t (j)"
    assert in_tarn(server, query) == [["8", "pear", '{"n":8}', None, None], [None] * 5]


def test_a_functions_argument_does_not_count_the_rows_of_its_subquery(server):
    server.sql("CREATE SCHEMA default")
    server.sql(
        "CREATE FUNCTION plus(n BIGINT) RETURNS BIGINT RETURN (SELECT n + min(id) FROM range(9))"
    )
    assert in_tarn(server, "SELECT plus(c) FROM (SELECT count(*) c FROM range(2))") == [["2"]]
    assert "select it first" in in_tarn(server, "SELECT plus(count(*)) FROM range(2)")


def test_limits_of_size_and_nesting(server):
    doubling = ", ".join(f"c{i} || c{i} AS c{i + 1}" for i in range(40))
    large = "nullif(" * 15 + "id" + ", 1)" * 15  # about 2 MB, written out
    wide = f"SELECT struct({'1, ' * 2000} 1) s"
    sums, cells = "sum(id), " * 500, "1, " * 5000
    for query, message in [
        (f"SELECT {large} FROM range(1) GROUP BY {'1, ' * 20000} 1", "is over 16"),
        (f"SELECT 1 FROM range(1) ORDER BY {f'{large}, ' * 500} 1", "to translate"),
        (f"WITH w AS ({wide}) " + "SELECT 1 FROM w UNION ALL " * 5000 + "SELECT 1", "translate"),
        (f"FROM range(1) PIVOT ({sums} sum(1) FOR id IN ({cells} 1))", "PIVOT's aggregates"),
        ("SELECT array_repeat(named_struct(repeat('a', 9999), 1), 1000000)", "a row of a result"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "nests at most 200"),
        ("SELECT 1" + " + 1" * 5000, "nests at most 200"),
        ("SELECT " + "NOT " * 5000 + "true", "nests at most 200"),
        ("SELECT * FROM " + "(" * 5000 + "t" + ")" * 5000, "nests at most 200"),
        ("SELECT 1 FROM range(1)" + ", range(1)" * 5000, "nests at most 200"),
        ("SELECT 1" + " UNION SELECT 1 EXCEPT SELECT 1" * 500, "nests at most 200"),
        ("SELECT CAST(NULL AS " + "ARRAY<" * 5000 + "INT" + ">" * 5000 + ")", "nests at most 100"),
        ("SELECT *, * FROM (" * 30 + "SELECT 1" + ")" * 30, "at most 10000 columns"),
        ("SELECT struct(s, s AS t) s FROM (" * 40 + "SELECT 1 s" + ")" * 40, "at most"),
        (f"SELECT 'a' AS c0, {doubling}", "is over 16"),
        (f"SELECT true AS c0, {doubling.replace('||', 'AND')}", "is over 16"),
        (f"SELECT {'s, ' * 5000} 1 FROM (SELECT struct({'1, ' * 2000} 1) s)", "is over 16"),
    ]:
        status = server.submit(query)["status"]
        assert status.get("sql_state") == "54000", (query[:60], status)
        assert message in status["error"]["message"]
    assert "has at most 256" in in_tarn(server, "SELECT 'a' RLIKE repeat('.', 9000000)")
    alternatives = " OR ".join(f"id = {i}" for i in range(1500))
    assert in_tarn(server, f"SELECT count(*) FROM range(9) WHERE {alternatives}") == [["9"]]
    assert in_tarn(server, "SELECT 0" + " + 1" * 190) == [["190"]]
    assert len(in_tarn(server, "SELECT 1" + " UNION ALL SELECT 1" * 299)) == 300


def test_damaged_queries_fail_in_an_orderly_way(server, seed, scale):
    """DuckDB must be able to parse whatever Tarn writes, and must find every name in it."""
    rng = random.Random(seed)
    texts = [(e, f"SELECT {{}} FROM {ROW}") for group in GROUPS for e in group]
    texts += [(query, TABLES + " SELECT * FROM ({})") for query in QUERIES] * 10
    cases = [(re.findall(r"[\w.]+|'[^']*'|\S", text), frame) for text, frame in texts]
    succeeded = 0
    for _ in range(600 * scale):
        words, frame = rng.choice(cases)
        words, at = list(words), rng.randrange(len(words))
        words[at : at + rng.randrange(2)] = [rng.choice(rng.choice([words, rng.choice(cases)[0]]))]
        query = frame.format(" ".join(words))
        if re.search("repeat|space|sequence|range|pad", query) and re.search(r"\bl\b|\d{4}", query):
            continue  # these would only be large
        status = server.submit(query)["status"]
        message = status.get("error", {}).get("message", "")
        assert status.get("sql_state") != "XX000", (query, message)
        assert not re.search(r"Parser Error|Catalog Error|__[a-z]", message), (query, message)
        succeeded += not message
    assert succeeded > 20
