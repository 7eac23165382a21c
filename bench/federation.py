"""What a foreign catalog adds to a load of an unchanged table."""

import json
import statistics
import sys
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path

from bench.harness import Figure, Run, benchmark, milliseconds
from bench.rest import in_own_network, start_yardstick
from bench.rest_load import Workload
from tools import reference
from tools.program import REST_PATH, Server, Tarn


def loader(connection: HTTPConnection, path: str, headers: dict[str, str]) -> Callable[[], bytes]:
    def load() -> bytes:
        connection.request("GET", path, headers=headers)
        reply = connection.getresponse()
        if reply.status != (304 if "If-None-Match" in headers else 200):
            raise RuntimeError(f"{path}: status {reply.status}: {reply.read()[:500]!r}")
        return reply.read()

    return load


def compare(run: Run, ours: Server, name: str, uri: str, token: str | None) -> list[float]:
    """The median time of a load through Tarn, and of the request that it makes, sent directly."""
    theirs, lake = Workload(uri, token, run.folder), run.folder / name
    secret = f", token '{token}'" if token else ""
    ours.sql(f"CREATE EXTERNAL LOCATION {name} URL '{lake}'")
    ours.sql(f"CREATE CONNECTION {name} TYPE ICEBERG_REST OPTIONS (uri '{uri}'{secret})")
    ours.sql(
        f"""CREATE FOREIGN CATALOG {name} USING CONNECTION {name}
            OPTIONS (authorized_paths '{lake}', storage_root '{lake}/root')"""
    )
    path = theirs.table_with_history
    connection = theirs.connect()
    connection.request("GET", path, headers=theirs.headers)
    reply = connection.getresponse()
    metadata, tag = json.loads(reply.read())["metadata"], reply.getheader("ETag")
    direct = loader(connection, path, theirs.headers | ({"If-None-Match": tag} if tag else {}))
    through = loader(
        ours.connect(),
        f"{REST_PATH}/v1/catalogs/{name}{path[path.index('/namespaces') :]}",
        {"Authorization": f"Bearer {ours.token}"},
    )
    if json.loads(through())["metadata"]["snapshots"] != metadata["snapshots"]:
        raise RuntimeError("the foreign table's snapshots differ from its remote's")
    count = run.size(2_000)
    samples = [(milliseconds(through), milliseconds(direct)) for _ in range(2 * count)]
    return [statistics.median(column) for column in zip(*samples[count:], strict=True)]


def contest(run: Run) -> dict[str, list[float]]:
    with Tarn().serve(run.folder / "ours") as ours:
        with Tarn().serve(run.folder / "tarn") as other:
            times = {"another Tarn": compare(run, ours, "tarn", other.rest_uri, other.token)}
        with start_yardstick(run.folder / "reference"):
            times["the reference server"] = compare(run, ours, "reference", reference.URI, None)
        return times


@benchmark
def federation(run: Run) -> Iterator[Figure]:
    """Load an unchanged foreign table of 100 snapshots, beside its remote's own time."""
    for remote, (through, direct) in in_own_network(run, "bench.federation").items():
        yield Figure(f"a load from {remote}", through, "ms", direct, "the remote alone")
        yield Figure("  added", through - direct, "ms", at_most=2)


if __name__ == "__main__":
    print(json.dumps(contest(Run(Path(sys.argv[1]), quick="quick" in sys.argv[2:]))))
