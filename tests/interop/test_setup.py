"""How ./run finds a conda client, or fetches one and checks it."""

import hashlib
import re
import shutil
import subprocess

import pytest

from tools import ROOT

CLIENT = b"#!/bin/sh\necho a stand-in for micromamba\n"


@pytest.fixture
def conda_client(tmp_path):
    """Runs setup.sh's conda_client in a new clone, on a machine with no conda client, where the
    release is a local folder and `sha256` is the pinned checksum."""
    (bin_folder := tmp_path / "bin").mkdir()
    for program in ("chmod", "curl", "dirname", "mkdir", "mv", "realpath", "rm", "sha256sum"):
        (bin_folder / program).symlink_to(shutil.which(program))
    (release := tmp_path / "releases/1.0/micromamba-linux-64").parent.mkdir(parents=True)
    release.write_bytes(CLIENT)

    def run(sha256):
        pins = {"RELEASE": "1.0", "SHA256": sha256, "RELEASES": (tmp_path / "releases").as_uri()}
        text = (ROOT / "tools/env/setup.sh").read_text()
        for name, value in pins.items():
            text, count = re.subn(f"(?m)^(readonly MICROMAMBA_{name})=.*", rf"\1={value}", text)
            assert count == 1
        (script := tmp_path / "clone/tools/env/setup.sh").parent.mkdir(parents=True, exist_ok=True)
        script.write_text(text)
        command = [shutil.which("bash"), "-euc", f"source {script}; conda_client"]
        return subprocess.run(
            command, env={"PATH": str(bin_folder)}, capture_output=True, text=True
        )

    return run


def test_downloads_the_pinned_release_once(conda_client, tmp_path):
    program = conda_client(hashlib.sha256(CLIENT).hexdigest()).stdout.strip()
    assert program.startswith(f"{tmp_path}/clone/.tools/")
    assert subprocess.check_output(program) == b"a stand-in for micromamba\n"
    shutil.rmtree(tmp_path / "releases")
    assert conda_client(hashlib.sha256(CLIENT).hexdigest()).stdout.strip() == program


def test_keeps_nothing_that_has_another_checksum(conda_client, tmp_path):
    run = conda_client("0" * 64)
    assert (run.returncode, run.stdout) == (1, "")
    assert "checksum" in run.stderr
    assert not list((tmp_path / "clone/.tools/bin").iterdir())


def test_says_what_to_do_when_the_download_fails(conda_client, tmp_path):
    shutil.rmtree(tmp_path / "releases")
    run = conda_client("0" * 64)
    assert run.returncode == 1
    assert "hint: put micromamba, mamba or conda on PATH" in run.stderr


@pytest.mark.parametrize("name", ["micromamba", "mamba", "conda"])
def test_prefers_a_client_on_the_path(conda_client, tmp_path, name):
    (program := tmp_path / "bin" / name).touch(mode=0o755)
    assert conda_client("0" * 64).stdout == f"{program}\n"
    assert not (tmp_path / "clone/.tools").exists()
