"""Sends one SQL statement to a Tarn server, and waits for it."""

import contextlib
import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

STATEMENTS = "/api/2.0/sql/statements"
POLL_SECONDS = 0.1
TIMEOUT_SECONDS = 60


class TarnError(Exception):
    """The server refused or failed a statement, or could not be reached."""


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(repr=False)
    catalog: str = ""
    schema: str = ""

    @staticmethod
    def from_environment() -> "Client":
        if not (token := os.environ.get("TARN_TOKEN", "").strip()):
            raise TarnError("set TARN_TOKEN to a token, such as the one in the home's admin.token")
        return Client(
            os.environ.get("TARN_URL") or "http://127.0.0.1:8181",
            token,
            os.environ.get("TARN_CATALOG", ""),
            os.environ.get("TARN_SCHEMA", ""),
        )

    def execute(self, statement: str) -> None:
        """Ctrl-C cancels the statement."""
        body = {"catalog": self.catalog, "schema": self.schema, "wait_timeout": "0s"}
        answer = self._request("POST", STATEMENTS, {"statement": statement, **body})
        path = f"{STATEMENTS}/{answer['statement_id']}"
        try:
            while answer["status"]["state"] in ("PENDING", "RUNNING"):
                time.sleep(POLL_SECONDS)
                answer = self._request("GET", path)
        except KeyboardInterrupt:
            with contextlib.suppress(TarnError):
                self._request("POST", f"{path}/cancel")
            raise
        status = answer["status"]
        if status["state"] != "SUCCEEDED":
            cause = status.get("error", {}).get("message", status["state"])
            raise TarnError(f"{cause}\nin: {statement}")

    # urllib would follow a redirect, and take the token along.
    def _request(self, method: str, path: str, body: Mapping[str, str] | None = None) -> Any:
        url = urlsplit(self.url)
        if url.scheme not in ("http", "https"):
            raise TarnError(f"TARN_URL must start with http:// or https://, and is {self.url!r}")
        connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with contextlib.closing(connect(url.netloc, timeout=TIMEOUT_SECONDS)) as connection:
                connection.request(
                    method, url.path.rstrip("/") + path, json.dumps(body) if body else None, headers
                )
                reply = connection.getresponse()
                text = reply.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            raise TarnError(f"cannot reach Tarn at {self.url}: {error} (check TARN_URL)") from error
        if reply.status == 200:
            with contextlib.suppress(ValueError):
                return json.loads(text)
        raise TarnError(f"{self.url} answered {reply.status}: {text[:500]}")
