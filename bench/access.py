"""Loads in a large metastore, each one authorised, audited and given storage credentials."""

import json
import random
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.harness import Figure, Run, benchmark, medians
from bench.rest import in_own_network, start_yardstick
from bench.rest_load import Workload
from tools.minio import BUCKET, Minio
from tools.program import Server, Tarn

READERS = 16


def fill(run: Run, server: Server, workload: Workload) -> list[str]:
    """Returns the tokens of some principals that may read the workload's table."""
    schema = "main." + workload.tables.split("/")[-2]
    principals = [f"p{n}" for n in range(run.size(1000))]
    with ThreadPoolExecutor(8) as pool:
        created = pool.map(lambda _: workload.create_table(), range(run.size(10_000)))
        tables = [path.rpartition("/")[2] for path, _ in created]
        list(pool.map(server.sql, (f"CREATE SERVICE PRINCIPAL {name}" for name in principals)))
        grants, chance = [], random.Random(1)
        for name in principals:
            chosen = [workload.table_with_history.rpartition("/")[2], *chance.sample(tables, 46)]
            grants.append(f"GRANT USE CATALOG ON CATALOG main TO {name}")
            grants.append(f"GRANT USE SCHEMA, EXTERNAL USE SCHEMA ON SCHEMA {schema} TO {name}")
            grants += [f"GRANT SELECT ON TABLE {schema}.{table} TO {name}" for table in chosen]
        list(pool.map(server.sql, grants))
    return [
        str(server.sql(f"CREATE TOKEN FOR {name}")[0]["token"]) for name in principals[:READERS]
    ]


def contest(run: Run) -> list[float]:
    seconds, warm_up_seconds = (1, 1) if run.quick else (3, 30)
    with (
        Minio(run.folder / "minio") as minio,
        Tarn(minio.env).serve(run.folder / "tarn", "--storage", f"s3://{BUCKET}/t") as tarn,
        start_yardstick(run.folder / "yardstick"),
    ):
        ours = Workload(tarn.rest_uri, tarn.token, run.folder)
        theirs = Workload("http://127.0.0.1:8181", None, run.folder)
        tokens = fill(run, tarn, ours)
        for token in tokens:
            ours.headers = {
                "Authorization": f"Bearer {token}",
                "X-Iceberg-Access-Delegation": "vended-credentials",
            }
            if not ours.call(ours.table_with_history)["storage-credentials"]:
                raise RuntimeError("no credentials were vended")
        theirs.loads(warm_up_seconds)
        turns = (partial(ours.loads, seconds, tokens), partial(theirs.loads, seconds))
        return medians(run.rounds(5), *turns)


@benchmark
def access(run: Run) -> Iterator[Figure]:
    """Load with vending and audit, among 10,000 tables, 1,000 principals and 50,000 grants."""
    ours, theirs = in_own_network(run, "bench.access")
    yield Figure("loads", ours, "a second", theirs, "reference server", at_least=4)


if __name__ == "__main__":
    print(json.dumps(contest(Run(Path(sys.argv[1]), quick="quick" in sys.argv[2:]))))
