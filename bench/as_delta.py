"""An Iceberg table of 100,000 files, published as Delta."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyiceberg import manifest as mf
from pyiceberg.io.pyarrow import parquet_file_to_data_file
from pyiceberg.table.refs import SnapshotRefType
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate

from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.program import Server, Tarn

FORMATS = "'delta.universalFormat.enabledFormats'"
ALTER = "ALTER TABLE lake.big"
FILES_A_MANIFEST, SNAPSHOT = 2000, 1


def arrow_schema() -> pa.Schema:
    kinds = [pa.int64(), pa.string(), pa.float64()]
    columns = [("id", pa.int64()), ("day", pa.int32())]
    columns += [(f"c{id}", kinds[id % 3]) for id in range(3, 21)]
    return pa.schema(
        pa.field(*column, metadata={"PARQUET:field_id": str(id)})
        for id, column in enumerate(columns, 1)
    )


def write_manifest(table: Any, model: Path, url: str) -> Any:
    """Of files like `model` in the folder part-00000."""
    file = parquet_file_to_data_file(table.io, table.metadata, str(model))
    output = table.io.new_output(url)
    with mf.write_manifest(2, table.spec(), table.schema(), output, SNAPSHOT, "null") as writer:
        for n in range(FILES_A_MANIFEST):
            file[1] = f"{table.location()}/data/part-00000/{n}.parquet"  # its path
            writer.add(mf.ManifestEntry.from_args(snapshot_id=SNAPSHOT, data_file=file))
    return writer.to_manifest_file()


def fill(run: Run, server: Server, files: int) -> Path:
    """PyIceberg writes one manifest, and the rest are copies for other folders of hard links."""
    server.sql("CREATE SCHEMA lake")
    server.sql("ALTER SCHEMA lake DISABLE PREDICTIVE OPTIMIZATION")
    schema, properties = arrow_schema(), {"write.delete.mode": "merge-on-read"}
    table = server.catalog().create_table("lake.big", schema, properties=properties)
    folder = Path(table.location().removeprefix("file://"))
    rows = pa.table([pa.array(range(1000)).cast(field.type) for field in schema], schema=schema)
    pq.write_table(rows, model := run.folder / "model.parquet", store_schema=False)
    first = write_manifest(table, model, str(original := run.folder / "model.avro"))
    url = f"{table.location()}/metadata/list.avro"
    with mf.write_manifest_list(2, table.io.new_output(url), SNAPSHOT, None, 1, "null") as listing:
        for part in (f"part-{n:05}" for n in range(files // FILES_A_MANIFEST)):
            (data := folder / "data" / part).mkdir(parents=True)
            shutil.copy(model, data / "0.parquet")
            for n in range(1, FILES_A_MANIFEST):
                (data / f"{n}.parquet").hardlink_to(data / "0.parquet")
            copy = folder / "metadata" / f"{part}.avro"
            copy.write_bytes(original.read_bytes().replace(b"part-00000", part.encode()))
            first[0] = f"file://{copy}"  # its path
            listing.add_manifests([first])
    summary = Summary(Operation.APPEND)
    snapshot = Snapshot(snapshot_id=SNAPSHOT, sequence_number=1, manifest_list=url, summary=summary)
    main = SetSnapshotRefUpdate(ref_name="main", snapshot_id=SNAPSHOT, type=SnapshotRefType.BRANCH)
    table._do_commit((AddSnapshotUpdate(snapshot=snapshot), main), ())
    return folder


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
    targets = {"append a file": 1 / 10, "delete a row": 1 / 5}
    for (what, target), ms in zip(targets.items(), times, strict=True):
        yield Figure(what, ms, "ms", opening, "delta-rs opens it", target)
