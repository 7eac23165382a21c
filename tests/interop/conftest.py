"""Fixtures: the program, its server and MinIO."""

import contextlib

import pytest

from tools.minio import Minio
from tools.program import Tarn


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def tarn(minio):
    """The program, with the keys of the tests' MinIO."""
    return Tarn(minio.env)


@pytest.fixture
def serve(tarn, tmp_path_factory):
    """serve(*flags) starts a server that lasts until the test ends."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, verb="serve": servers.enter_context(
            tarn.serve(tmp_path_factory.mktemp("server"), *flags, verb=verb)
        )
