"""An Iceberg table of 100,000 files, published as Delta."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.iceberg_java import compile_program
from tools.program import Server, Tarn

FORMATS = "'delta.universalFormat.enabledFormats'"
ALTER = "ALTER TABLE lake.big"
# As BigPlans.java describes each file.
ROWS, FILE_BYTES = 1000, 120_000


def write_model(path: Path) -> None:
    kinds = [pa.int64(), pa.string(), pa.float64()]
    columns = [("id", pa.int64()), ("day", pa.int32())]
    columns += [(f"c{id}", kinds[id % 3]) for id in range(3, 21)]
    schema = pa.schema(
        pa.field(*column, metadata={"PARQUET:field_id": str(id)})
        for id, column in enumerate(columns, 1)
    )
    rows = pa.table([pa.array([0] * ROWS).cast(field.type) for field in schema], schema=schema)
    pq.write_table(rows, path, store_schema=False)
    data = path.read_bytes()
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    path.write_bytes(data[:footer] + bytes(FILE_BYTES - len(data)) + data[footer:])


def fill(run: Run, server: Server, files: int) -> Path:
    """Iceberg's Java library commits the table. Returns its folder."""
    write_model(model := run.folder / "model.parquet")
    server.sql("CREATE SCHEMA lake")
    server.sql("ALTER SCHEMA lake DISABLE PREDICTIVE OPTIMIZATION")
    command = compile_program(Path(__file__).with_name("BigPlans.java"), run.folder, "-Xmx4g")
    command += [server.rest_uri, server.token, str(files), str(model)]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    server.sql(f"{ALTER} SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')")
    return Path(server.catalog().load_table("lake.big").location().removeprefix("file://"))


def publish(server: Server) -> None:
    answer = server.sql(f"{ALTER} SET TBLPROPERTIES ({FORMATS} = 'delta')")
    if "is published as Delta" not in str(answer):
        raise RuntimeError(answer)


def lag_ms(server: Server, log: Path, statement: str) -> float:
    """From the statement's answer until the log has the commit."""
    newest = max(int(file.stem) for file in log.glob("*.json"))
    commit = log / f"{newest + 1:020}.json"
    server.sql(statement)
    started = time.perf_counter()
    while not commit.exists():
        if time.perf_counter() - started > 60:
            raise RuntimeError(f"{statement} was not published")
        time.sleep(0.0005)
    ms = (time.perf_counter() - started) * 1000
    server.sql(f"{ALTER} SET TBLPROPERTIES ({FORMATS} = 'delta')")  # waits for the job's end
    return ms


@benchmark
def as_delta(run: Run) -> Iterator[Figure]:
    """Publish an Iceberg table of 100,000 files as Delta, and then small commits to it."""
    files, home = run.size(100_000), run.folder / "tarn"
    with Tarn().serve(home) as server:
        table = fill(run, server, files)
    log = table / "_delta_log"

    def first_ms() -> float:
        with Tarn().serve(home) as cold:
            cold.sql(f"{ALTER} UNSET TBLPROPERTIES ({FORMATS})")
        shutil.rmtree(log, ignore_errors=True)
        with Tarn().serve(home) as cold:
            return milliseconds(lambda: publish(cold))

    def opening_ms() -> float:
        return milliseconds(lambda: DeltaTable(table))

    first, opening = medians(run.rounds(3), first_ms, opening_ms)
    if len(DeltaTable(table).file_uris()) != files:
        raise RuntimeError("the log lacks files")
    yield Figure(f"first publication of {files:,} files", first, "ms", opening, "delta-rs opens it")

    with Tarn().serve(home) as server:
        append = "INSERT INTO lake.big (id, day) VALUES (-1, -1), (-2, -1)"
        delete = "DELETE FROM lake.big WHERE id = -1"
        turns = (lambda s=s: lag_ms(server, log, s) for s in (append, delete))
        times = medians(run.rounds(15), *turns)
    for what, ms in zip(("append a file", "delete a row"), times, strict=True):
        yield Figure(what, ms, "ms", opening, "delta-rs opens it", at_most=1 / 10)
