"""Seeded schemas and values: readers find every row, whatever the writer's statistics say."""

import datetime as dt
import random
from decimal import Decimal

import pyarrow as pa
import pytest

pytestmark = pytest.mark.soak

LETTERS = "az\x7f~é\ufffd😀\U0010ffff '\"\\"


def integer(bits):
    return lambda rng: rng.randrange(-(limit := 2 ** rng.choice([3, bits - 1])), limit)


def decimal(digits, scale):
    def value(rng):
        limit = 10 ** rng.randint(1, digits)
        return Decimal(f"{rng.randrange(1 - limit, limit)}E-{scale}")

    return value


def text(rng):
    """Often about as long as the prefixes that writers keep."""
    stem = rng.choice(LETTERS) * rng.choice([0, 15, 30, 62])
    return stem + "".join(rng.choices(LETTERS, k=rng.randint(1, 4)))


def moment(rng):
    year = rng.choice([1000, 1900, 1969, 1970, 2024, 2300, 9998])
    return dt.datetime(year, 1, 1) + dt.timedelta(microseconds=rng.randrange(365 * 86_400 * 10**6))


VALUES = {
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.int8(): integer(8),
    pa.int32(): integer(32),
    pa.int64(): integer(64),
    pa.float32(): lambda rng: rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30),
    pa.float64(): lambda rng: rng.uniform(-1, 1) * 10 ** rng.randint(-300, 300),
    **{pa.decimal128(*d): decimal(*d) for d in [(5, 2), (18, 0), (18, 9), (38, 0), (38, 18)]},
    pa.string(): text,
    pa.binary(): lambda rng: rng.randbytes(rng.choice([1, 40])),
    pa.date32(): lambda rng: moment(rng).date(),
    pa.timestamp("us"): moment,
    pa.timestamp("us", "UTC"): moment,
}


def random_type(rng, depth=0):
    choice = rng.random() if depth < 2 else 1
    if choice < 0.15:
        return pa.struct({name: random_type(rng, depth + 1) for name in "ab"})
    return pa.list_(random_type(rng, depth + 1)) if choice < 0.25 else rng.choice(list(VALUES))


def random_value(rng, kind):
    if pa.types.is_list(kind):  # never null, as PyIceberg reads some null lists as empty
        return [random_value(rng, kind.value_type) for _ in range(rng.randrange(3))]
    if rng.random() < 0.2:
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type) for field in kind}
    return VALUES[kind](rng)


def random_files(rng, count):
    schema = pa.schema({f"c{n}": random_type(rng) for n in range(8)})
    for _ in range(count):
        rows = range(rng.randint(1, 4))
        yield pa.table({f.name: [random_value(rng, f.type) for _ in rows] for f in schema}, schema)


def test_tables_by_delta_rs(new_table, seed, scale):
    rng = random.Random(seed)
    for n in range(2 * scale):
        table, files = new_table(f"t{n}"), list(random_files(rng, 3))
        as_struct = rng.choice(["true", "false"])
        for rows in files:
            table.append(rows, configuration={"delta.checkpoint.writeStatsAsStruct": as_struct})
        if n % 2:
            table.delta().create_checkpoint()
        table.publish(expected=pa.concat_tables(files), probe=True)


def test_tables_by_spark(spark_table, spark, spark_settings, seed, scale):
    rng = random.Random(seed)
    spark_settings({"spark.sql.files.maxRecordsPerFile": 2})
    for n in range(scale):
        rows = pa.concat_tables(random_files(rng, 3))
        spark.createDataFrame(rows).createOrReplaceTempView("drawn")
        spark_table.create_as(
            "SELECT * FROM drawn",
            verb="CREATE OR REPLACE",
            columnMapping__mode=rng.choice(["none", "name"]) if n == 0 else "name",
            checkpointInterval=1,
            checkpoint__writeStatsAsJson=rng.random() < 0.5,
        )
        spark_table.sync().assert_reads(rows, probe=True)
