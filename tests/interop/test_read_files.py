"""read_files gives the right value for files as people save them, and loses nothing."""

import bz2
import csv
import gzip
import io
import itertools
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools.program import SqlError, Tarn, table_of


class Folder:
    def __init__(self, server, path):
        self.server, self.path = server, path

    def put(self, name, data):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(data, pa.Table):
            pq.write_table(data, file)
        else:
            file.write_bytes(data.encode() if isinstance(data, str) else data)
        return self

    def read(self, options="", select="*", glob="", rest=""):
        """The columns as DDL and the rows, where _rescued_data shows only if it holds something."""
        call = f"read_files('{self.path}/{glob}'{', ' if options else ''}{options})"
        answer = self.server.whole(self.server.submit(f"SELECT {select} FROM {call} {rest}"))
        names, *rows = table_of(answer)
        columns = answer["manifest"]["schema"]["columns"]
        if names[-1] == "_rescued_data":
            columns.pop()
            for row in rows:
                if rescued := row.pop():
                    row.append(json.loads(rescued))
                    assert row[-1].pop("_file_path").startswith(self.path.as_uri())
        return ", ".join(f"{c['name']} {c['type_text'].lower()}" for c in columns), rows


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Tarn().serve(tmp_path_factory.mktemp("server")) as started:
        started.lake = tmp_path_factory.mktemp("lake")
        started.sql(f"CREATE EXTERNAL LOCATION lake URL '{started.lake}'")
        yield started


@pytest.fixture
def folder(server, tmp_path):
    return Folder(server, server.lake / tmp_path.name)


CLEAN = "id,name,price,day\n1,Zoë,1234.5,2024-01-31\n2,Bo,2.25,2024-02-01\n"
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Sales, by day\n\n" + CLEAN,
    "padded title": "Sales,,,\n" + CLEAN,
    "excel's sep": "sep=;\n" + CLEAN.replace(",", ";"),
    "last separator": CLEAN.replace("\n", ",\n"),
    "header again": CLEAN + "id,name,price,day\n",
    "joined with marks": CLEAN.encode("utf-8-sig") + "id,name,price,day\n".encode("utf-8-sig"),
    "groups of columns": "Who,,,Sale\n" + CLEAN,
    "german": "id;name;price;day\n1;Zoë;1.234,50;31.01.2024\n2;Bo;2,25;01.02.2024\n",
    "american": 'id,name,price,day\n1,Zoë,"1,234.50",1/31/2024\n2,Bo,2.25,2/1/2024\n',
    "british": "id,name,price,day\n1,Zoë,1234.5,31/01/2024\n2,Bo,2.25,01/02/2024\n",
    "months": 'id,name,price,day\n1,Zoë,1234.5,31-Jan-2024\n2,Bo,2.25,"February 1, 2024"\n',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_csv_as_people_save_it(folder, spelling):
    assert folder.put("a.csv", SPELLINGS[spelling]).read() == (
        "id bigint, name string, price double, day date",
        [["1", "Zoë", "1234.5", "2024-01-31"], ["2", "Bo", "2.25", "2024-02-01"]],
    )


RECORDS = [{"a": 1, "b": {"c": ["é", "😀"]}}, {"a": 2, "b": None}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
LAYOUTS = {
    "lines": LINES,
    "crlf": "\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "joined": LINES.replace("\n", ""),
    "array": json.dumps(RECORDS, ensure_ascii=False),
    "indented array": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "indented records": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "gzip": gzip.compress(LINES.encode("utf-8-sig")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_as_people_save_it(folder, layout):
    assert folder.put("no-extension", LAYOUTS[layout]).read(select="a, b.c[0] || b.c[1] AS c") == (
        "a bigint, c string",
        [["1", "é😀"], ["2", None]],
    )


BIG = "123456789012345678901234567890"
NANOS = "2024-01-31T10:00:00.123456789Z"
FENCE = "it looks like the end of a Markdown block"
# A file, the options, its columns, and its rows.
CSV_CASES = [
    ("a\n\u22121.5\n", "", "a double", [["-1.5"]]),
    ("a,b\n007,+41\n8,5\n", "", "a string, b string", [["007", "+41"], ["8", "5"]]),
    (f"a\n{BIG}\n1\n", "", "a decimal(38,0)", [[BIG], ["1"]]),
    ("a\n9007199254740993\n0.5\n", "", "a decimal(38,1)", [["9007199254740993.0"], ["0.5"]]),
    ("a\n01/02/2024\n", "schemaHints => 'a STRING'", "a string", [["01/02/2024"]]),
    ("a\n01/02/2024\nsoon\n", "", "a string", [["01/02/2024"], ["soon"]]),
    ("a\n01/02/2024\n", "schema => 'a DATE'", "a date", [[None, {"a": "01/02/2024"}]]),
    ("a\n01/02/2024\n", "dateFormat => 'd/M/yyyy'", "a date", [["2024-02-01"]]),
    ("a\n1\u00a0200\n", "", "a bigint", [["1200"]]),
    ("a,b,c\n(1.50),2.5-,(1)\n", "", "a double, b double, c string", [["-1.5", "-2.5", "(1)"]]),
    (f"a\n{NANOS}\n", "", "a string", [[NANOS]]),
    (f"a\n{NANOS}\n", "schema => 'a TIMESTAMP'", "a timestamp", [["2024-01-31T10:00:00.123456Z"]]),
    ("# Source: x\na,b\nx,y\n", "", "a string, b string", [["x", "y"]]),
    ("Made,2024-01-31\n\na,b\n1,2\n", "", "a bigint, b bigint", [["1", "2"]]),
    ("Title\n\na\n1\n", "", "a bigint", [["1"]]),
    (
        "```csv\na,b\nx,y\nz,w\n```\n",
        "",
        "a string, b string",
        [["x", "y"], ["z", "w"], [None, None, {"_corrupt_record": "```", "_cause": FENCE}]],
    ),
    # Neither a missing value nor Python's doubled line ends make a title of the header.
    (
        "a,b\nx,n/a,z\ny,1,z\nw,2\n",
        "",
        "a string, b bigint",
        [["x", None, {"_c2": "z"}], ["y", "1", {"_c2": "z"}], ["w", "2"]],
    ),
    ("a\r\r\nx\r\r\ny, z\r\r\nv, w\r\r\n", "", "a string", [["x"], ["y, z"], ["v, w"]]),
    ("a\n01/02/24\n", "dateFormat => 'dd/MM/yy'", "a date", [["2024-02-01"]]),
    ("a;b\n1.234;x\n", "decimalSeparator => ','", "a bigint, b string", [["1234", "x"]]),
    ("a,b\nNA,NA\n1,x\n", "", "a bigint, b string", [[None, "NA"], ["1", "x"]]),
    ("a,A,\n1,2,3\n", "", "a bigint, A_2 bigint, _c2 bigint", [["1", "2", "3"]]),
    (
        "a,b\n1\n2,x,y\n3,z\n",
        "",
        "a bigint, b string",
        [["1", None], ["2", "x", {"_c2": "y"}], ["3", "z"]],
    ),
    ('a,b\n1,"x\n""y"""\n', "", "a bigint, b string", [["1", 'x\n"y"']]),
    ('a,b\n1,"x\\"y"\n', "", "a bigint, b string", [["1", 'x"y']]),
    (
        'a,b\n1,"x\n2,y\n',
        "",
        "a bigint, b string",
        [["1", '"x', {"_corrupt_record": '1,"x'}], ["2", "y"]],
    ),
    ("name\nSmith, John\nDoe, Jane\n", "", "name string", [["Smith, John"], ["Doe, Jane"]]),
    ("a,b\n", "", "a string, b string", []),
    ("1,x\n", "header => false", "_c0 bigint, _c1 string", [["1", "x"]]),
    ("01,1.5\n", "schema => 'a INT, b BIGINT'", "a int, b bigint", [["1", None, {"b": "1.5"}]]),
    ("B,a,c\nx,1,y\n", "schema => 'a INT, b STRING'", "a int, b string", [["1", "x", {"c": "y"}]]),
    ("a,b\n1,2\n", "schemaHints => 'b DECIMAL(5,2)'", "a bigint, b decimal(5,2)", [["1", "2.00"]]),
    ("a,b\n1,true\n", "inferColumnTypes => false", "a string, b string", [["1", "true"]]),
    ("a\n日本語\n".encode("shift_jis"), "encoding => 'Shift_JIS'", "a string", [["日本語"]]),
    ("a\nčaj\n".encode("cp1250"), "encoding => 'windows-1250'", "a string", [["čaj"]]),
    ("a\nGröße in Kraków\n".encode("cp1250"), "", "a string", [["Größe in Kraków"]]),
]
JSON_CASES = [
    (
        b'[{"a":"\xc3\xa9"},{"a":"\x81"}]',
        "",
        "a string",
        [["é"], [None, {"_corrupt_record": '{"a":"\\x81"}'}]],
    ),
    ('// note\n[\n{\n"a": 1}\n]', "", "a bigint", [[None, {"_corrupt_record": "// note"}], ["1"]]),
    (
        '{"a":1}\n{"a":\n{"A":2}\nhello\n',
        "",
        "a bigint",
        [["1"], [None, {"_corrupt_record": '{"a":'}], ["2"], [None, {"_corrupt_record": "hello"}]],
    ),
    (
        '[{"a":1},{"a":oops},{"a":3},{"a"',
        "",
        "a bigint",
        [
            ["1"],
            [None, {"_corrupt_record": '{"a":oops}'}],
            ["3"],
            [None, {"_corrupt_record": '{"a"'}],
        ],
    ),
    ('{"a":1.50}\n{"a":"x"}\n{"a":[1]}', "", "a string", [["1.50"], ["x"], ["[1]"]]),
    ('{"a":1.5}\n{"a":2.0}', "schema => 'a BIGINT'", "a bigint", [[None, {"a": 1.5}], ["2"]]),
    (f'{{"a":{BIG}}}', "", "a decimal(38,0)", [[BIG]]),
    ('{"a":1,"a":2,"":3}', "", "a bigint", [["1", {"a": 2, "": 3}]]),
    ('{"a":NaN}\n{"a":1}', "", "a double", [["NaN"], ["1.0"]]),
    ('{"a":"\\ud83d"}', "", "a string", [[None, {"a": "\ud83d"}]]),
    (
        '{"a":"2024-01-31T10:00:00+02:00"}',
        "inferTimestamp => true",
        "a timestamp",
        [["2024-01-31T08:00:00.000Z"]],
    ),
    ('{"a":1}\nbad', "mode => 'DROPMALFORMED'", "a bigint", [["1"]]),
]


@pytest.mark.parametrize(("text", "options", "columns", "rows"), CSV_CASES)
def test_csv_values(folder, text, options, columns, rows):
    assert folder.put("a.csv", text).read(options) == (columns, rows)


@pytest.mark.parametrize(("text", "options", "columns", "rows"), JSON_CASES)
def test_json_values(folder, text, options, columns, rows):
    assert folder.put("a.json", text).read(options) == (columns, rows)


SALES = "id,region,units\n1,North,20\n2,South,5\n"
REGIONS = "region,units\nNorth,20\nSouth,5\n"


@pytest.mark.parametrize(
    ("clean", "line", "remark", "cause"),
    [
        (SALES, 1, ",,kg", "units"),
        (SALES, 3, "Total,,25", "a total"),
        (SALES, 2, ",Subtotal:,20", "a total"),
        (SALES, 3, "(2 rows)", "a note"),
        (SALES, 3, "Source: a survey,,", "a note"),
        (REGIONS, 3, "TOTAL,25", "a total"),
    ],
)
def test_units_totals_and_notes_are_no_data(folder, clean, line, remark, cause):
    columns, rows = folder.put("a.csv", clean).read()
    lines = clean.splitlines()
    folder.put("a.csv", "\n".join([*lines[:line], remark, *lines[line:]]))
    assert folder.read("mode => 'DROPMALFORMED'") == (columns, rows)
    *values, rescued = folder.read()[1][line - 1]
    assert not any(values)
    assert rescued["_corrupt_record"] == remark
    assert cause in rescued["_cause"]
    assert any(folder.read("inferColumnTypes => false", "* EXCEPT (_rescued_data)")[1][line - 1])


def test_a_row_that_keeps_the_pattern_is_data(folder):
    assert folder.put("a.csv", REGIONS + "Total,7").read()[1][2] == ["Total", "7"]
    assert folder.put("a.csv", SALES + "A3,,").read()[1][2] == ["A3", None, None]
    late = REGIONS.replace("\n", "\nEast,late\n", 1)
    assert folder.put("a.csv", late).read()[1][0] == ["East", "late"]
    for unnamed in "a,,c\nx,y,late\nx,y,1\nx,y,2", "a,b,\nx,y,late\nx,y,1\nx,y,2":
        assert folder.put("a.csv", unnamed).read()[1][0] == ["x", "y", "late"]


def test_sparks_escapes_may_first_come_far_down(folder):
    folder.put("a.csv", "a,b\n" + "1,x\n" * 200 + '2,"say \\"hi\\""\n')
    assert folder.read(rest="WHERE a = 2")[1] == [["2", 'say "hi"']]


def test_another_files_decimal_commas_do_not_change_a_comma_separated_one(folder):
    folder.put("de.csv", "id;kg\n1;2,5\n").put("us.csv", "id,kg\n2,1.250\n")
    assert folder.read()[1] == [["1", "2.5"], ["2", "1.25"]]


def test_nested_values_are_rescued_in_place(folder):
    folder.put("a.json", '{"s":{"a":1,"b":"x"},"l":[1,"y"],"m":{"k":1,"j":2}}')
    hints = "schemaHints => 's.b INT, l.element INT, m MAP<STRING, INT>'"
    select = "s.a, s.b, l[0] AS l0, l[1] AS l1, m['j'] AS j, _rescued_data"
    assert folder.read(hints, select)[1] == [
        ["1", None, "1", None, "2", {"s": {"b": "x"}, "l": [1, "y"]}]
    ]


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("a.csv", "a\n1\n", "seperator => ';'", "has no option seperator"),
        ("a.csv", "a\n1\n", "header => 'maybe'", "option header"),
        ("a.csv", "a\n1\n", "schema => 'a NUMBR'", "option schema"),
        ("a.csv", "1,x\n2,y\n", "", "a.csv: its first row.*header => false"),
        ("a.csv", "a\nこんにちは\n".encode("shift_jis"), "", "is not UTF-8.*encoding"),
        ("a.csv", "a\nŁódź\n".encode("cp1250"), "", "is not UTF-8.*windows-1250"),
        ("a.csv", "a\nčaj\n".encode("cp1250"), "", "is not UTF-8.*windows-1252"),
        ("a.csv", "a\nZoë\n".encode("mac_roman"), "", "is not UTF-8"),
        ("a.csv", "NA,1\n5,2\n", "", "looks like values"),
        ("a.csv", "2020,x\n2021,y\n", "", "looks like values"),
        ("a.csv", "x,true\ny,false\n", "", "looks like values"),
        ("a.csv", "1,x\n2,3\n4,y\n", "", "looks like values"),
        ("a.csv", "a\n01/02/2024\n", "", 'a.csv: "01/02/2024" in the column a has two.*dateFormat'),
        ("a.csv", "a;b\n1.234;x\n", "", "1.234.*two meanings.*decimalSeparator"),
        ("a.csv", 'a,b\n"1,234",x\n', "", "1,234.*two meanings.*decimalSeparator"),
        ("a.csv", b"PK\3\4", "", "not text"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "", "a.csv.gz: cannot decompress"),
        ("a.json", "bad", "mode => 'FAILFAST'", "a.json.*bad"),
        ("a.json", '{"a":"x"}', "schema => 'a INT', schemaEvolutionMode => 'none'", "not fit"),
        ("a.json", json.dumps({f"k{i}": 1 for i in range(4001)}), "", "4000 fields.*MAP"),
        ("a.parquet", "a,b\n1,2\n" * 9, "", "a.parquet"),
        ("t/metadata/v1.metadata.json", "{}", "", "t: it is an Iceberg table"),
        ("_SUCCESS", "x", "", "there are no files"),
    ],
    ids=itertools.count(),
)
def test_refusals(folder, name, data, options, message):
    with pytest.raises(SqlError, match=message):
        folder.put(name, data).read(options)


def test_many_files(folder):
    folder.put("day=2024-01-01/a.csv", "id,price\n1,1.5\n").put("empty.csv", "")
    folder.put("day=2024-01-02/k=a%2Fb/b.csv", "ID;extra;Price\n2;x;2,5\n")
    folder.put("_tmp/c.csv", "id\n9\n").put("notes.json", "{}")
    with pytest.raises(SqlError, match=r"notes\.json is JSON, unlike"):
        folder.read()
    assert folder.read("pathGlobFilter => '*.{csv,tsv}'") == (
        "id bigint, price double, extra string, day date, k string",
        [["1", "1.5", None, "2024-01-01", None], ["2", "2.5", "x", "2024-01-02", "a/b"]],
    )
    names = "_metadata.file_name"
    assert folder.read(select=names, glob="day=*/*.csv")[1] == [["a.csv"]]
    assert folder.read(select=names, glob="**/[ab].csv")[1] == [["a.csv"], ["b.csv"]]
    assert folder.read("recursiveFileLookup => false", names, "day=*")[1] == [["a.csv"]]


def test_parquet_files_of_several_schemas(folder):
    at = pa.array([1_704_067_200_000_000_123], pa.timestamp("ns"))
    folder.put(
        "p=1/a.parquet", pa.table({"id": pa.array([1], pa.int8()), "s": [{"x": 1}], "at": at})
    )
    folder.put("p=2/b.parquet", pa.table({"ID": [2**40], "s": [{"y": "b"}], "d": [Decimal("1.5")]}))
    assert folder.read(select="id, s.x, s.y, d, p, year(at) AS at", rest="ORDER BY p") == (
        "id bigint, x bigint, y string, d decimal(2,1), p bigint, at int",
        [["1", "1", None, None, "1", "2024"], [str(2**40), None, "b", "1.5", "2", None]],
    )
    assert folder.read("schema => 'id INT, d BIGINT'", glob="p=2")[1] == [
        [None, None, {"ID": 2**40, "s": {"y": "b"}, "d": 1.5}]
    ]


def test_parquet_under_a_schema(folder):
    folder.put("k=50%fat/a.parquet", pa.table({"s": [{"x": 1, "y": 2}], "text": ["1.50"]}))
    schema = "schema => 's STRUCT<x: INT>, text DOUBLE'"
    assert folder.read(schema, "s.x, text, k, _rescued_data")[1] == [
        ["1", "1.5", "50%fat", {"s": {"x": 1, "y": 2}}]
    ]
    assert folder.read(f"{schema}, schemaEvolutionMode => 'none'", "s.x")[1] == [["1"]]
    with pytest.raises(SqlError, match="does not fit"):
        folder.read("schema => 'text STRING', mode => 'FAILFAST'", "count(*)")


@pytest.mark.parametrize("kind", ["csv", "lines", "array"])
def test_random_text_survives_being_cut_into_blocks(folder, kind, seed):
    rng = random.Random(seed)
    texts = ["x" + "".join(rng.choices('a ,;"\\\n{}[é😀', k=rng.randrange(300))) for _ in range(99)]
    rows = [{"id": i, "text": rng.choice(texts)} for i in range(15_000)]
    out = io.StringIO()
    if kind == "csv":
        writer = csv.DictWriter(out, ["id", "text"])
        writer.writeheader()
        writer.writerows(rows)
    else:
        out.write(json.dumps(rows) if kind == "array" else "\n".join(map(json.dumps, rows)))
    folder.put("a.csv" if kind == "csv" else "a.json", out.getvalue())
    assert folder.read(rest="ORDER BY id")[1] == [[str(row["id"]), row["text"]] for row in rows]


def test_random_json_gives_what_python_reads(folder, seed):
    """Keys come in any order and case, and strings on both sides of what DuckDB inlines."""
    rng = random.Random(seed)
    makers = {
        "whole": lambda: rng.randrange(-(10 ** rng.randrange(19)), 10 ** rng.randrange(19)),
        "wider": lambda: rng.randrange(10 ** rng.randrange(21)),
        "ratio": lambda: rng.choice([7, round(rng.uniform(-99, 99), rng.randrange(18)), 1e-7]),
        "label": lambda: "".join(rng.choices('a\0"é😀', k=rng.randrange(14))),
        "items": lambda: [
            rng.choice([None, "x" * rng.randrange(15)]) for _ in range(rng.randrange(5))
        ],
    }
    records = [
        {key: makers[key]() for key in rng.sample(list(makers), rng.randrange(6))} | {"id": i}
        for i in range(5000)
    ]
    recased = ({rng.choice([k, k.upper()]): v for k, v in record.items()} for record in records)
    folder.put("a.json", "\n".join(map(json.dumps, recased)))
    columns, rows = folder.read(select=", ".join(f"{k} AS {k}" for k in makers), rest="ORDER BY id")
    assert columns.startswith("whole bigint, wider decimal(38,0), ratio double, label string")
    parsers = [int, int, float, str, json.loads]
    for record, row in zip(records, rows, strict=True):
        read = [cell and parse(cell) for parse, cell in zip(parsers, row, strict=True)]
        assert read == [record.get(key) for key in makers]
