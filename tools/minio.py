"""A MinIO server on loopback, and each client's way of being pointed at it."""

import re
import urllib.request
from pathlib import Path

from pyarrow import fs

from tools import INSTALLED
from tools.processes import Background, free_port

KEY, SECRET, REGION, BUCKET = "tarn-test", "tarn-test-secret", "us-east-1", "lake"


class Minio(Background):
    """Has one bucket, BUCKET, and keeps its objects in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        settings = {
            "HOME": str(folder),
            "MINIO_ROOT_USER": KEY,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        command = [INSTALLED / "test/bin/minio", "server", "--quiet", "--address", self.address]
        super().__init__([*command, folder / "data"], folder, settings)
        self.wait_until(self._ready, "MinIO to start")
        self.fs = fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=self.url,
            allow_bucket_creation=True,
            allow_delayed_open=True,  # one request for a small object
        )
        self.fs.create_dir(BUCKET)

    def _ready(self) -> bool:
        try:
            urllib.request.urlopen(f"{self.url}/minio/health/cluster", timeout=5).close()
        except OSError:
            return False
        return True

    def put(self, path: str, data: bytes) -> None:
        with self.fs.open_output_stream(path, compression=None) as out:
            out.write(data)

    def requests(self) -> int:
        """How many S3 requests have been answered."""
        with urllib.request.urlopen(f"{self.url}/minio/metrics/v3/api/requests") as reply:
            counts = re.findall(r"^minio_api_requests_total\S* (\S+)", reply.read().decode(), re.M)
        return round(sum(map(float, counts)))

    @property
    def env(self) -> dict[str, str]:
        """For Tarn."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
        }

    @property
    def storage_options(self) -> dict[str, str]:
        """For delta-rs."""
        return {**self.env, "AWS_ALLOW_HTTP": "true"}

    @property
    def properties(self) -> dict[str, str]:
        """For PyIceberg and Iceberg's Java library."""
        return {
            "s3.endpoint": self.url,
            "s3.access-key-id": KEY,
            "s3.secret-access-key": SECRET,
            "s3.region": REGION,
            "s3.path-style-access": "true",
            "client.region": REGION,
        }

    @property
    def duckdb_secret(self) -> str:
        return (
            f"CREATE SECRET (TYPE s3, KEY_ID '{KEY}', SECRET '{SECRET}', REGION '{REGION}', "
            f"ENDPOINT '{self.address}', URL_STYLE 'path', USE_SSL false)"
        )
