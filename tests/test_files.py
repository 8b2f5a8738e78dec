"""A file as people save it gives the clean table's result, or a message that names the cause."""

import gzip
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sidebet as sb
import xlsxwriter
from panels import assert_same, long, skipped
from sidebet._read import delimited

RNG = np.random.default_rng(0)
IDS = ["007", "7", "NA", "Zürich"]
#: The first 200 forecasts are whole numbers, and some forecasts tie with their outcomes.
CLEAN = long(y=RNG.poisson(1200, (4, 60)), price=RNG.random((4, 60)).round(2), promo=RNG.random((4, 60)) < 0.3).select(
    store=pl.Series(IDS).gather(pl.int_range(240, eager=True) // 60),
    date=date(2024, 1, 1) + pl.duration(days="t"),
    y=pl.when(pl.col("t") != 5).then("y"),
    price="price",
    promo="promo",
    **{"q0.5": pl.when(pl.int_range(pl.len()) < 200).then(1200.0).otherwise(1190.25)},
)
OPTIONS = {"horizon": 1, "features": ["price", "promo", sb.features.weekday()]}
EXPECTED = sb.audit(CLEAN, **OPTIONS)
TEXT = CLEAN.write_csv().replace("1200.0", "1200")
GERMAN = TEXT.replace(",", ";").replace(".", ",").replace("q0,5", "q0.5")
THOUSANDS = GERMAN.replace(";12", ";1.2").replace(";11", ";1.1")
HEADER, *LINES = TEXT.splitlines()


def dated(form, frame=CLEAN):
    return frame.with_columns(pl.col("date").cast(pl.Datetime).dt.strftime(form)).write_csv()


def saved(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def edited(line, old, new):
    lines = [HEADER, *LINES]
    assert old in lines[line - 1]
    lines[line - 1] = lines[line - 1].replace(old, new)
    return "\n".join(lines)


RESAVES = {
    "clean": TEXT,
    "semicolons and decimal commas": GERMAN,
    "thousands": THOUSANDS,
    "quoted thousands": TEXT.replace("1190.25", '"1,190.25"'),
    "quoted decimal commas": "\n".join(
        ",".join(f'"{cell}"' for cell in line.split(";")) for line in THOUSANDS.splitlines()
    ),
    "tabs": TEXT.replace(",", "\t"),
    "BOM": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "decomposed accents": TEXT.replace("ü", "u\u0308", 7),
    "typographic minus": TEXT.replace("\n", ",\u22120.5\n"),
    "CR": TEXT.replace("\n", "\r"),
    "title": "Weekly forecasts, by store\n\nExported,today\n" + TEXT,
    "padded title": "Forecasts;;;;;\n;;;;;\n" + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": TEXT.replace("\n7,", "\n\n  \n,,,,,\n7,", 1) + "\n,,,,,\n",
    "NA": TEXT.replace(",,", ",NA,"),
    "#N/A": TEXT.replace(",,", ", #N/A ,"),
    "letter case": TEXT.replace("y,price,promo,q", "Y,PRICE,Promo ,Q")
    .replace("true", "TRUE")
    .replace("false", "False"),
    "spaces": TEXT.replace(",", ", "),
    "quotes": CLEAN.write_csv(quote_style="always").replace('","', '", "'),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "index of pandas": CLEAN.to_pandas().to_csv(),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%-m/%-d/%y"),
    "short years first": dated("%y-%m-%d"),
    "short years last": dated("%d/%m/%y"),
    "a column with no name": TEXT.replace("\n", ",1\n").replace("q0.5,1", "q0.5,"),
    "dots": dated("%d.%m.%Y"),
    "month names": dated("%d %b %Y"),
    "compact dates": dated("%Y%m%d"),
}


@pytest.fixture(params=["small", "large"])
def _either_size(request, monkeypatch):
    """The decimals of a large file are read in a quicker way."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "LARGE_BYTES", 0)


@pytest.mark.usefixtures("_either_size")
def test_decimals_that_are_labels_or_that_settle_the_mark(tmp_path):
    text = "store,t,y,q0.5\n1.10,1,0.5,1\n1.1,1,0.5,1\n"
    assert sb.audit(saved(tmp_path, text), horizon=1).series["store"].sort().to_list() == ["1.1", "1.10"]
    text = 'store,t,y,q0.5\n1,1,900.5,"1,200"\n'
    assert sb.audit(saved(tmp_path, text), horizon=1).tests["hit_rate"].item() == 1


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize("name", RESAVES)
def test_resaves(name, tmp_path):
    assert_same(sb.audit(saved(tmp_path, RESAVES[name]), **OPTIONS), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            dated("%d/%m/%Y", CLEAN.head(12)),
            "has '02/01/2024', whose parts may be in either order; pass date_format='%d/%m/%Y'",
        ),
        (edited(9, "2024-01-08", "8 Jan"), "must hold times in one spelling, but line 9 of"),
        (CLEAN.with_columns(pl.col("date").cast(pl.Int32) + 25569).write_csv(), "pass date_format='excel'"),
        (edited(7, "1200", "about 1200"), "column 'q0.5' must hold numbers, but line 7 of"),
        (edited(7, "1200", "#DIV/0!"), "has '#DIV/0!'"),
        (edited(8, ",0.", ",$0."), "column 'price' must hold numbers, but line 8 of"),
        (CLEAN.with_columns(pl.format("{} kg", "price")).write_csv(), "if it holds labels, use category('price')"),
        (edited(7, "1200", "1200,5"), "line 7 of"),
        (edited(7, ",1200", ""), "has 5 cells, but the header has 6"),
        (edited(7, "007", '"007'), "has 1 cells"),
        (edited(7, "007", ""), "column 'store' is a key and is empty in line 7 of"),
        ("\n\n" + TEXT + "Total,,9,,,9\n", "column 'date' is a key and is empty in line 244 of"),
        ("store;date;y;q0.5;price;promo\n7;2024-01-01;1.200;980;1;0\n", "for decimals or for thousands; pass decimal="),
        (TEXT.replace("price", "y"), "two columns named 'y'"),
        (dated("%d%m%Y"), "pass its form as date_format="),
        (HEADER, "the table has no rows"),
        ("", "is empty"),
        ("t,y,q0.5\n1,2,3\n".encode("utf_16_le"), "pass encoding="),
    ],
    ids=lambda value: repr(value)[-40:],
)
@pytest.mark.usefixtures("_either_size")
def test_refusals(content, message, tmp_path):
    with pytest.raises(sb.InputError) as error:
        sb.audit(saved(tmp_path, content), **OPTIONS)
    assert message in str(error.value)


def test_options_settle_what_is_ambiguous(tmp_path):
    early = CLEAN.filter(pl.col("date").dt.day() <= 12)
    found = sb.audit(saved(tmp_path, dated("%d/%m/%Y", early)), date_format="%d/%m/%Y", **OPTIONS)
    assert_same(found, sb.audit(early, **OPTIONS))
    serials = CLEAN.with_columns(pl.col("date").cast(pl.Int32) + 25569).write_csv()
    assert_same(sb.audit(saved(tmp_path, serials), date_format="excel", **OPTIONS), EXPECTED)
    path = saved(tmp_path, "store;t;y;q0.5\nИлья;1;1.200;980\n".encode("cp1251"))
    for mark, hit_rate in (",", 0), (".", 1):
        assert sb.audit(path, horizon=1, decimal=mark, encoding="cp1251").tests["store", "hit_rate"].row(0) == (
            "Илья",
            hit_rate,
        )


def test_options_for_one_file_leave_the_others_alone(tmp_path):
    frame = CLEAN.filter(pl.col("date").dt.day() <= 12).with_columns(pl.col("q0.5") % 900 + 0.125, pl.col("y") // 4)
    frame.drop("y").write_excel(tmp_path / "forecasts.xlsx")
    actuals = saved(tmp_path, dated("%d/%m/%Y", frame["store", "date", "y"]))
    found = sb.audit(tmp_path / "forecasts.xlsx", actuals, decimal=",", date_format="%d/%m/%Y", **OPTIONS)
    assert_same(found, sb.audit(frame, **OPTIONS))


def test_the_outcome_in_other_letters_is_still_look_ahead(tmp_path):
    with pytest.raises(sb.InputError, match="look-ahead"):
        sb.audit(saved(tmp_path, TEXT), horizon=1, features=["Y"])


def test_formats_globs_and_folders(tmp_path):
    writers = {
        "parquet": "write_parquet",
        "ARROW": "write_ipc",
        "arrows": "write_ipc_stream",
        "xlsx": "write_excel",
        "csv": "write_csv",
    }
    for suffix, writer in writers.items():
        (folder := tmp_path / f"{suffix} [copy]").mkdir()
        for number, part in enumerate(CLEAN.iter_slices(100)):
            getattr(part, writer)(folder / f"{number}.{suffix}")
        (folder / "_SUCCESS").touch()
        for table in folder, f"{tmp_path}/{suffix}*/?.{suffix}", sorted(folder.glob("?.*")):
            assert_same(sb.audit(table, **OPTIONS), EXPECTED)
    assert_same(sb.audit(saved(tmp_path, gzip.compress(TEXT.encode()), "table.csv.gz"), **OPTIONS), EXPECTED)


def test_partitions_keep_their_ids(tmp_path):
    for (store,), part in CLEAN.partition_by("store", as_dict=True, include_key=False).items():
        (tmp_path / f"store={store}").mkdir()
        part.write_parquet(tmp_path / f"store={store}" / "0.parquet")
    assert_same(sb.audit(tmp_path, **OPTIONS), EXPECTED)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.csv", None, "there is no file at"),
        ("~$absent.xlsx", None, "there is no file at"),
        ("ftp://host/table.parquet", None, "there is no file at"),
        ("table.parquet", b"PAR1 cut short", "cannot read"),
        ("table.arrow", TEXT, "cannot read"),
        ("table.xlsx", TEXT, "as a workbook"),
        ("table.csv.gz", gzip.compress(TEXT.encode())[:-30], "cannot read"),
        ("table.docx", TEXT, "cannot tell what kind of file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_files_that_cannot_be_read(name, content, message, tmp_path):
    with pytest.raises(sb.InputError, match=message):
        sb.audit(name if content is None else saved(tmp_path, content, name), **OPTIONS)


def test_a_column_that_one_file_lacks(tmp_path):
    CLEAN.head(9).write_csv(tmp_path / "a.csv")
    CLEAN.tail(9).drop("price").write_csv(tmp_path / "b.csv")
    with pytest.raises(sb.InputError, match=r"b\.csv has no column 'price'"):
        sb.audit(tmp_path, **OPTIONS)


def test_a_workbook_as_people_keep_it(tmp_path):
    path, tied = tmp_path / "book.xlsx", CLEAN.with_columns(pl.col("y", "q0.5") / 7e9)
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("Sales")
        sheet.write(0, 1, "Forecasts for review")
        sheet.write_row(2, 1, tied.columns)
        for at, row in enumerate(tied.iter_rows()):
            sheet.write_row(
                3 + at + (at > 30), 1, [7 if cell == "7" else "NA" if cell is None else cell for cell in row]
            )
        book.add_worksheet("Read me").write(0, 0, "From the planning team")
        CLEAN.write_excel(book, "Old")
    with pytest.raises(sb.InputError, match=r"has the sheets \['Sales', 'Old'\]; name one"):
        sb.audit(path, **OPTIONS)
    assert_same(sb.audit(f"{path}#Sales", **OPTIONS), sb.audit(tied, **OPTIONS))


def test_ids_in_text_match_ids_that_are_numbers(tmp_path):
    frame = CLEAN.filter(store="7")
    found = sb.audit(
        saved(tmp_path, frame.drop("y").write_csv()), frame["store", "date", "y"].cast({"store": pl.Int32}), **OPTIONS
    )
    assert_same(found, sb.audit(frame, **OPTIONS))


def test_codes_among_which_some_are_digits_are_labels(tmp_path):
    frame = CLEAN.with_columns(
        holiday=pl.Series(RNG.choice(["0", "0", "0", "a", "b"], 240)), shut=pl.col("price") < 0.1
    )
    options = {"horizon": 1, "features": ["holiday"], "exclude": "shut"}
    assert_same(
        sb.audit(saved(tmp_path, frame.cast({"shut": pl.Int8}).write_csv()), **options), sb.audit(frame, **options)
    )


def test_offsets_keep_instants_apart_and_weekdays_local(tmp_path):
    days = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 12, 31), "1d", time_zone="Europe/Berlin", eager=True)
    frame = pl.DataFrame({"ds": days[1:], "cutoff": days[:-1], "y": days[1:].dt.weekday() == 6, "q0.5": 0})
    found = sb.audit(saved(tmp_path, frame.to_pandas().to_csv(index=False)))
    assert found.tests["horizon"].to_list() == [1]
    assert found.features.filter(feature="weekday")["condition"].item() == "Saturday"
    assert found.series["log_e"].equals(sb.audit(frame).series["log_e"])
    twice = "t,y,q0.5\n2024-10-27 02:30:00+02:00,1,0\n2024-10-27 02:30:00+01:00,2,0\n"
    assert sb.audit(saved(tmp_path, twice), horizon=1).series["n"].item() == 2
    with pytest.raises(sb.InputError, match=r"line 3 of .* which has none"):
        sb.audit(saved(tmp_path, twice.replace("+01:00", "")), horizon=1)


@pytest.mark.parametrize("backend", ["numpy", "numpy_nullable", "pyarrow"])
def test_pandas_agrees_with_polars(backend):
    holed = CLEAN.with_columns(pl.when(pl.col("price") > 0.1).then("q0.5").otherwise(np.nan).alias("q0.5"))
    frame = holed.to_pandas().assign(unused=[[], 1, "a"] * 80)
    frame = frame if backend == "numpy" else frame.convert_dtypes(dtype_backend=backend)
    expected = sb.audit(holed.cast({"date": pl.Datetime("ms")}), **OPTIONS)
    for table in (
        frame,
        frame.set_index(["store", "date"]),
        frame.set_index("date"),
        frame.astype({"store": "category"}),
    ):
        found = sb.audit(table, **OPTIONS)
        assert found.tests.drop("store").equals(expected.tests.drop("store"))
        assert skipped(found) == skipped(expected)


@pytest.mark.parametrize("frequency", ["D", "M", "W", "W-WED", "Q", "Q-NOV", "Y", "Y-JUN", "h", "15min"])
def test_periods_become_their_starts(frequency, tmp_path):
    frame = pd.DataFrame({"y": 1.0, "q0.5": 0.0}, pd.period_range("2024-02-07", periods=9, freq=frequency))
    frame.to_parquet(tmp_path / "table.parquet")
    for table in frame, tmp_path / "table.parquet":
        assert pd.to_datetime(sb.audit(table, horizon=1).paths()[:, 0].to_list()).equals(frame.index.start_time)


def test_importing_brings_in_no_heavy_library():
    heavy = {"matplotlib", "jinja2", "typer", "rich", "pandas", "pyarrow", "scipy", "fastexcel", "charset_normalizer"}
    code = "from sidebet import *; import sys; print(*sys.modules)"
    assert heavy.isdisjoint(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
