"""Apache Iceberg's REST Compatibility Kit."""

import re
from xml.etree import ElementTree

import pytest

from tools import ROOT

from engines import JAVA_SOURCES, java

# Iceberg's own reference server passes this many.
REFERENCE_PASSES = 144


@pytest.mark.jvm
def test_no_case_fails_and_each_skipped_one_is_documented(metastore, serve, tmp_path):
    storage, jars = tmp_path / "storage", ["kit/*", tmp_path]
    storage.mkdir()
    server = serve("--storage", storage)
    built = java("javac", jars, "-d", tmp_path, JAVA_SOURCES / "Kit.java")
    assert built.returncode == 0, built.stderr
    run = java(
        "java",
        jars,
        *("-Drck.local=false", "-Drck.requires-namespace-create=true", "-Dwarehouse=main"),
        *(f"-Duri={server.rest_uri}", f"-Dtoken={server.token}", f"-Djava.io.tmpdir={storage}"),
        *("org.junit.platform.console.ConsoleLauncher", "execute", "--reports-dir", tmp_path),
        *("-c", "Kit", "-c", "org.apache.iceberg.rest.RESTCompatibilityKitViewCatalogTests"),
    )

    cases = ElementTree.parse(tmp_path / "TEST-junit-jupiter.xml").findall("testcase")
    failures = {
        case.get("name"): fault.text[:1000]
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    }
    assert not failures, "\n".join(f"{name}: {text}" for name, text in failures.items())
    assert run.returncode == 0, run.stderr[-2000:]
    skipped = [c.get("name").split("(")[0] for c in cases if c.find("skipped") is not None]
    passes = len(cases) - len(skipped)
    assert passes >= REFERENCE_PASSES

    page = (ROOT / "docs/compatibility.md").read_text()
    section = page.split("## REST Compatibility Kit")[1].split("\n## ")[0]
    assert sorted(skipped) == sorted(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE))
    assert f"passes {passes} of {len(cases)} cases" in section
