"""Runs each script of tests/sql against a new server, on SQLite and on PostgreSQL.

A statement ends with a semicolon at the end of a line. The lines that follow it say how it ends:

    --> name | owner      its column names, then each row; without these it only has to succeed
    --> sales | *         a cell may be a pattern (* and ?), NULL, or =x, which sets ${x}
    --! text              it fails, and its message holds this text; there may be several such lines

Between statements:

    --as NAME             go on as that principal, in its default catalog; at first it is admin
    --token ${x}          go on with that bearer token
    --restart             stop the server, and start it again on the same home
    --iceberg main.s.t    create an Iceberg table through the REST API, as the admin
    --listed main.s a b   the REST API lists exactly these tables in that schema

${lake} is the URL of a folder with three Delta tables: a, b and mounted/m. The folder `mounted` is
mounted as files.raw. ${storage} is the URL of --storage, which holds the Delta tables c and d.
"""

import re
import shutil
from itertools import chain
from string import Template

import pytest

from tools import ROOT
from tools.program import SqlError, Tarn, table_of

from api import Api

SCRIPTS = sorted((ROOT / "tests/sql").glob("*.sql"))
STEP = re.compile(
    r"^--(?P<directive>[a-z]+) ?(?P<argument>.*)"
    r"|^(?!--|\s)(?P<statement>(?s:.*?);)$(?P<outcome>(?:\n--[>!].*)*)"
    r"|^(?P<stray>--[>!]|[^-\n]).*",
    re.M,
)


class Run:
    def __init__(self, folder):
        self.folder = folder
        for table in ("lake/a", "lake/b", "lake/mounted/m", "storage/c", "storage/d"):
            shutil.copytree(ROOT / "demo/table", folder / table)
        self.values = {name: (folder / name).as_uri() for name in ("lake", "storage")}
        self.start()
        self.token(self.server.token)

    def start(self):
        mount = f"files.raw={self.folder}/lake/mounted"
        self.server = Tarn().serve(
            self.folder, "--storage", self.folder / "storage", "--mount", mount
        )

    def restart(self, _):
        self.server.stop()
        self.start()

    def token(self, token):
        self.bearer, self.session = token, {}

    def as_(self, name):
        if name == "admin":
            return self.token(self.server.token)
        return self.token(self.server.sql(f"CREATE TOKEN FOR `{name.strip('`')}`")[0]["token"])

    def iceberg(self, name):
        catalog, _, table = name.partition(".")
        Api(self.server, catalog).create(table)

    def listed(self, argument):
        name, *tables = argument.split()
        catalog, _, schema = name.partition(".")
        assert Api(self.server, catalog).tables(schema) == tables

    def fill(self, text):
        return Template(text).safe_substitute(self.values)

    def fits(self, want, cell):
        cell = "NULL" if cell is None else cell
        if re.fullmatch(r"=\w+", want):
            self.values[want[1:]] = cell
            return True
        return re.fullmatch(re.escape(want).replace(r"\*", ".*").replace(r"\?", "."), cell, re.S)

    def statement(self, text, outcome):
        lines = [(line[2], line[3:].strip()) for line in outcome.split("\n")[1:]]
        errors = [rest for mark, rest in lines if mark == "!"]
        failure = None
        try:
            answer = self.server.submit(text, self.bearer, **self.session)
            got = table_of(answer)
        except SqlError as error:
            failure = str(error)
        if failure is not None:
            assert errors, f"it failed: {failure}"
            assert all(part in failure for part in errors), f"it failed: {failure}"
            return
        assert not errors, f"it succeeded: {got}"
        if re.match(r"use\b", text, re.I):
            self.session = answer["session"]
        want = [[cell.strip() for cell in rest.split("|")] for _, rest in lines]
        if want:
            assert list(map(len, want)) == list(map(len, got)), f"it returned {got}"
            assert all(map(self.fits, chain(*want), chain(*got))), f"it returned {got}"

    def step(self, step):
        assert not step["stray"], "this line is part of no statement"
        if step["statement"]:
            self.statement(self.fill(step["statement"]), self.fill(step["outcome"]))
        else:
            directives = {
                "as": self.as_,
                "token": self.token,
                "restart": self.restart,
                "iceberg": self.iceberg,
                "listed": self.listed,
            }
            directives[step["directive"]](self.fill(step["argument"]))


def run_script(run, script):
    text = script.read_text()
    try:
        for step in STEP.finditer(text):
            try:
                run.step(step)
            except AssertionError as error:
                line = text.count("\n", 0, step.start()) + 1
                pytest.fail(f"{script.name}:{line}\n{step[0]}\n{error}", pytrace=False)
    finally:
        run.server.stop()


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_script(script, metastore, tmp_path):
    run_script(Run(tmp_path), script)
