"""What a Delta client asks before it reads a table, beside Unity Catalog's own server."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa
from deltalake import write_deltalake

from bench.harness import Figure, Run, benchmark, medians, milliseconds
from tools.minio import BUCKET, KEY, REGION, SECRET, Minio
from tools.program import Tarn
from tools.unity_server import UnityApi, UnityServer

COLUMNS = [f"c{i}" for i in range(20)]
# With a session token it hands out these keys as they are, and so asks no STS.
STATIC_KEYS = {
    "s3.bucketPath.0": f"s3://{BUCKET}",
    "s3.region.0": REGION,
    "s3.accessKey.0": KEY,
    "s3.secretKey.0": SECRET,
    "s3.sessionToken.0": "static",
}


def column(position: int, name: str) -> dict[str, object]:
    type_json = json.dumps({"name": name, "type": "long", "nullable": True, "metadata": {}})
    types = {"type_name": "LONG", "type_text": "bigint", "type_json": type_json}
    return {"name": name, "position": position, **types}


def requests(api: UnityApi, urls: dict[str, str]) -> dict[str, Callable[[], object]]:
    """Registers the tables, and returns the requests to time."""
    api.ok("POST", "catalogs", {"name": "c"})
    api.ok("POST", "schemas", {"catalog_name": "c", "name": "s"})
    fields = {"catalog_name": "c", "schema_name": "s", "data_source_format": "DELTA"}
    columns = [column(*pair) for pair in enumerate(COLUMNS)]
    ids = {}
    for name, url in urls.items():
        own = {"name": name, "table_type": "EXTERNAL", "storage_location": url, "columns": columns}
        ids[name] = api.ok("POST", "tables", {**fields, **own})["table_id"]
    wanted = {"table_id": ids["s3"], "operation": "READ"}
    ask = partial(api.ok, "POST", "temporary-table-credentials", wanted)
    if not ask()["aws_temp_credentials"]["session_token"]:
        raise RuntimeError("no credentials were vended")
    return {
        "get a table on disk": partial(api.ok, "GET", "tables/c.s.disk"),
        "get a table on MinIO": partial(api.ok, "GET", "tables/c.s.s3"),
        "credentials on MinIO": ask,
    }


@benchmark
def unity(run: Run) -> Iterator[Figure]:
    """Get a table and its credentials by Unity Catalog's API, beside its open-source server."""
    with (
        Minio(run.folder / "minio") as minio,
        Tarn(minio.env).serve(run.folder / "tarn") as tarn,
        UnityServer(run.folder / "unity", STATIC_KEYS, optimising=True) as peer,
    ):
        urls = {"disk": f"file://{run.folder}/lake/t", "s3": f"s3://{BUCKET}/lake/t"}
        rows = pa.table({name: [1] for name in COLUMNS})
        for name, url in urls.items():
            write_deltalake(url, rows, storage_options=minio.storage_options)
            tarn.sql(f"CREATE EXTERNAL LOCATION {name} URL '{url.removesuffix('/t')}'")
        ours = requests(UnityApi(tarn.port, tarn.token), urls)
        theirs = requests(UnityApi(peer.port, peer.token), urls)
        warm_until = time.monotonic() + (1 if run.quick else 30)
        while time.monotonic() < warm_until:
            for request in (*ours.values(), *theirs.values()):
                request()
        for what, request in ours.items():
            turns = (partial(milliseconds, one) for one in (request, theirs[what]))
            own_ms, peer_ms = medians(run.rounds(500), *turns)
            yield Figure(what, own_ms, "ms", peer_ms, "Unity Catalog")
