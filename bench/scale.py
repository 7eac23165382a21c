"""A catalog of 100,000 tables beside one of 1,000, on both metastores."""

import json
import random
import shutil
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from bench.cache import cached
from bench.harness import Figure, Run, benchmark, milliseconds
from bench.rest_load import FIELDS
from tools.postgres import Postgres
from tools.processes import resident_bytes
from tools.program import REST_PATH, Server, Tarn

PER_SCHEMA = 1000
SCHEMAS = f"{REST_PATH}/v1/catalogs/main/namespaces"
PUBLISHED = """TBLPROPERTIES ('delta.enableIcebergCompatV2' = 'true',
    'delta.universalFormat.enabledFormats' = 'iceberg')"""


def send(server: Server, connection: HTTPConnection, path: str, body: object = None) -> None:
    data = None if body is None else json.dumps(body).encode()
    connection.request(
        "POST" if data else "GET", path, data, {"Authorization": f"Bearer {server.token}"}
    )
    reply = connection.getresponse()
    if (text := reply.read()) and reply.status != 200:
        raise RuntimeError(f"{path}: status {reply.status}: {text[:500]!r}")


def make_catalog(folder: Path, tables: int) -> None:
    """Every fifth table is Delta, and every tenth of those is published."""
    with Tarn().serve(folder, "--storage", folder / "storage", "--log-level", "error") as server:

        def fill(schema: int) -> None:
            server.sql(f"CREATE SCHEMA s{schema}")
            connection = server.connect()
            for n in range(PER_SCHEMA):
                if n % 5 == 0:
                    more = PUBLISHED if n % 50 == 0 else ""
                    server.sql(f"CREATE TABLE s{schema}.t{n} (id BIGINT, name STRING) {more}")
                else:
                    table = {"name": f"t{n}", "schema": {"type": "struct", "fields": FIELDS}}
                    send(server, connection, f"{SCHEMAS}/s{schema}/tables", table)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(fill, range(tables // PER_SCHEMA)))


def latencies(server: Server, tables: int) -> dict[str, float]:
    """Medians in milliseconds. The first loads are of tables that no request has named yet."""
    connection, chance = server.connect(), random.Random(1)
    schemas = [f"{SCHEMAS}/s{chance.randrange(tables // PER_SCHEMA)}/tables" for _ in range(1000)]
    iceberg = [f"{schemas[n]}/t{n}" for n in range(PER_SCHEMA) if n % 5]
    delta = [f"{schemas[n]}/t{n}" for n in range(0, PER_SCHEMA, 50)]
    requests = {
        "first load": iceberg,
        "later load": iceberg,
        "load of a Delta table": delta * 20,
        "list of 1,000 tables": schemas[:200],
    }

    def timed(path: str) -> float:
        time.sleep(0.001)  # so that the samples meet the background work, and do not crowd it out
        return milliseconds(lambda: send(server, connection, path))

    return {what: statistics.median(map(timed, paths)) for what, paths in requests.items()}


def measure(run: Run, source: Path, tables: int, metastore: list[str]) -> dict[str, float]:
    folder, tarn = run.folder / f"{tables}-{len(metastore)}", Tarn()
    (folder / "home").mkdir(parents=True)
    shutil.copy(source / "home/encryption.key", folder / "home")
    backup = folder / "backup"
    figures = {
        "backup": milliseconds(
            lambda: tarn.run("backup", backup, "--home", source / "home", check=True)
        ),
        "restore": milliseconds(
            lambda: tarn.run("restore", backup, "--home", folder / "home", *metastore, check=True)
        ),
    }
    flags = ["--storage", source / "storage", *metastore]
    with tarn.serve(folder, *flags) as server:
        server.sql("ALTER METASTORE RESUME CLEANING FORCE")
    # Every table is due its daily look, which starts at once.
    started = time.perf_counter()
    with tarn.serve(folder, *flags, "--maintenance-interval", "100ms") as server:
        send(server, server.connect(), f"{SCHEMAS}/s0/tables/t1")
        figures["start"] = 1000 * (time.perf_counter() - started)
        figures |= latencies(server, tables)
        return figures | {"memory": resident_bytes(server.process.pid) / 2**20}


@benchmark
def scale(run: Run) -> Iterator[Figure]:
    """Start on 100,000 tables, and load and list them, beside 1,000 tables."""
    many, few = run.size(100_000), PER_SCHEMA
    with (
        cached(f"a catalog of {many:,} tables", lambda f: make_catalog(f, many)) as large,
        cached(f"a catalog of {few:,} tables", lambda f: make_catalog(f, few)) as small,
        Postgres() as postgres,
    ):
        for name in ("SQLite", "PostgreSQL"):
            base, found = (
                measure(
                    run,
                    source,
                    tables,
                    [] if name == "SQLite" else ["--metastore", postgres.new_database()],
                )
                for source, tables in ((small, few), (large, many))
            )
            what = f"{many:,} tables on {name}"
            yield Figure(f"{what}: start to first load", found.pop("start"), "ms", at_most=2000)
            for figure, value in found.items():
                unit = "MiB" if figure == "memory" else "ms"
                target = None if figure in ("memory", "backup", "restore") else 2
                yield Figure(f"  {figure}", value, unit, base[figure], "1,000 tables", target)
