"""Small programs on Iceberg's Java library."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from tools import INSTALLED, ROOT

BIN = INSTALLED / "java17/lib/jvm/bin"


def compile_program(source: Path, folder: Path, *jvm_flags: str) -> list[str]:
    """Compiles `source` and LocalIO into `folder`, and returns the command that runs it."""
    # Iceberg's runtime leaves this codec to Spark.
    zstd = next(INSTALLED.glob("test/lib/python*/site-packages/pyspark/jars/zstd-jni-*.jar"))
    path = f"{INSTALLED}/spark/*:{INSTALLED}/kit/*:{zstd}:{folder}"
    sources = [source, Path(__file__).with_name("java") / "LocalIO.java"]
    quick = ["-J-XX:TieredStopAtLevel=1", "-proc:none"]
    subprocess.run([BIN / "javac", *quick, "-cp", path, "-d", folder, *sources], check=True)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    return [str(BIN / "java"), *jvm_flags, quiet, "-cp", path, source.stem]


@contextlib.contextmanager
def upserting(uri: str, token: str, table: str, folder: Path) -> Iterator[Callable[[str], None]]:
    """Gives a function that commits one checkpoint as Flink's sink does: see Upsert.java."""
    source = ROOT / "tests/interop/java/Upsert.java"
    command = compile_program(source, folder, "-Dio=LocalIO", "-XX:TieredStopAtLevel=1")
    with subprocess.Popen(
        [*command, uri, token, table], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as writer:

        def commit(checkpoint: str) -> None:
            print(checkpoint, file=writer.stdin, flush=True)
            if writer.stdout is None or writer.stdout.readline() != "committed\n":
                raise RuntimeError("the writer of upserts has failed")

        yield commit
