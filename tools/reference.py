"""Iceberg's reference REST server. It listens on every address, so it gets a network of its own."""

import socket
from pathlib import Path

from tools import INSTALLED
from tools.processes import Background

# Goes before the command of the program that calls `start`.
OWN_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
URI = "http://127.0.0.1:8181"


def start(folder: Path, file_io: str, *jvm_flags: str) -> Background:
    """Its tables lie in `folder`/warehouse."""
    if socket.if_nameindex() != [(1, "lo")]:
        raise RuntimeError("the reference server must be started under OWN_NETWORK")
    settings = {
        "CATALOG_IO__IMPL": file_io,
        "CATALOG_URI": "jdbc:sqlite:c.db?journal_mode=WAL&synchronous=FULL&busy_timeout=30000",
        "CATALOG_WAREHOUSE": str(folder / "warehouse"),
    }
    java = [INSTALLED / "java17/lib/jvm/bin/java", "-Xmx4g", "-cp", f"{INSTALLED}/kit/*"]
    # It would otherwise log two lines for each request.
    quiet = "-Dorg.slf4j.simpleLogger.log.org.apache.iceberg=warn"
    main = "org.apache.iceberg.rest.RESTCatalogServer"
    server = Background([*java, *jvm_flags, quiet, main], folder, settings)
    server.wait_until(lambda: ":8181" in server.stderr, "the reference server to listen")
    return server
