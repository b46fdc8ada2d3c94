"""Files as people save them."""

import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

import harness as package
from harness.model.columns import Column, ColumnType, Kind
from harness.model.problems import Problem
from harness.warehouses.files import as_parquet

CLEAN = "id,zip,amount,day\n1,00123,1234.50,2025-03-14\n2,8010,0.25,2025-04-01\n"
ROWS = {
    "id": [1, 2],
    "zip": ["00123", "8010"],
    "amount": [Decimal("1234.50"), Decimal("0.25")],
    "day": [date(2025, 3, 14), date(2025, 4, 1)],
}
SAVED = {
    "bom-crlf.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "spaced.csv": CLEAN.replace(",", ", "),
    "spaced-header.csv": CLEAN.replace(",", ", ", 3),
    "appended.csv": CLEAN.replace("\n", "\r\n", 2),
    "blank.csv": CLEAN.replace("\n2", "\n  \n\t\n2") + "\x1a",
    "typed-title.csv": "Orders\n" + CLEAN.replace("\n", "\r\n"),
    "declared.csv": "sep=|\n" + CLEAN.replace(",", "|"),
    "TITLE.CSV": "Orders,,,\nExported:,today,,\n,,,\n" + CLEAN.upper() + "\n,,,\n",
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "german.csv": "id;zip;amount;day\n1;00123;1.234,50;14.03.2025\n2;8010;0,25;01.04.2025\n",
    "american.csv": '"id","zip","amount","day"\n1,00123,"1,234.5",3/14/2025\n2,8010,0.25,4/1/2025',
    "named.csv": "id,zip,amount,day\n1,00123,1.2345E+3,14-MAR-2025\n2,8010,0.25,1 April 2025\n",
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": '{"id":1,"zip":"00123","amount":1234.5,"day":"2025-03-14"}\r\n\r\n'
    '{"day":"2025-04-01","id":2,"zip":"8010","amount":25e-2}',
}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(*sheets):
        book = Workbook()
        for rows in sheets:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


@pytest.mark.parametrize("name", SAVED)
def test_any_way_of_saving_gives_the_same_rows(save, name):
    file = save(name, SAVED[name])
    assert package.compare(file, pa.table(ROWS), key="id").matches
    assert package.compare(save("clean.csv", CLEAN), file).matches
    assert package.compare(pa.table(ROWS | {"zip": ["123", "8010"]}), file, key="id").columns == {"zip": 1}


def test_excel(workbook):
    book = workbook([["Orders"], [], list(ROWS), *zip(*ROWS.values(), strict=True)])
    assert package.compare(book, pa.table(ROWS)).matches


@pytest.mark.parametrize(
    ("text", "value", "matches"),
    [
        ("12345678901234567890.123456789012345678", "12345678901234567890.123456789012345678", True),
        ("12345678901234567890.123456789012345679", "12345678901234567890.123456789012345678", False),
        ("1.005", "1.01", False),
        ("1.4", "1", False),
        ("007", "7", False),
        ("7", "'7'", True),
        ("twelve", "12", False),
        ("0.1", "0.1::FLOAT", True),
        ("1e300", "1e300", True),
        ("NaN", "'NaN'::DOUBLE", True),
        ("9007199254740993", "9007199254740992::DOUBLE", False),
        ("NULL", "NULL::INT", True),
        ("NULL", "NULL::TEXT", False),
        ("", "NULL::TEXT", True),
        ('""', "NULL::TEXT", False),
        ('""', "''", True),
        ("Y", "true", True),
        ("00ff", r"'\x00\xFF'::BLOB", True),
        ("20250314", "DATE '2025-03-14'", True),
        ("2025-03-14 08:00", "DATE '2025-03-14'", False),
        ("2025-03-14 08:00:00.000000001", "TIMESTAMP '2025-03-14 08:00'", False),
        ("2025-03-14 08:00:00.000 -0800", "TIMESTAMPTZ '2025-03-14 16:00:00+00'", True),
        ("2025-03-14T08:00:00+01:00", "TIMESTAMP '2025-03-14 08:00'", False),
        ("8:05", "TIME '08:05'", True),
        ('"[1, 2]"', "[1, 2]", True),
    ],
)
def test_text_takes_the_other_sides_type_and_is_never_rounded(save, parquet, text, value, matches):
    result = package.compare(save("a.csv", f"id,v\n1,{text}\n"), parquet(f"SELECT 1 AS id, {value} AS v"))
    assert result.matches is matches


@pytest.mark.parametrize(
    ("one", "other", "changed"),
    [
        ("1.50", "1.5", 0),
        ("01/02/2025", "01/02/2025", 0),
        ("007", "7", 1),
        ("12E3", "12000", 1),
        ("+43", "43", 1),
        ("1", "x", 1),
        ("NULL", "", 1),
        ("0.10000000000000000001", "0.1", 1),
    ],
)
def test_two_text_files(save, one, other, changed):
    result = package.compare(save("a.csv", f"id,v\n1,{one}\n"), save("b.csv", f"id,v\n1,{other}\n"), key="id")
    assert (result.rows.changed, result.schema) == (changed, ())


def test_json_lines_keep_every_digit_and_tell_text_from_numbers(save):
    def compare(one, other):
        return package.compare(save("a.jsonl", f'{{"v": {one}}}'), save("b.jsonl", f'{{"v": {other}}}'))

    assert not compare("0.10000000000000000001", "0.1")
    assert not compare('{"n": [0.10000000000000000001]}', '{"n": [0.1]}')
    assert not compare('"12"', "12")
    assert compare('{"a": "1 \\" 2", "b": 1e2}', '{"b": 100, "a": "1 \\" 2"}')


def test_a_row_of_nulls_is_data_where_the_other_side_has_one(save):
    assert package.compare(
        save("a.csv", "a,b\n1,x\n,\n"), pa.table({"a": [1, None], "b": ["x", None]})
    ).matches


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text('a,;"\n \té|'), st.decimals(-(10**20), 10**20, places=6)), min_size=1))
def test_what_duckdb_writes_as_csv_is_read_back(save, rows):
    table = pa.table(list(zip(*rows, strict=True)), ["text", "number"])
    file = save("a.csv", "")
    duckdb.connect().from_arrow(table).write_csv(str(file))
    assert package.compare(file, table).matches


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "the file is empty"),
        ("a.csv", CLEAN.replace("zip", "région").encode("cp1252"), "not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.csv", CLEAN + "Total,2\n", "a.csv:4: the row has 2 cells where the table has 4 columns"),
        ("a.csv", CLEAN + '3,"x,1,2025-01-01\n', "a.csv:4: a quote is not closed"),
        ("a.csv", CLEAN.replace("zip", "ID"), "two columns are called 'ID'"),
        (
            "a.csv",
            "id,day\n1,01/02/2025\n",
            "'01/02/2025' in column 'day', data row 1, can be read with the day",
        ),
        ("a.csv", 'id,amount\n1,"1,234"\n', "with a decimal point or with a decimal comma"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("a.jsonl", '{"id": 1}\n{"id":', "a.jsonl:2: JSON Lines needs one whole JSON object"),
        ("a.jsonl", '{"id": 1}\x01{"id": 2}', "a.jsonl:1: JSON Lines needs one whole JSON object"),
        ("a.csv", "Title\n" + CLEAN + "(2 rows)\r\n", "a.csv:5: the row has 1 cell where"),
        pytest.param("a.csv", ",".join(map(str, range(10_001))), "up to 10,000 columns", id="too wide"),
        ("a.xlsx", "id\n1\n", "not a whole Excel workbook"),
        ("a.parquet", b"PAR1\x15" + bytes(99), "a.parquet: not a whole Parquet file"),
        ("a.doc", "id\n1\n", "the name ends in none of"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_sentence(harness, save, parquet, name, content, message):
    done = harness("compare", save(name, content), parquet(pa.table(ROWS)))
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert message in done.err


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data())
def test_no_row_is_lost_whatever_the_line_breaks(tmp_path_factory, data):
    breaks = st.sampled_from(["\n", "\r\n", "\r"])
    cell = st.lists(breaks | st.sampled_from(["a", '"', ",", " "]), max_size=3).map(
        lambda t: f"x{''.join(t)}y"
    )
    rows = data.draw(st.lists(st.tuples(cell, cell), min_size=2, max_size=4))
    names = [f"{at}{name}" for at, name in enumerate(rows.pop())]
    lines = [",".join('"' + text.replace('"', '""') + '"' for text in row) for row in (names, *rows)]
    file = tmp_path_factory.mktemp("breaks") / "a.csv"
    file.write_bytes("".join(line + data.draw(breaks) for line in lines).encode())
    result = package.compare(file, pa.table(list(map(list, zip(*rows, strict=True))), names=names))
    assert (result.verdict, result.rows.source) == ("match", len(rows))


@pytest.mark.parametrize(
    ("name", "start"), [("a.csv", "id,text\n1,"), ("a.csv.gz", "id,text\n1,"), ("a.jsonl", '{"text": "')]
)
def test_a_row_past_the_limit_is_refused_and_never_dropped(harness, save, name, start):
    content = start.encode() + b"x" * (70 << 20) + b"\n"
    file = save(name, gzip.compress(content, 1) if name.endswith(".gz") else content)
    done = harness("compare", file, file)
    assert (done.code, "a row is longer than 32 MB" in done.err) == (2, True)


def test_a_wide_text_file_is_typed_column_by_column(save):
    names = [f"c{at}" for at in range(400)]
    rows = ",".join(names) + "\n" + ",".join(["1.50", "007"] * 200)
    result = package.compare(save("a.csv", rows), save("b.csv", rows.replace("1.50", "1.5")[:-3] + "7"), "c1")
    assert result.columns == {"c399": 1}


def test_quotes_that_change_the_meaning_are_named(harness, save, parquet):
    other = parquet("SELECT 1 AS id, NULL::TEXT AS name")
    quoted = harness("compare", save("quoted.csv", '"id","name"\n"1",""\n'), other)
    assert (quoted.code, "every cell is quoted" in quoted.out) == (1, True)
    spaced = harness("compare", save("spaced.csv", 'id, name\n1,"a, b"\n'), other)
    assert (spaced.code, "a space follows some separators" in spaced.err) == (2, True)


def test_a_missing_file_and_an_empty_folder(harness, tmp_path):
    assert "gone.csv: No such file" in harness("compare", tmp_path / "gone.csv", tmp_path).err
    assert "holds no data files" in harness("compare", tmp_path, tmp_path).err


def test_workbooks_that_would_be_misread(workbook):
    with pytest.raises(Problem, match="several sheets"):
        package.compare(workbook([["a"], [1]], [["a"], [2]]), pa.table(ROWS))
    with pytest.raises(Problem, match="formula in A2 has no saved result"):
        package.compare(workbook([["a"], ["=1+1"]]), pa.table(ROWS))


def test_a_partitioned_folder_with_awkward_names(save, parquet):
    for day, query in (
        ("2025-03-14", "SELECT 1::INT AS id"),
        ("__HIVE_DEFAULT_PARTITION__", "SELECT 2::BIGINT AS id"),
    ):
        save(f"run=1/[o'x]/day={day}/part-0", parquet(query).read_bytes())
    folder = save("run=1/[o'x]/_SUCCESS", "").parent
    assert package.compare(folder, pa.table({"id": [1, 2], "day": [date(2025, 3, 14), None]})).matches


def test_a_folder_of_text_files(save):
    save("parts/1.csv", "id,v\n1,a\n")
    assert package.compare(
        save("parts/2.csv", "v,id\nb,2\n").parent, pa.table({"id": [1, 2], "v": ["a", "b"]})
    )


def test_parquet_that_would_be_misread(save, parquet):
    save("mixed/1.parquet", parquet("SELECT 1.0 AS v").read_bytes())
    mixed = save("mixed/2.parquet", parquet("SELECT 1.04 AS v").read_bytes()).parent
    refused = {
        "disagree on the column 'v'": mixed,
        "Delta table": save("delta/_delta_log/0.json", "{}").parents[1],
        "only 38": parquet(pa.table({"v": pa.array([1], pa.decimal256(50, 0))})),
        "two columns are called 'V'": parquet(pa.table({"v": [1], "V": [2]})),
    }
    for message, path in refused.items():
        with pytest.raises(Problem, match=message):
            package.compare(path, path)


def test_a_seed_with_no_declared_types(save, tmp_path):
    file = save("a.csv", "id,zip,amount,ok,at\n1,007,1.50,TRUE,2025-03-14 08:00\n")
    [row] = pq.read_table(as_parquet(file, tmp_path, spell=str.upper)).to_pylist()
    assert row == {
        "ID": 1,
        "ZIP": "007",
        "AMOUNT": Decimal("1.50"),
        "OK": True,
        "AT": datetime(2025, 3, 14, 8),
    }


def test_a_seed_takes_the_types_of_its_table(save, tmp_path):
    columns = [
        Column("Id", ColumnType(Kind.TEXT)),
        Column("n", ColumnType(Kind.DECIMAL, "NUMBER(5,1)", 5, 1)),
        Column("at", ColumnType(Kind.INSTANT)),
    ]
    seed = as_parquet(
        save("a.csv", "ID,N,AT\n1,007,2025-01-01\n"), tmp_path, columns, timezone="Europe/Vienna"
    )
    table = pq.read_table(seed)
    assert table.to_pylist() == [{"Id": "1", "n": 7, "at": datetime(2024, 12, 31, 23, tzinfo=UTC)}]
    assert table["n"].type == pa.decimal128(5, 1)
    for text, message in (
        ("1.25", "data row 2, does not fit its type, NUMBER"),
        ("x", "is not an exact number"),
    ):
        with pytest.raises(Problem, match=message):
            as_parquet(save("b.csv", f"n\n1\n{text}\n"), tmp_path, columns)


def test_a_parquet_seed_is_rewritten_only_to_rename(parquet, tmp_path):
    file = parquet(pa.table(ROWS))
    assert as_parquet(file, tmp_path, spell=str.lower) == file
    renamed = as_parquet(file, tmp_path, spell=str.upper)
    assert pq.read_table(renamed).to_pydict() == {name.upper(): values for name, values in ROWS.items()}


def test_nesting_is_compared_up_to_its_limit(harness, parquet):
    def nested(levels, number):
        return parquet(f"SELECT {'{a: [' * levels}{number}{']}' * levels} AS tree")

    assert harness("compare", nested(10, 1), nested(10, 2)).code == 1
    done = harness("compare", nested(40, 1), nested(40, 2))
    assert (done.code, "tree is nested deeper than 24 levels" in done.err) == (2, True)


def test_a_hopeless_comparison_stops_at_its_time_limit(harness, save):
    file, endless = save("a.csv", CLEAN), "id < (SELECT max(hash(i)) FROM range(1000000000000) t(i))"
    done = harness("compare", file, file, "--where", endless, "--time-limit", "1s")
    assert (done.code, done.err) == (2, "harness: It was stopped at its time limit. That is 1 s.\n")
