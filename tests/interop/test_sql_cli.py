"""`tarn sql`: scripts, formats, exit codes, and the shell on a real terminal."""

import csv
import io
import json
import os
import pty
import select
import time

import pytest

from tools.processes import free_port
from tools.program import PROGRAM, Tarn


@pytest.fixture
def client(tmp_path):
    with Tarn().serve(tmp_path) as server:
        yield Tarn({"TARN_URL": server.url, "TARN_TOKEN": server.token, "HOME": str(tmp_path)})


def schemas(client):
    rows = json.loads(client.run("sql", "--format", "json", "-c", "SHOW SCHEMAS").stdout)
    return [row["databaseName"] for row in rows]


def test_a_script_runs_in_order_from_an_argument_a_file_or_stdin(client, tmp_path):
    script = "CREATE CATALOG {0}; USE CATALOG {0};;\n-- a; b\n"
    script += "CREATE SCHEMA `s;`; USE `s;`; SHOW CURRENT SCHEMA"
    (tmp_path / "b.sql").write_text("\ufeff" + script.format("b").replace("\n", "\r\n"))
    for name, args in [
        ("a", ["-c", script.format("a")]),
        ("b", ["-f", tmp_path / "b.sql"]),
        ("c", []),
    ]:
        run = client.run("sql", "--format", "json", *args, input=script.format("c"))
        assert (run.returncode, json.loads(run.stdout)) == (
            0,
            [{"catalog": name, "namespace": "s;"}],
        )
    for nothing in ("SHOW CATALOGS; USE CATALOG a", "", "-- only this"):
        assert client.run("sql", "--format", "json", "-c", nothing).stdout == "[]\n"


def test_the_first_error_stops_it_and_says_where(client):
    run = client.run("sql", input="CREATE SCHEMA a;\n/* é */ CREATE SCHEME b;\nCREATE SCHEMA c;")
    assert (run.returncode, run.stdout) == (2, "OK\n")
    assert run.stderr.startswith("error: Syntax error at line 2, column 16: expected ")

    run = client.run("sql", "-c", "USE a;\n\n  USE b; CREATE SCHEMA d")
    assert (run.returncode, run.stderr) == (
        3,
        "error: line 3, column 3: Namespace does not exist: b\n",
    )
    assert schemas(client) == ["a"]


def test_formats(client):
    comment = 'a, "b"\n\x1b[2J 日本'
    script = r"CREATE SCHEMA `日本` COMMENT 'a, \"b\"\n\u001b[2J 日本'; DESC SCHEMA `日本`"
    rows = list(csv.reader(io.StringIO(client.run("sql", "--format", "csv", "-c", script).stdout)))
    assert rows[0] == ["database_description_item", "database_description_value"]
    assert ["Comment", comment] in rows

    assert r'a, "b"\n\u001b[2J 日本' in client.run("sql", "-c", "DESC SCHEMA `日本`").stdout
    assert client.run("sql", "-c", "USE `日本`; SHOW CURRENT SCHEMA").stdout == (
        "OK\ncatalog  namespace\n-------  ---------\nmain     日本\n(1 row)\n"
    )


def test_what_is_wrong_with_the_connection(client, tmp_path):
    def outcome(*args, **env):
        run = Tarn({**client.env, **env}).run("sql", *args)
        return run.returncode, run.stderr

    nobody = f"http://127.0.0.1:{free_port()}"
    for (code, message), want_code, want in [
        (outcome("-c", "SHOW CATALOGS", TARN_TOKEN=""), 8, "TARN_TOKEN"),
        (outcome("-c", "SHOW CATALOGS", TARN_TOKEN="wrong"), 8, "does not accept the token"),
        (outcome("-c", "SHOW CATALOGS", "--url", nobody), 6, "tarn serve"),
        (outcome("-c", "SHOW CATALOGS", "--url", "localhost"), 2, "http://"),
        (outcome("-c", "SHOW CATALOGS", "--format", "xml"), 2, "table, csv or json"),
        (outcome("-c", "", "-f", "x"), 2, "not both"),
        (outcome("-f", tmp_path / "absent"), 3, "No such file"),
        (outcome("-f", tmp_path), 3, "Is a directory"),
        (outcome("-c", "CREATE SCHEMA `caf\udce9`"), 2, "not UTF-8"),
    ]:
        assert code == want_code, message
        assert want in message


class Terminal:
    def __init__(self, env):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.execve(PROGRAM, [PROGRAM, "sql"], {**env, "TERM": "xterm"})
        self.type("")

    def type(self, keys, prompt="tarn> "):
        """Returns what is shown up to the next prompt."""
        os.write(self.fd, keys.encode())
        shown = ""
        while not shown.endswith("\n" + prompt):
            assert select.select([self.fd], [], [], 20)[0], shown
            shown += os.read(self.fd, 4096).decode()
        time.sleep(0.05)  # the prompt comes just before the editor reads
        return shown

    def leave(self, keys):
        os.write(self.fd, keys.encode())
        status = os.waitpid(self.pid, 0)[1]
        os.close(self.fd)
        return status


@pytest.mark.filterwarnings("ignore:.*forkpty")
def test_the_shell_goes_on_after_errors_and_keeps_secrets_out_of_its_history(client, tmp_path):
    shell = Terminal(client.env)
    shell.type("CREATE SCHEMA\n", prompt=" ...> ")
    assert "OK" in shell.type("  s; USE s;\n")
    assert "Syntax error" in shell.type("pasted_hunter2;\n")
    shell.type("DROP SCHEMA\n", prompt=" ...> ")
    shell.type("\x03")
    assert "OK" in shell.type("ALTER SCHEMA s SET DBPROPERTIES (password 'hunter2');\n")
    assert "main     s" in shell.type("SHOW CURRENT SCHEMA;\n")
    assert shell.leave("\x04") == 0

    history = tmp_path / ".tarn_history"
    assert history.stat().st_mode & 0o777 == 0o600
    assert "USE" in history.read_text()
    assert "hunter2" not in history.read_text()

    shell = Terminal(client.env)
    assert "main     default" in shell.type("\x1b[A\n")
    assert shell.leave("exit\n") == 0
    assert schemas(client) == ["s"]
