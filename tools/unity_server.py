"""Unity Catalog's open-source server on loopback, and plain requests to any server of its API."""

import json
from collections.abc import Mapping
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from tools import INSTALLED
from tools.processes import Background, free_port

UNITY_PATH = "/api/2.1/unity-catalog"


class UnityApi:
    """One connection, as one principal."""

    def __init__(self, port: int, token: str, agent: str = "tests") -> None:
        self.connection = HTTPConnection("127.0.0.1", port, timeout=120)
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "User-Agent": agent,
        }

    def send(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """`path` follows the API's root, unless it starts with a slash."""
        data = None if body is None else json.dumps(body).encode()
        url = path if path.startswith("/") else f"{UNITY_PATH}/{path}"
        self.connection.request(method, url, data, self.headers)
        reply = self.connection.getresponse()
        text = reply.read()
        return reply.status, json.loads(text) if text.startswith(b"{") else text

    def ok(self, method: str, path: str, body: object = None) -> Any:
        status, reply = self.send(method, path, body)
        if status >= 300:
            raise RuntimeError(f"{method} {path}: status {status}: {reply}")
        return reply


class UnityServer(Background):
    """With authorisation on. `token` is that of its principal `admin`."""

    def __init__(
        self, folder: Path, settings: Mapping[str, str] = {}, optimising: bool = False
    ) -> None:
        conf = folder / "etc/conf"
        conf.mkdir(parents=True)
        files: dict[str, Mapping[str, str]] = {
            "server": {"server.env": "dev", "server.authorization": "enable", **settings},
            "hibernate": {
                "hibernate.connection.driver_class": "org.h2.Driver",
                "hibernate.connection.url": "jdbc:h2:file:./etc/db/h2db;DB_CLOSE_DELAY=-1",
                "hibernate.hbm2ddl.auto": "update",
            },
            "server.log4j2": {"rootLogger.level": "off"},
        }
        for name, values in files.items():
            lines = (f"{key}={value}\n" for key, value in values.items())
            (conf / f"{name}.properties").write_text("".join(lines))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        quick = [] if optimising else ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        java = [INSTALLED / "java17/lib/jvm/bin/java", *quick, "-cp", f"{INSTALLED}/unity-server/*"]
        main = Path(__file__).with_name("java") / "UnityServer.java"
        super().__init__([*java, main, self.port], folder, {"AWS_EC2_METADATA_DISABLED": "true"})
        self.wait_until(lambda: "Listening" in self.stdout, "Unity Catalog to listen", seconds=180)
        self.token = (conf / "token.txt").read_text().strip()
