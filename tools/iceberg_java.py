"""Small programs on Iceberg's Java library."""

import subprocess
from pathlib import Path

from tools import INSTALLED

BIN = INSTALLED / "java17/lib/jvm/bin"


def compile_program(source: Path, folder: Path, *jvm_flags: str) -> list[str]:
    """Compiles `source` and LocalIO into `folder`, and returns the command that runs it."""
    path = f"{INSTALLED}/spark/*:{INSTALLED}/kit/*:{folder}"
    sources = [source, Path(__file__).with_name("java") / "LocalIO.java"]
    quick = ["-J-XX:TieredStopAtLevel=1", "-proc:none"]
    subprocess.run([BIN / "javac", *quick, "-cp", path, "-d", folder, *sources], check=True)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    return [str(BIN / "java"), *jvm_flags, quiet, "-cp", path, source.stem]
