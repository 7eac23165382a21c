"""Tables with a row filter and a mask, and principals whom those treat differently."""

import contextlib
import json
import time

import pyarrow as pa
from deltalake import write_deltalake
from lakehouse import VEND, Lakehouse, fresh
from pyarrow import fs

import engines
from api import path_of

COLUMNS = pa.schema({"id": pa.int64(), "region": pa.string(), "ssn": pa.string()})
FIRST = [(1, "eu", "SECRET-1"), (2, "us", "SECRET-2"), (7_000_003, "HIDDEN", "SECRET-3")]
SECOND = [(4, "eu", "SECRET-4"), (5, "us", "SECRET-5")]

FUNCTIONS = [
    "CREATE GROUP eu",
    "CREATE GROUP us",
    "CREATE GROUP hr",
    """CREATE FUNCTION main.lake.by_region(region STRING) RETURN
       region = 'eu' AND is_account_group_member('eu')
       OR region = 'us' AND is_account_group_member('us')""",
    """CREATE FUNCTION main.lake.hide(ssn STRING) RETURN
       CASE WHEN is_account_group_member('hr') THEN ssn ELSE concat('***', right(ssn, 1)) END""",
]


@contextlib.contextmanager
def governed_lake(tarn, minio, folder):
    """A lakehouse that has those groups and functions."""
    with Lakehouse.start(tarn, minio, folder) as running:
        for statement in FUNCTIONS:
            running.sql(statement)
        yield running


def seen_in_eu(rows):
    return [(id, region, "***" + ssn[-1]) for id, region, ssn in rows if region == "eu"]


def seen_by_us_hr(rows):
    return [row for row in rows if row[1] == "us"]


def member(lake, *groups):
    principal = lake.principal(lake="SELECT, MODIFY, CREATE TABLE")
    for group in groups:
        lake.sql(f"ALTER GROUP {group} ADD SERVICE PRINCIPAL {principal.name}")
    return principal


class People:
    """A table of COLUMNS, partitioned by region, that the admin's own client writes."""

    def __init__(self, lake, kind):
        self.lake, self.kind = lake, kind
        self.name = ("gold." if kind == "delta" else "lake.") + fresh("people")
        self.path = path_of(self.name)
        self.snapshots = []
        if kind == "iceberg":
            catalog = engines.PyIceberg(lake.server, lake.minio).catalog
            self.table = catalog.create_table(self.name, COLUMNS, properties={"note": "SECRET"})
            with self.table.update_spec() as spec:
                spec.add_identity("region")

    def write(self, rows, mode="append"):
        data = pa.table(list(zip(*rows, strict=True)), schema=COLUMNS)
        if self.kind == "iceberg":
            getattr(self.table, mode)(data)
        else:
            write_deltalake(
                self.delta_url,
                data,
                mode=mode,
                partition_by=["region"],
                storage_options=self.lake.minio.storage_options,
            )
        self.loaded = self.lake.admin.load(self.name)
        self.snapshots.append(self.loaded["metadata"]["current-snapshot-id"])
        return self

    @property
    def delta_url(self):
        return f"{self.lake.root}/{self.name.replace('.', '/')}"

    def alter(self, clause):
        self.lake.sql(f"ALTER TABLE main.{self.name} {clause}")
        return self

    def protect(self):
        self.raw = self.loaded
        self.alter("SET ROW FILTER main.lake.by_region ON (region)")
        return self.alter("ALTER COLUMN ssn SET MASK main.lake.hide")

    def plan(self, principal, **request):
        return principal.api.ok("POST", f"{self.path}/plan", request, headers=VEND)

    def planned(self, principal, **request):
        tasks = self.plan(principal, **request).get("file-scan-tasks", [])
        return {task["data-file"]["file-path"] for task in tasks}

    def policy_folder(self, principal):
        """It holds the copies of every effective policy, and their indexes."""
        return principal.load(self.name)["metadata"]["location"].rpartition("/")[0]

    def select(self, principal, tail=""):
        rows = self.lake.sql(f"SELECT * FROM main.{self.name} {tail}", principal.token)
        return sorted((int(row["id"]), row["region"], row["ssn"]) for row in rows)


def files_beneath(filesystem, url):
    selector = fs.FileSelector(url.removeprefix("s3://"), recursive=True, allow_not_found=True)
    return {f"s3://{info.path}" for info in filesystem.get_file_info(selector) if info.is_file}


def strings_in(value):
    return json.dumps(value, default=repr)


def settle(lake):
    """Waits until no sanitising job is waiting or running."""
    deadline = time.monotonic() + 120
    while any(
        job["kind"] == "sanitise" and job["state"] in ("waiting", "running") and not job["outcome"]
        for job in lake.sql("SHOW JOBS")
    ):
        assert time.monotonic() < deadline, lake.sql("SHOW JOBS")
        time.sleep(0.05)
