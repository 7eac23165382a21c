"""`tarn verify` passes a true view, and names whatever has been changed in one."""

import datetime as dt
import json
import random
import shutil
import struct
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.answers import ask

from logs import changed, field, mapped, remove
from tables import contents, local, numbered

FORMATS = pytest.mark.parametrize("format_version", [2, 3])
ID, TEXT = 1, 2  # the field ids of `numbered`


def read_avro(path):
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        return reader.metadata, list(reader)


def write_avro(path, header, records):
    extra = {key: value for key, value in header.items() if not key.startswith("avro.")}
    with path.open("wb") as file:
        fastavro.writer(file, json.loads(header["avro.schema"]), records, metadata=extra)


class Published:
    """A view, to be changed in ways that leave each of its files well formed."""

    def __init__(self, table, *flags):
        self.table, self.view = table, table.sync(*flags)
        self.metadata = local(self.view.location)
        self.list = local(
            current(json.loads(self.metadata.read_text()), "snapshot")["manifest-list"]
        )
        assert self.differences("--rows") == ""

    def differences(self, *flags):
        run = self.table.tarn.run("verify", self.table.url, "--json", *flags)
        verdict = json.loads(run.stdout)
        assert (run.returncode, verdict["ok"]) == (
            (1, False) if verdict["differences"] else (0, True)
        )
        return "\n".join(verdict["differences"])

    def files(self, folder):
        files = (self.table.path / "_iceberg" / folder).iterdir()
        return sorted(file for file in files if file.suffix in (".avro", ".parquet", ".puffin"))

    def edit_metadata(self, edit):
        metadata = json.loads(self.metadata.read_text())
        edit(metadata)
        self.metadata.write_text(json.dumps(metadata))

    def edit_list(self, edit):
        header, manifests = read_avro(self.list)
        edit(manifests)
        write_avro(self.list, header, manifests)

    def edit_manifest(self, edit, content=0):
        def rewrite(manifests):
            (manifest,) = (each for each in manifests if each["content"] == content)
            path = local(manifest["manifest_path"])
            header, entries = read_avro(path)
            edit(entries)
            write_avro(path, header, entries)
            manifest["manifest_length"] = path.stat().st_size

        self.edit_list(rewrite)

    def rewrite_parquet(self, path, edit, content=0):
        """Also corrects the file's size in its manifest, so that only its rows give it away."""
        pq.write_table(edit(pq.read_table(path, partitioning=None)), path, store_schema=False)

        def resize(entries):
            for entry in entries:
                if local(entry["data_file"]["file_path"]) == path:
                    entry["data_file"]["file_size_in_bytes"] = path.stat().st_size

        self.edit_manifest(resize, content)


@pytest.fixture
def format_version():
    return 2


@pytest.fixture
def published(table, log, format_version):
    """Three files of ten rows in two partitions. The first two have deletion vectors."""
    log.create(partition_by=["part"], features=["deletionVectors"])
    adds = [
        log.add(
            numbered(range(10 * n, 10 * n + 10)).drop_columns("part"),
            {"part": str(n % 2)},
            name=f"{n}.parquet",
        )
        for n in range(3)
    ]
    log.commit(*adds)
    log.delete_rows(adds[0], [1, 5])
    log.delete_rows(adds[1], [2, 6])
    return Published(table, "--format-version", format_version)


def with_column(rows, name, values):
    position = rows.schema.get_field_index(name)
    column = rows.schema.field(position)
    return rows.set_column(position, column, pa.array(values, column.type))


def file_of(entries, name):
    (entry,) = (each for each in entries if each["data_file"]["file_path"].endswith(name))
    return entry["data_file"]


def set_metric(kind, column, value):
    def edit(entries):
        (pair,) = (each for each in file_of(entries, "2.parquet")[kind] if each["key"] == column)
        pair["value"] = value

    return edit


def current(metadata, name):
    (found,) = (
        each
        for each in metadata[f"{name}s"]
        if each[f"{name}-id"] == metadata[f"current-{name}-id"]
    )
    return found


def columns(metadata):
    return current(metadata, "schema")["fields"]


@FORMATS
def test_a_true_view_passes_and_nothing_is_written(published, table):
    before = {file: file.read_bytes() for file in table.path.rglob("*") if file.is_file()}
    verdict = {"ok": True, "delta_version": 3, "data_files": 3, "differences": []}
    assert table.tarn.verify(table.url) == {**verdict, "rows_read": 0}
    assert table.tarn.verify(table.url, "--rows") == {**verdict, "rows_read": 30}
    assert "agree at Delta version 3" in table.tarn.run("verify", table.url).stdout
    assert {file: file.read_bytes() for file in table.path.rglob("*") if file.is_file()} == before


@FORMATS
def test_rewriting_alone_is_no_difference(published):
    published.edit_metadata(lambda metadata: None)
    published.edit_manifest(list.reverse)
    published.edit_manifest(list.reverse, content=1)
    published.rewrite_parquet(published.table.path / "2.parquet", lambda rows: rows)
    assert published.differences("--rows") == ""


def test_on_each_storage_and_with_output(stored_table, log):
    log.create(features=["deletionVectors"])
    log.commit(add := log.add(numbered(range(9))))
    log.delete_rows(add, [3])
    output = ("--output", f"{stored_table.url}-view")
    stored_table.sync(*output)
    assert stored_table.tarn.verify(stored_table.url, "--rows", *output)["ok"]
    assert "run tarn sync first" in stored_table.tarn.refusal("verify", stored_table.url)


def test_a_folder_that_is_no_table_is_an_error(tarn, tmp_path):
    assert "is not a Delta table" in tarn.refusal("verify", tmp_path)


def test_a_stale_view_is_a_difference_until_the_next_sync(published, table, log):
    log.commit(log.add(numbered([99]).drop_columns("part"), {"part": "0"}))
    assert published.differences("--rows") == (
        "the view shows Delta version 3, and the table is at 4: run tarn sync"
    )
    assert "differ at Delta version 3" in table.tarn.run("verify", table.url).stdout
    table.sync()
    assert published.differences() == ""


@pytest.mark.parametrize("commits", [1, 3])
def test_a_recreated_table_differs(published, log, commits):
    shutil.rmtree(log.folder)
    log.create(partition_by=["part"])
    for n in range(commits):
        log.commit(log.add(numbered([n]).drop_columns("part"), {"part": "0"}))
    wanted = "the table is at 1" if commits == 1 else "0.parquet is in Iceberg, and not in Delta"
    assert wanted in published.differences()


DATA_EDITS = {
    "is in Delta, and not in Iceberg": list.pop,
    "is in Iceberg twice": lambda entries: entries.append(entries[0]),
    "miscounts the files or rows": lambda entries: entries[0].update(status=2),
    "has other rows deleted": lambda entries: [each.update(sequence_number=9) for each in entries],
    "number 9, which is out of range": lambda entries: entries[0].update(sequence_number=9),
    "other.parquet is in Iceberg, and not in Delta": {"file_path": "file:///other.parquet"},
    "2.parquet has 10 rows": {"record_count": 9},
    "bytes, and its manifest says 5": {"file_size_in_bytes": 5},
    "2.parquet is in another partition": {"partition": {"part": 1}},
    "is not listed as Parquet": {"file_format": "ORC"},
    "mixes data and deletes": {"content": 1},
}


@pytest.mark.parametrize("words", DATA_EDITS)
def test_a_changed_data_manifest(published, words):
    edit = DATA_EDITS[words]
    published.edit_manifest(
        edit if callable(edit) else lambda entries: file_of(entries, "2.parquet").update(edit)
    )
    assert words in published.differences()
    assert words in published.differences("--rows")


STATISTICS_EDITS = {
    "id holds a value below": set_metric("lower_bounds", ID, struct.pack("<q", 21)),
    "id holds a value above": set_metric("upper_bounds", ID, struct.pack("<q", 28)),
    "text holds a value above": set_metric("upper_bounds", TEXT, b"row-2"),
    "id has 0 nulls, and its manifest says 10": set_metric("null_value_counts", ID, 10),
    "wrong count of values": set_metric("value_counts", TEXT, 0),
    "cannot be 3 bytes long": set_metric("lower_bounds", ID, b"abc"),
}


@pytest.mark.parametrize("words", STATISTICS_EDITS)
def test_changed_statistics(published, words):
    published.edit_manifest(STATISTICS_EDITS[words])
    assert words in published.differences("--rows")


def test_looser_bounds_are_safe(published):
    published.edit_manifest(set_metric("lower_bounds", ID, struct.pack("<q", -5)))
    published.edit_manifest(set_metric("upper_bounds", TEXT, b"s"))
    assert published.differences("--rows") == ""


def swap_partitions(entries):
    first, second = (entry["data_file"] for entry in entries)
    first["partition"], second["partition"] = second["partition"], first["partition"]


DELETE_EDITS = {
    "dropped": (list.pop, "has other rows deleted"),
    "twice": (lambda entries: entries.append(entries[0]), "more than one delete file"),
    "too old": (lambda entries: entries[0].update(sequence_number=0), "has other rows deleted"),
    "elsewhere": (swap_partitions, "has other rows deleted"),
    "miscounted": (lambda entries: entries[0]["data_file"].update(record_count=1), "holds 2 rows"),
    "no path": (
        lambda entries: entries[0]["data_file"].update(file_path="file:///\0"),
        "not a URL",
    ),
    "by equality": (lambda entries: entries[0]["data_file"].update(content=2), "by position"),
    "of no file": (
        lambda entries: entries[0]["data_file"].update(referenced_data_file=None),
        "is not tied to one data file",
    ),
}


@FORMATS
@pytest.mark.parametrize("name", DELETE_EDITS)
def test_a_changed_delete_manifest(published, name):
    edit, words = DELETE_EDITS[name]
    published.edit_manifest(edit, content=1)
    assert words in published.differences()


LIST_EDITS = {
    "is in Delta, and not in Iceberg": lambda manifests: manifests.clear(),
    "miscounts the files or rows": lambda manifests: manifests[0].update(added_files_count=0),
    "not partitioned as the table is": lambda manifests: manifests[0].update(partition_spec_id=7),
    "but the manifest list says 7": lambda manifests: manifests[0].update(manifest_length=7),
    "range of part": lambda manifests: manifests[0]["partitions"][0].update(upper_bound=bytes(4)),
}


@pytest.mark.parametrize("words", LIST_EDITS)
def test_a_changed_manifest_list(published, words):
    published.edit_list(LIST_EDITS[words])
    assert words in published.differences()


METADATA_EDITS = {
    "id is long in Delta, and int in Iceberg": lambda m: columns(m)[0].update(type="int"),
    "text may be null in Delta": lambda m: columns(m)[1].update(required=True),
    'Iceberg has ["id", "body", "part"]': lambda m: columns(m)[1].update(name="body"),
    'Iceberg has ["id", "part"]': lambda m: columns(m).pop(1),
    "name mapping does not lead to it": lambda m: m["properties"].pop(
        "schema.name-mapping.default"
    ),
    "name mapping is damaged": lambda m: m["properties"].update(
        {"schema.name-mapping.default": "["}
    ),
    '["bucket[4](part)"]': lambda m: m["partition-specs"][0]["fields"][0].update(
        transform="bucket[4]"
    ),
    "total-records = 1, and its manifests hold 30": lambda m: current(m, "snapshot")[
        "summary"
    ].update({"total-records": "1"}),
    "do not name one Delta version": lambda m: m["properties"].update({"delta-version": "2"}),
    "metadata.json is damaged": lambda m: m.pop("schemas"),
}


@pytest.mark.parametrize("words", METADATA_EDITS)
def test_changed_metadata(published, words):
    published.edit_metadata(METADATA_EDITS[words])
    assert words in published.differences()


def test_a_wrong_version_hint(published):
    published.metadata.with_name("version-hint.text").write_text("7")
    assert "version-hint.text does not name the newest" in published.differences()


@FORMATS
@pytest.mark.parametrize("damage", ["deleted", "emptied", "cut short"])
def test_a_lost_file_is_named(published, damage):
    files = [*published.files("manifests"), *published.files("deletes")]
    assert len(files) == 5
    for file in files:
        whole = file.read_bytes()
        file.unlink()
        if damage != "deleted":
            file.write_bytes(b"" if damage == "emptied" else whole[:-9])
        assert file.name in published.differences()
        file.write_bytes(whole)


def test_a_delete_file_with_other_positions(published):
    file = published.files("deletes")[0]
    published.rewrite_parquet(file, lambda rows: with_column(rows, "pos", [1, 6]), content=1)
    assert "has other rows deleted" in published.differences()


@FORMATS
def test_swapped_delete_files(published):
    first, second = published.files("deletes")
    kept = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(kept)
    assert first.name in published.differences()


@FORMATS
def test_a_flipped_bit_is_caught_or_changes_no_answer(published, table, seed):
    expected, choose = published.view.iceberg.scan().to_arrow(), random.Random(seed)
    caught = 0
    for file in [*published.files("manifests"), *published.files("deletes")] * 4:
        whole = file.read_bytes()
        damaged = bytearray(whole)
        # Most of an Avro file this small is its header, of which each reader needs other parts.
        start = whole.index(whole[-16:]) if file.suffix == ".avro" else 0
        damaged[choose.randrange(start, len(whole))] ^= 1 << choose.randrange(8)
        file.write_bytes(damaged)
        status = table.tarn.run("verify", table.url, "--rows").returncode
        assert status in (0, 1, 6), file  # 6: storage refuses what a path has become
        if status:
            caught += 1
        else:
            # Parsers differ in what damage they overlook, so a reader may refuse the file.
            fault = ask(table.readers["pyiceberg"], published.view.location, expected, None, True)
            assert not fault or fault.startswith("error: "), file
        file.write_bytes(whole)
    assert caught >= 5


def test_statistics_that_lie_in_the_delta_log(table, log):
    log.create()
    log.commit(log.add(numbered(range(5)), stats={"minValues": {"id": 1}, "maxValues": {"id": 4}}))
    table.sync()
    assert table.tarn.verify(table.url)["ok"]
    (difference,) = table.tarn.verify(table.url, "--rows")["differences"]
    assert "column id holds a value below its lower bound" in difference


def test_a_data_file_replaced_by_one_with_stray_ids(published):
    def swap_ids(rows):
        ids = [{"PARQUET:field_id": str(n)} for n in (7, TEXT)]
        return rows.cast(pa.schema(map(pa.Field.with_metadata, rows.schema, ids)))

    published.rewrite_parquet(published.table.path / "2.parquet", swap_ids)
    assert "column id has other values" in published.differences("--rows")


def test_a_data_file_that_contradicts_its_partition(published):
    published.rewrite_parquet(
        published.table.path / "2.parquet",
        lambda rows: rows.append_column("part", pa.array([0] * 9 + [1], pa.int32())),
    )
    assert "column part does not hold its partition's value" in published.differences("--rows")


def test_a_changed_field_id(table, log):
    mapping = {"delta.columnMapping.mode": "id", "delta.columnMapping.maxColumnId": "5"}
    log.create([mapped("a", "long", 5, "col-a")], properties=mapping, features=["columnMapping"])
    published = Published(table)
    published.edit_metadata(lambda metadata: columns(metadata)[0].update(id=4))
    assert "column a has the id 5 in Delta, and 4 in Iceberg" in published.differences()


def test_changed_row_ids(table, log):
    log.create(properties={"delta.enableRowTracking": "true"})
    log.commit(changed(log.add(numbered(range(3))), baseRowId=40))
    published = Published(table, "--format-version", 3)
    published.edit_manifest(lambda entries: entries[0]["data_file"].update(first_row_id=0))
    assert "has other row ids" in published.differences()


def test_a_long_list_is_cut(table, log):
    log.create()
    adds = [log.add(numbered([n])) for n in range(130)]
    log.commit(*adds)
    published = Published(table)
    log.write(log.path(1), map(remove, adds))
    lines = published.differences().splitlines()
    assert (len(lines), lines[-1]) == (101, "and 30 more")


def array(element):
    return {"type": "array", "elementType": element, "containsNull": True}


MOMENT = dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
# The Delta type, how the file stores it, its three values, and others that come close.
COPIED = {
    "at": (
        "timestamp",
        pa.timestamp("ms", "UTC"),
        [MOMENT, None, MOMENT],
        [[None, MOMENT, MOMENT]],
    ),
    "flag": ("boolean", pa.bool_(), [True, False, None], [[True, False, False]]),
    "count": ("long", pa.int32(), [1, 2, 0], [[2, 1, 0], [1, 2, None]]),
    "ratio": ("double", pa.int32(), [0, 1, 2], [[-0.0, 1, 2], [0, 1, float("nan")]]),
    "price": (
        "decimal(30,3)",
        pa.decimal128(5, 1),
        [Decimal("1.5"), None, Decimal(0)],
        [[Decimal("0.015"), None, 0], [Decimal("1.5"), None, Decimal(2**64) / 1000]],
    ),
    "text": ("string", pa.string(), ["ab", "c", ""], [["a", "bc", ""], ["ab", "c", None]]),
    "list": (
        array("long"),
        pa.list_(pa.int64()),
        [[1, 2], [], None],
        [[[1], [2], None], [[1, 2], None, []], [[1, 3], [], None]],
    ),
    "map": (
        {"type": "map", "keyType": "string", "valueType": "long", "valueContainsNull": True},
        pa.map_(pa.string(), pa.int64()),
        [{"a": 1}, {}, {"b": None}],
        [[{"A": 1}, {}, {"b": None}], [{"a": 1}, {}, {"b": 0}]],
    ),
    "point": (
        {"type": "struct", "fields": [field("x", "long")]},
        pa.struct([("x", pa.int64())]),
        [{"x": 1}, {"x": None}, None],
        [[{"x": 1}, None, {"x": None}], [{"x": None}, {"x": 1}, None]],
    ),
}


@pytest.fixture
def copied(table, log):
    """A view of one repaired copy."""
    log.create({name: kind for name, (kind, *_) in COPIED.items()})
    rows = {name: pa.array(values, stored) for name, (_, stored, values, _) in COPIED.items()}
    log.commit(log.add(pa.table(rows)))
    published = Published(table)
    assert published.view.report["copied_files"] == 1
    return published


def test_each_changed_value_of_a_repaired_copy(copied):
    (copy,) = copied.files("data")
    original = pq.read_table(copy)
    for name, (*_, others) in COPIED.items():
        for values in others:
            rows = with_column(original, name, values)
            copied.rewrite_parquet(copy, lambda _, rows=rows: rows)
            found = copied.differences()
            assert f"{copy.name}: column {name}" in found, values
            assert found.count("has other values") == 1, values
    copied.rewrite_parquet(copy, lambda _: original)
    assert copied.differences() == ""


def test_a_repaired_copy_cut_replaced_or_deleted(copied, table):
    (copy,) = copied.files("data")
    (source,) = (file for file in contents(table.path) if file.suffix == ".parquet")
    copied.rewrite_parquet(copy, lambda rows: rows.slice(0, 2))
    assert "has 2 rows, its manifest says 3, and Delta reads 3" in copied.differences()
    copied.rewrite_parquet(copy, lambda _: pq.read_table(source))
    assert "Iceberg readers do not get column at" in copied.differences()
    copy.unlink()
    assert f"{copy.name} is missing" in copied.differences()


def test_checksums_do_not_depend_on_row_groups(table, log, seed):
    choose = random.Random(seed)

    def maybe(value):
        return None if choose.random() < 0.2 else value

    rows = pa.table(
        {
            "at": pa.array(range(10_000), pa.timestamp("ms", "UTC")),
            "lists": [
                maybe([maybe({"x": maybe(str(n))}) for _ in range(n % 4)]) for n in range(10_000)
            ],
        }
    )
    lists = array({"type": "struct", "fields": [field("x", "string")]})
    log.create({"at": "timestamp", "lists": lists})
    log.commit(log.add(rows, row_group_size=777))
    assert table.sync().report["copied_files"] == 1
    verdict = table.tarn.verify(table.url)
    assert (verdict["differences"], verdict["rows_read"]) == ([], 10_000)


def test_a_variant_in_a_repaired_copy(table, log):
    def variant(number):
        return {"metadata": b"\x01\x00\x00", "value": bytes([0x0C, number])}

    added = {"later": "variant", "s": {"type": "struct", "fields": [field("v", "variant")]}}
    log.create({"at": "timestamp", "v": "variant", **added}, features=["variantType"])
    at = pa.array([0, 1, 2], pa.timestamp("ms", "UTC"))
    log.commit(log.add(pa.table({"at": at, "v": [variant(1), None, variant(2)]})))
    published = Published(table)
    (copy,) = published.files("data")
    other = [variant(1), None, variant(3)]
    published.rewrite_parquet(copy, lambda rows: with_column(rows, "v", other))
    assert published.differences().endswith("column v has other values in Iceberg than in Delta")


def test_a_file_that_only_delta_reads_in_the_legacy_calendar(table, log):
    log.create({"day": "date"})
    log.commit(log.add(pa.table({"day": [dt.date(1500, 1, 1)]}), name="old.parquet"))
    published = Published(table)
    file = table.path / "old.parquet"
    rows = pq.read_table(file)
    with pq.ParquetWriter(file, rows.schema, store_schema=False) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata({"org.apache.spark.version": "2.4.8"})
    size = file.stat().st_size
    published.edit_manifest(lambda entries: entries[0]["data_file"].update(file_size_in_bytes=size))
    assert "column day has other values" in published.differences("--rows")
    shutil.rmtree(table.path / "_iceberg")
    assert Published(table).view.report["copied_files"] == 1
