"""Compares what an Iceberg reader answers with the rows that the table holds."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tools.readers import Column, Filter, Reader

PROBED_COLUMNS = 12
LARGE_TABLE = 50_000  # compared in Arrow, which cannot sort nested columns


def plain(value: Any) -> Any:
    """A hashable form that ignores how a reader labels zones and orders struct fields."""
    if isinstance(value, dict):
        return tuple(sorted((key, plain(item)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC).replace(tzinfo=None)
    return "NaN" if value != value else value


def leaves(table: pa.Table, parent: Column = ()) -> Iterator[tuple[Column, pa.ChunkedArray]]:
    for name, values in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_struct(values.type):
            inner = pa.table(values.flatten(), names=[field.name for field in values.type])
            yield from leaves(inner, (*parent, name))
        elif not pa.types.is_nested(values.type) and not pa.types.is_binary(values.type):
            yield (*parent, name), values


def literal(value: Any, kind: pa.DataType) -> str:
    if isinstance(value, dt.datetime):
        return str(plain(value).isoformat()) + ("+00:00" if kind.tz else "")
    return format(value, "f") if pa.types.is_decimal(kind) else str(value)


def difference(rows: pa.Table, expected: pa.Table) -> str | None:
    if (rows.num_rows, rows.column_names) != (expected.num_rows, expected.column_names):
        return f"{rows.num_rows} rows for {expected.num_rows}, in columns {rows.column_names}"
    if rows.num_rows > LARGE_TABLE:
        order = [(name, "ascending") for name in rows.column_names]
        same = rows.cast(expected.schema).sort_by(order).equals(expected.sort_by(order))
        return None if same else "other values"
    for names in [*([name] for name in rows.column_names), rows.column_names]:
        want, got = (Counter(map(plain, t.select(names).to_pylist())) for t in (expected, rows))
        if want != got:
            return f"{next(iter(got - want))} in place of {next(iter(want - got))}"
    return None


def wrong_answers(reader: Reader, expected: pa.Table, probe: bool) -> Iterator[str]:
    if wrong := difference(reader.rows(), expected):
        yield wrong
    questions: dict[Filter | None, int] = {None: expected.num_rows}
    for column, values in list(leaves(expected))[: PROBED_COLUMNS if probe else 0]:
        questions[Filter(column, None)] = values.null_count
        if pa.types.is_floating(values.type) and pc.any(pc.is_nan(values)).as_py():
            continue  # engines disagree on where NaN sorts
        ends = list(pc.min_max(values).as_py().values())
        for value in filter(lambda end: end is not None, ends):
            matches = pc.sum(pc.equal(values, pa.scalar(value, values.type))).as_py()
            questions[Filter(column, literal(value, values.type))] = matches
        answer = reader.extremes(column)
        if answer is not None and (seen := plain([c[0].as_py() for c in answer])) != plain(ends):
            yield f"MIN and MAX of {'.'.join(column)} are {seen}, not {plain(ends)}"
    for where, count in questions.items():
        if (answered := reader.count(where)) != count:
            yield f"{answered} rows for {count} where {where or 'true'}"


def ask(
    reader: Reader,
    metadata: str,
    expected: pa.Table,
    snapshot_id: int | None = None,
    probe: bool = True,
) -> str | None:
    """The reader's first wrong answer or error, if any.

    It is asked for all rows and COUNT(*). To `probe` is to ask also for each column's MIN and MAX,
    and the rows that equal either or are null: those catch unsafe bounds.
    """
    try:
        reader.open(metadata, snapshot_id)
        return next((f"WRONG: {answer}" for answer in wrong_answers(reader, expected, probe)), None)
    except Exception as error:
        root_cause = str(error).rpartition("Caused by: ")[2]  # in a trace from Java
        return f"error: {type(error).__name__}: {root_cause}"
