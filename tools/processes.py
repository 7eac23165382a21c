"""Background processes that are waited for when they start, and always stopped."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self


def wait_for[T](condition: Callable[[], T | None], what: str, seconds: float = 30) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Background:
    """A process whose stdout and stderr are kept in `folder`, where it runs."""

    def __init__(self, command: Sequence[object], folder: Path, env: Mapping[str, str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    @property
    def stdout(self) -> str:
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self) -> str:
        return (self.folder / "stderr").read_text()

    def wait_until[T](self, condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
        """As wait_for, but gives up once the process ends, and stops it on failure."""

        def while_alive() -> T | None:
            if self.process.poll() is not None:
                raise RuntimeError(f"exit {self.process.returncode} before {what}: {self.stderr}")
            return condition()

        try:
            return wait_for(while_alive, what, seconds)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        """Asks the process to end, and returns its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(20)
        finally:
            self.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def resident_bytes(pid: int) -> int:
    """The memory that is the process's own, and so without the pages of its program."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) * 1024
