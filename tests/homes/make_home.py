"""Writes a small home and its bucket as an archive, for later releases to open.

    TARN_PROGRAM=/path/to/release/tarn python -m tests.homes.make_home tests/homes/NAME.tar.gz

Its tables lie on S3, so it holds no local path. Its keys and tokens are for tests alone.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from pyarrow import fs

from tools.minio import BUCKET, Minio
from tools.program import Tarn

STORAGE = f"{BUCKET}/released"
SCRIPT = """
CREATE CATALOG shop COMMENT 'naïve'
CREATE SCHEMA shop.s
ALTER SCHEMA shop.s DISABLE PREDICTIVE OPTIMIZATION
CREATE TABLE shop.s.ice USING ICEBERG AS SELECT id FROM range(3)
CREATE TABLE shop.s.del TBLPROPERTIES ('delta.enableIcebergCompatV2' = 'true',\
 'delta.universalFormat.enabledFormats' = 'iceberg') AS SELECT id FROM range(4)
CREATE TABLE shop.s.guarded AS SELECT id FROM range(6)
CREATE VIEW shop.s.v AS SELECT id * 2 AS twice FROM shop.s.ice
CREATE FUNCTION shop.s.even(id BIGINT) RETURN id % 2 = 0
ALTER TABLE shop.s.guarded SET ROW FILTER shop.s.even ON (id)
CREATE STORAGE CREDENTIAL c TYPE S3 OPTIONS (access_key_id 'k', secret_access_key 's',\
 region 'eu-north-1', endpoint 'http://127.0.0.1:9')
CREATE USER ann
CREATE GROUP readers
ALTER GROUP readers ADD USER ann
GRANT USE CATALOG, USE SCHEMA ON CATALOG shop TO readers
GRANT SELECT ON TABLE shop.s.ice TO readers
GRANT SELECT ON TABLE shop.s.guarded TO readers
"""


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make(folder, archive):
    with Minio(folder / "minio") as minio:
        with Tarn(minio.env).serve(folder, "--storage", f"s3://{STORAGE}") as server:
            for statement in SCRIPT.strip().splitlines():
                server.sql(statement)
            tokens = {"ann": server.sql("CREATE TOKEN FOR ann")[0]["token"]}
            server.catalog(warehouse="shop").load_table("s.del")  # which publishes it
        (folder / "tokens.json").write_text(json.dumps(tokens))
        shutil.rmtree(folder / "home/scratch")
        (folder / "bucket").mkdir()
        fs.copy_files(STORAGE, str(folder / "bucket"), source_filesystem=minio.fs)
    with tarfile.open(archive, "w:gz") as out:
        for name in ("home", "bucket", "tokens.json"):
            out.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch), sys.argv[1])
