"""A standalone Spark master with one worker, on loopback, and the way to submit to them."""

import contextlib
import importlib.util
import json
import os
import sys
import urllib.request
from pathlib import Path
from typing import Any, Self

from tools import INSTALLED
from tools.processes import Background, free_port

# Nothing runs long enough to repay an optimising compiler.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


class SparkCluster:
    """Give Tarn `env`, and `submit` as its --spark-submit."""

    def __init__(self, folder: Path) -> None:
        spec = importlib.util.find_spec("pyspark")
        assert spec is not None
        home = Path(str(spec.origin)).parent
        self.folder, self.submit = folder, home / "bin/spark-submit"
        port, self._page_port = free_port(), free_port()
        url = f"spark://127.0.0.1:{port}"
        (folder / "events").mkdir(parents=True)
        settings = {
            "spark.master": url,
            "spark.master.rest.enabled": "false",
            "spark.ui.enabled": "false",
            "spark.eventLog.enabled": "true",
            "spark.eventLog.compress": "false",
            "spark.eventLog.dir": folder / "events",
            "spark.local.dir": folder / "local",
            "spark.sql.shuffle.partitions": 2,
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        }
        for role in ("driver", "executor"):
            settings[f"spark.{role}.extraClassPath"] = f"{INSTALLED}/spark/*"
            settings[f"spark.{role}.extraJavaOptions"] = QUICK_JVM
        lines = (f"{name} {value}\n" for name, value in settings.items())
        (folder / "spark-defaults.conf").write_text("".join(lines))
        self.env = {
            "JAVA_HOME": str(INSTALLED / "java17/lib/jvm"),
            "PYSPARK_PYTHON": sys.executable,
            "SPARK_CONF_DIR": str(folder),
            "SPARK_HOME": str(home),
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        own = {**self.env, "PATH": os.environ["PATH"], "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM}
        own["AWS_EC2_METADATA_DISABLED"] = "true"

        def start(role: str, *flags: object) -> Background:
            main = f"org.apache.spark.deploy.{role}.{role.title()}"
            command = [home / "bin/spark-class", main, "--host", "127.0.0.1", *flags]
            return self._running.enter_context(Background(command, folder / role, own))

        self._running = contextlib.ExitStack()
        master = start("master", "--port", port, "--webui-port", self._page_port)
        try:
            master.wait_until(self.state, "Spark's master", 180)
            flags = ("--webui-port", free_port(), "--work-dir", folder / "work")
            start("worker", *flags, "--cores", 2, "--memory", "2g", url)
        except BaseException:
            self._running.close()
            raise

    def state(self) -> Any:
        """What the master's page shows, such as "activeapps" and "completedapps"."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self._page_port}/json/") as reply:
                return json.load(reply)
        except (OSError, ValueError):
            return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
