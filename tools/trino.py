"""A one-node Trino with the Iceberg connector, assembled from its jars."""

import json
import os
import time
import urllib.request
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tools import INSTALLED
from tools.minio import KEY, REGION, SECRET, Minio
from tools.processes import Background, free_port

LAUNCHER = 'void main() { new io.trino.server.Server().start("483"); }'
HEADERS = {"X-Trino-User": "test", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}


class Trino(Background):
    """`catalogs` maps each catalog's name to the text of its properties file."""

    def __init__(self, folder: Path, catalogs: Mapping[str, str] = {}) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        (folder / "etc/catalog").mkdir(parents=True)
        for name, properties in catalogs.items():
            (folder / f"etc/catalog/{name}.properties").write_text(properties)
        (folder / "etc/config.properties").write_text(
            "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            f"http-server.http.port={port}\ndiscovery.uri={self.url}\ncatalog.management=dynamic\n"
        )
        install_connector(folder / "plugin/iceberg")
        (folder / "Launch.java").write_text(LAUNCHER)
        command = [
            INSTALLED / "java25/lib/jvm/bin/java",
            *("-Xmx1g", "-XX:TieredStopAtLevel=1", "--add-modules=jdk.incubator.vector"),
            *("-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"),
            *("-Duser.timezone=UTC", "-cp", f"{INSTALLED}/trino-server/*", "Launch.java"),
        ]
        super().__init__(command, folder, os.environ)
        self.wait_until(lambda: "SERVER STARTED" in self.stderr, "Trino to start", 240)

    def add_catalog(self, name: str, settings: Mapping[str, str]) -> None:
        pairs = ", ".join(f"\"{key}\" = '{value}'" for key, value in settings.items())
        self.query(f"CREATE CATALOG {name} USING iceberg WITH ({pairs})")

    def query(self, sql: str, seconds: float = 90) -> list[list[Any]]:
        """Gives up after `seconds`, since Trino retries a failing catalog for much longer."""
        deadline = time.monotonic() + seconds
        rows: list[list[Any]] = []
        url, body = f"{self.url}/v1/statement", sql.encode()
        while url:
            if time.monotonic() > deadline:
                raise TimeoutError(sql)
            request = urllib.request.Request(url, body or None, HEADERS)
            with urllib.request.urlopen(request, timeout=seconds) as reply:
                page = json.load(reply)
            if "error" in page:
                raise RuntimeError(f"{sql}: {page['error']['message']}")
            rows += page.get("data", [])
            url, body = page.get("nextUri"), b""
        return rows


def storage_settings(minio: Minio | None) -> dict[str, str]:
    """The part of a catalog's settings that opens local files, and MinIO's."""
    settings = {"fs.local.enabled": "true", "local.location": "/"}
    if minio is None:
        return settings
    return settings | {
        "fs.s3.enabled": "true",
        "s3.endpoint": minio.url,
        "s3.region": REGION,
        "s3.path-style-access": "true",
        "s3.aws-access-key": KEY,
        "s3.aws-secret-key": SECRET,
    }


def install_connector(folder: Path) -> None:
    folder.mkdir(parents=True)
    for jar in (INSTALLED / "trino-iceberg").iterdir():
        (folder / jar.name).symlink_to(jar)
    with zipfile.ZipFile(folder / "services.jar", "w") as services:
        services.writestr(
            "META-INF/services/io.trino.spi.Plugin", "io.trino.plugin.iceberg.IcebergPlugin"
        )
