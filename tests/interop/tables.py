"""Delta tables under test, and their Iceberg views."""

import functools
import json
import uuid
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyarrow.fs import FileSelector
from pyiceberg.table import StaticTable

from tools.answers import ask
from tools.minio import BUCKET

HINT = "metadata/version-hint.text"

# Readers' own faults, to pass as `excused`.
DOUBLE_PARTITION = ["pyiceberg"]  # its Avro decoder rounds a double to a float
STRING_VIEW = ["pyiceberg"]  # a filter throws on a file whose Arrow schema says string_view


def numbered(ids):
    """Rows whose other columns follow from their ids."""
    ids = list(ids)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "text": pa.array([f"row-{n}" for n in ids], pa.string()),
            "part": pa.array([n % 3 for n in ids], pa.int32()),
        }
    )


def numbered_query(first, end):
    """The same, in Spark's SQL."""
    return f"SELECT id, 'row-' || id text, int(id % 3) part FROM range({first}, {end})"


def contents(folder):
    """Every file under `folder` that is not Tarn's."""
    files = (file for file in folder.rglob("*") if file.is_file() and "_iceberg" not in file.parts)
    return {file: file.read_bytes() for file in files}


def was_packed(file):
    """True if its columns were copied one by one, and never went through DuckDB."""
    return pq.read_metadata(file).created_by.startswith("parquet-cpp-arrow version 23.")


def local(url):
    return Path(url.removeprefix("file://"))


class View:
    """One Iceberg metadata file, and what `tarn sync --json` said of it."""

    storage_properties: ClassVar = {}  # the `minio` fixture's

    def __init__(self, location, readers, report=None):
        self.location, self.readers, self.report = location, readers, report

    @functools.cached_property
    def iceberg(self):
        return StaticTable.from_metadata(self.location, View.storage_properties)

    @property
    def json(self):
        with self.iceberg.io.new_input(self.location).open() as file:
            return json.loads(file.read())

    @property
    def version(self):
        return int(self.iceberg.properties["delta-version"])

    @property
    def warnings(self):
        return "\n".join(self.report["warnings"])

    @property
    def warned_of(self):
        """The readers that a warning says will throw, to pass as `excused`."""
        warnings = [text.lower() for text in self.report["warnings"] if "throw" in text]
        return [name for name in self.readers if any(name in text for text in warnings)]

    @property
    def snapshots(self):
        """By Delta version."""
        snapshots = self.iceberg.snapshots()
        found = {int(snapshot.summary["delta-version"]): snapshot for snapshot in snapshots}
        assert len(found) == len(snapshots), "a Delta version has two snapshots"
        return found

    def tasks(self, where="true"):
        return list(self.iceberg.scan(where).plan_files())

    def field_id(self, name):
        return self.iceberg.schema().find_field(name).field_id

    def files(self):
        """The data files of the current snapshot."""
        return sorted(task.file.file_path for task in self.tasks())

    def assert_reads(self, expected, version=None, probe=False, excused=()):
        snapshot_id = None if version is None else self.snapshots[version].snapshot_id
        faults = {
            name: fault[:600]
            for name, reader in self.readers.items()
            if name not in excused
            and (fault := ask(reader, self.location, expected, snapshot_id, probe))
        }
        assert not faults, f"{self.location} at version {version}: {faults}"


class Table:
    """A local Delta table, read by delta-rs."""

    def __init__(self, path, tarn, readers):
        self.path, self.url, self.tarn, self.readers = path, str(path), tarn, readers

    def delta(self, version=None):
        return DeltaTable(self.path, version)

    @property
    def version(self):
        return max(int(commit.stem) for commit in self.path.glob(f"_delta_log/{'?' * 20}.json"))

    def rows(self, version=None):
        query = QueryBuilder().register("t", self.delta(version)).execute("SELECT * FROM t")
        rows = pa.table(query.read_all())
        return rows.cast(pa.schema(map(without_views, rows.schema)))

    def append(self, rows, **options):
        write_deltalake(self.path, rows, mode="append", **options)

    def overwrite(self, rows, **options):
        write_deltalake(self.path, rows, mode="overwrite", **options)

    def set(self, properties):
        self.delta().alter.set_table_properties(properties, raise_if_not_exists=False)

    def vacuum(self):
        self.delta().vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)

    def upload(self):
        """Makes `url` show what was written to `path`, which here is the same place."""

    def sync(self, *flags):
        self.upload()
        report = self.tarn.sync(self.url, *flags)
        return View(report["metadata_location"], self.readers, report)

    def refusal(self, *flags):
        """The message of a sync that must fail, say what to do, and leave the view as it was."""
        before = self.hinted()
        message = self.tarn.refusal("sync", self.url, *flags)
        assert "\nhint: " in message
        after = self.hinted()
        assert (before and before.location) == (after and after.location)
        return message

    def own_files(self, pattern="**/*"):
        """Tarn's files."""
        return {file for file in (self.path / "_iceberg").glob(pattern) if file.is_file()}

    def hinted(self):
        """The view that a reader finds through version-hint.text, if there is one."""
        hint = self.path / "_iceberg" / HINT
        if not hint.exists():
            return None
        return View(str(hint.with_name(f"v{int(hint.read_text())}.metadata.json")), self.readers)

    def publish(self, *flags, expected=None, copies=0, probe=False, excused=()):
        """Syncs, and asserts that Delta is untouched and that every reader returns its rows."""
        before = contents(self.path)
        view = self.sync(*flags)
        assert contents(self.path) == before
        assert view.report["delta_version"] == view.version == self.version
        assert view.report["copied_files"] == copies
        view.assert_reads(self.rows() if expected is None else expected, None, probe, excused)
        output = flags[flags.index("--output") :][:2] if "--output" in flags else ()
        verdict = self.tarn.verify(self.url, "--rows", *output)
        assert (verdict["ok"], verdict["differences"]) == (True, [])
        return view

    def publish_in_both_formats(self, **checks):
        """As `publish`; format 3 goes beside the table. Returns both views."""
        if "expected" not in checks:
            checks["expected"] = self.rows()
        views = (
            self.publish(**checks),
            self.publish("--format-version", 3, "--output", f"{self.url}-3", **checks),
        )
        assert [view.iceberg.format_version for view in views] == [2, 3]
        return views


def without_views(field):
    """DataFusion answers in view types, for which Arrow has few functions."""
    plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(without_views, field.type)))
    return field.with_type(plain.get(field.type, field.type))


def property_clause(properties):
    """A property's name is spelled with __ for each dot, and without `delta.`."""
    pairs = [f"'delta.{k.replace('__', '.')}' = '{str(v).lower()}'" for k, v in properties.items()]
    return f"TBLPROPERTIES ({', '.join(pairs)})" if pairs else ""


class SparkTable(Table):
    """A local Delta table, written and read by Spark."""

    def __init__(self, path, tarn, readers, spark):
        super().__init__(path, tarn, readers)
        self.spark, self.name = spark, f"delta.`{path}`"

    def create(self, columns, clauses="", **properties):
        self.sql(f"CREATE TABLE $t ({columns}) USING delta {clauses} {property_clause(properties)}")

    def create_as(self, query, clauses="", verb="CREATE", **properties):
        self.sql(f"{verb} TABLE $t USING delta {clauses} {property_clause(properties)} AS {query}")

    def create_numbered(self, count, clauses="", **properties):
        self.create_as(numbered_query(0, count), clauses, **properties)

    def sql(self, *statements):
        """Runs statements in which $t stands for this table."""
        for statement in statements:
            self.spark.sql(statement.replace("$t", self.name)).collect()

    def publish_each(self, *statements, **checks):
        """Publishes after each statement, then travels to every version. Returns the last view."""
        rows = {self.version: self.rows()}
        self.sync()
        for statement in statements:
            self.sql(statement)
            rows[self.version] = self.rows()
            view = self.publish(expected=rows[self.version], **checks)
        for version in view.snapshots:
            view.assert_reads(rows[version] if version in rows else self.rows(version), version)
        return view

    def vacuum(self):
        self.sql("VACUUM $t RETAIN 0 HOURS")

    def rows(self, version=None):
        options = {} if version is None else {"versionAsOf": version}
        return self.spark.read.format("delta").options(**options).load(str(self.path)).toArrow()


class Uploaded(Table):
    """A local table's twin on MinIO, brought level with it before each sync."""

    def __init__(self, original, minio):
        readers = {name: reader for name, reader in original.readers.items() if name != "spark"}
        super().__init__(original.path, original.tarn, readers)
        self.rows, self.minio, self.fs, self.sent = original.rows, minio, minio.fs, {}
        self.prefix = f"{BUCKET}/{uuid.uuid4()}/{self.path.name}"
        self.url = f"s3://{self.prefix}"

    def upload(self):
        files = {f"{self.prefix}/{f.relative_to(self.path)}": b for f, b in self._files()}
        for key in self.sent.keys() - files.keys():
            self.fs.delete_file(key)
        for key in sorted(files, key=lambda key: ("_delta_log" in key, key)):
            if self.sent.get(key) != files[key]:
                self.minio.put(key, files[key])
        self.sent = files

    def _files(self):
        """Hadoop's hidden checksums exist on local disks only."""
        return (item for item in contents(self.path).items() if not item[0].name.startswith("."))

    def own_files(self):
        files = self.fs.get_file_info(FileSelector(f"{self.prefix}/_iceberg", True, True))
        return {file.path for file in files if file.is_file}

    def hinted(self):
        try:
            with self.fs.open_input_file(f"{self.prefix}/_iceberg/{HINT}") as hint:
                number = int(hint.read())
        except FileNotFoundError:
            return None
        return View(f"{self.url}/_iceberg/metadata/v{number}.metadata.json", self.readers)
