"""The kinds of table that Tarn's SQL writes, and a way to make one of each."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from engines import NAMESPACE

NUMBERS = count()


@dataclass(frozen=True)
class Kind:
    format: str
    settings: dict

    @property
    def using(self):
        return f"USING {self.format}"

    @property
    def properties(self):
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in self.settings.items())
        return f"TBLPROPERTIES ({pairs})"

    def has(self, word):
        return any(word in key and value != "false" for key, value in self.settings.items())


def delta(**settings):
    settings = {"enableDeletionVectors": "false", **settings}
    return Kind("DELTA", {f"delta.{k.replace('_', '.')}": v for k, v in settings.items()})


def iceberg(version, mode):
    modes = {f"write.{verb}.mode": mode for verb in ("delete", "update", "merge")}
    return Kind("ICEBERG", {"format-version": version, **modes})


FEED = {"enableChangeDataFeed": "true"}
TRACKED = {"enableRowTracking": "true"}
KINDS = {
    "delta": delta(**FEED),
    "delta-vectors": delta(
        enableDeletionVectors="true", columnMapping_mode="name", **FEED, **TRACKED
    ),
    "delta-ids": delta(columnMapping_mode="id", **TRACKED),
    "delta-uniform": delta(enableIcebergCompatV2="true", universalFormat_enabledFormats="iceberg"),
    "iceberg2": iceberg(2, "copy-on-write"),
    "iceberg2-deletes": iceberg(2, "merge-on-read"),
    "iceberg3": iceberg(3, "copy-on-write"),
    "iceberg3-vectors": iceberg(3, "merge-on-read"),
}


class Written:
    """A new table. In its statements, $t is its name."""

    def __init__(self, server, kind, columns, more=""):
        self.server, self.kind, self.short = server, KINDS[kind], f"w{next(NUMBERS)}"
        self.name = f"main.{NAMESPACE}.{self.short}"
        self.sql(f"CREATE TABLE $t ({columns}) {self.kind.using} {more} {self.kind.properties}")

    def sql(self, statement):
        return self.server.sql(statement.replace("$t", self.name))

    @property
    def detail(self):
        return self.sql("DESCRIBE DETAIL $t")[0]


def files_of(table):
    folder = Path(table.detail["location"].removeprefix("file://"))
    return {file for file in folder.rglob("*.parquet") if "_iceberg" not in file.parts}
