"""Azurite and fake-gcs-server on loopback, and each client's way of being pointed at them."""

import base64
import socket
from pathlib import Path

from azure.storage.blob import BlobServiceClient
from pyarrow import fs

from tools import INSTALLED
from tools.processes import Background, free_port

PROGRAMS = INSTALLED / "emulators/bin"
ACCOUNT, ACCOUNT_KEY = "tarntest", base64.b64encode(b"tarn-test-secret").decode()
HOST = f"{ACCOUNT}.dfs.core.windows.net"


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Azurite(Background):
    """Has one container, at `root`. With a certificate and its key it speaks HTTPS, and takes any
    token that looks like one of Entra ID's."""

    root = f"abfss://lake@{HOST}"

    def __init__(self, folder: Path, tls: tuple[Path, Path] | None = None) -> None:
        port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}/{ACCOUNT}"
        command: list[object] = [PROGRAMS / "node", PROGRAMS / "azurite-blob"]
        command += ["--blobHost", "127.0.0.1", "--blobPort", port]
        command += ["--inMemoryPersistence", "--disableTelemetry", "--silent"]
        if tls:
            command += ["--oauth", "basic", "--cert", tls[0], "--key", tls[1]]
        super().__init__(command, folder, {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"})
        self.wait_until(lambda: listens(port), "Azurite to start")
        # DuckDB takes the second endpoint for abfss://, and without it would go to Azure itself.
        self.connection_string = (
            f"DefaultEndpointsProtocol={'https' if tls else 'http'};AccountName={ACCOUNT};"
            f"AccountKey={ACCOUNT_KEY};BlobEndpoint={self.url};DfsEndpoint={self.url}"
        )
        self.service = BlobServiceClient.from_connection_string(
            self.connection_string, connection_verify=str(tls[0]) if tls else True
        )
        self.service.create_container("lake")
        self.env = {"AZURE_STORAGE_CONNECTION_STRING": self.connection_string}
        self.properties = {"adls.connection-string": self.connection_string}

    def put(self, path: str, data: bytes, container: str = "lake") -> None:
        self.service.get_blob_client(container, path).upload_blob(data, overwrite=True)

    @property
    def storage_options(self) -> dict[str, str]:
        """For delta-rs."""
        keys = {"account_name": ACCOUNT, "account_key": ACCOUNT_KEY}
        return {**keys, "azure_storage_endpoint": self.url, "allow_http": "true"}


class FakeGcs(Background):
    """Has one bucket, at `root`, and checks no credentials."""

    root = "gs://lake"

    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        (folder / "data/lake").mkdir(parents=True)
        command = [PROGRAMS / "fake-gcs-server", "-host", "127.0.0.1", "-port", port]
        command += ["-scheme", "http", "-backend", "memory", "-data", "data", "-log-level", "error"]
        super().__init__(command, folder, {})
        self.wait_until(lambda: listens(port), "fake-gcs-server to start")
        self.fs = fs.GcsFileSystem(
            anonymous=True, scheme="http", endpoint_override=f"127.0.0.1:{port}"
        )
        self.env = {"STORAGE_EMULATOR_HOST": self.url}
        self.properties = {
            "gcs.service.host": self.url,
            "gcs.oauth2.token": "unchecked",
            "gcs.oauth2.token-expires-at": "4102444800000",
        }

    def put(self, path: str, data: bytes) -> None:
        with self.fs.open_output_stream(f"lake/{path}", compression=None) as out:
            out.write(data)
