"""Dates, periods and durations mean the same typed and printed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dre
from dre.columns.dates import read_dates
from dre.columns.durations import read_durations
from dre.io import partitions
from tests.helpers import column, encode, is_same, quick_report

MOMENTS = {
    "2021-03-04 17:06:07": [
        *("04MAR2021:17:06:07", "04MAR21:17:06:07", "04MAR21:05:06:07 PM", "04mar2021 17:06:07"),
        *("04-MAR-2021 17:06:07.00", "04-MAR-21 05.06.07.000000 PM", "2021-03-04-17.06.07.000000"),
        *("Thu Mar  4 17:06:07 2021", "Thu Mar 04 17:06:07 UTC 2021", "Thu, 04 Mar 2021 18:06:07 +0100"),
        *(
            "4.3.2021 17:06:07",
            "2021/3/4 5:06:07 pm",
            "March 4th, 2021 at 5:06:07 p.m.",
            "20210304T170607",
            "20210304_170607",
        ),
        *("2021-03-04 17:06:07 UTC", "2021-03-04T12:06:07-05", "04 Mar 2021 13:36:07 -03:30", "20210304 17:06:07"),
    ],
    "2021-03-04": ["4 Mar, 21", "4MAR21", "Thursday, March 4, 2021", "4th of March 2021", "2021年3月4日", "Mar 4 21"],
    "2021-03-05": ["2021년 3월 5일", "2021. 03. 05.", "2021_03_05", "Mar. 5, 2021, 12 AM"],
    "2021-09-04": ["4 Sept. 2021", "2021-Sep-04", "2021-9-4"],
    "2021-04-01": ["2021-04", "2021m4", "2021M04", "APR2021", "Apr-21", "April 2021", "04/2021", "2021APR"],
    "2021-07-01": ["2021Q3", "2021q3", "2021 Q3", "2021-Q3", "Q3 2021", "3 Q 2021", "2021h2"],
    "2021-01-29": ["2021w5", "5 WK 2021"],
    "2021-02-01": ["2021-W05", "2021-02-01/2021-02-07"],
    "9999-12-31": ["31DEC9999", "9999-12-31 00:00:00.000000001", "31.12.9999"],
}
DURATIONS = {
    93_784: [
        *("1 days 02:03:04", "1 day, 2:03:04", "1 day 02:03:04", "26:03:04", "1 02:03:04", "1.02:03:04"),
        *("P1DT2H3M4S", "PT26H3M4S", "PT93784S", "1d 2h 3m 4s", "1d 2H 3M 4S", "26h3m4s", "93784 secs"),
        *("93784s (~1.09 days)", "INTERVAL '1 02:03:04' DAY TO SECOND", "1 day, 2 hours, 3 minutes, 4 seconds"),
    ],
    -93_784: [
        *("-2 days +21:56:56", "-2 days, 21:56:56", "-1 days -02:03:04", "-26:03:04", "- 26:03:04", "-1 02:03:04"),
        *("P-2DT21H56M56S", "-PT93784S", "INTERVAL '-1 02:03:04' DAY TO SECOND"),
    ],
    1_209_600: ["2 weeks", "14 days", "P14D", "336 hours", "20160 mins", "INTERVAL '14' DAY", "14d"],
    34_231_500: ["1 year 1 mon 12:15:00", "P1Y1MT12H15M", "13 months, 12 hours, 15 minutes"],
    31_557_600: ["1 year", "12 months", "P1Y"],
    5_400: ["1 h 30 min", "5400000000000 nanoseconds", "01:30:00Z", "01:30:00+00", "P0Y0M0DT1H30M", "0d1h30m"],
    754.5: ["12:34.5", "0:12:34.500"],
    1_800: ["12:30 AM", "0:30", "0.5 hours"],
    45_000: ["12:30 PM", "12:30:00"],
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_printed_dates(moment):
    texts = MOMENTS[moment]
    seconds = read_dates(pa.array(texts, pa.large_string()), ()).seconds("day", 1969)
    assert dict(zip(texts, seconds, strict=True)) == dict.fromkeys(texts, np.datetime64(moment, "s").astype(float))


@pytest.mark.parametrize("seconds", DURATIONS)
def test_printed_durations(seconds):
    texts = DURATIONS[seconds]
    found = read_durations(pa.array(texts, pa.large_string()))
    assert dict(zip(texts, found, strict=True)) == dict.fromkeys(texts, seconds)


def dates(rng, start="2010-01-01", days=3_000, rows=400):
    return pd.DataFrame({"day": pd.Timestamp(start) + pd.to_timedelta(rng.integers(days, size=rows), unit="D")})


def spelled(table, spelling):
    return table.assign(day=table["day"].dt.strftime(spelling))


@settings(max_examples=30)
@given(
    day=st.sampled_from(["%d%b%Y", "%d%b%y", "%-d/%-m/%y", "%-m/%-d/%Y", "%d %B, %y", "%y-%m-%d", "%A, %B %-d, %Y"]),
    clock=st.sampled_from([":%H:%M:%S", " %H:%M:%S.%f", " %-I:%M:%S %p", "T%H:%M:%S+00:00"]),
    start=st.integers(1900, 2020),
    years=st.integers(14, 20),
    side=st.sampled_from([1, -1]),
)
def test_any_day_with_any_clock_equals_its_typed_form(day, clock, start, years, side):
    rng = np.random.default_rng(0)
    table = (
        dates(rng, f"{start}-01-01", 365 * years)
        + pd.to_timedelta(rng.integers(86_400, size=400), "s").to_numpy()[:, None]
    )
    assert is_same(*(table, spelled(table, day + clock))[::side])


@pytest.mark.parametrize("spelling", ["%d %b, %y", "%d%b%Y:%H:%M:%S", "%b-%y", "%Y-%m", "%d%m%Y"])
def test_shifted_dates_fail(rng, spelling):
    report = quick_report(*(spelled(dates(rng, start), spelling) for start in ("2010", "2014")))
    assert (column(report, "day").kind, report.verdict.status) == ("date", "fail")


def test_two_digit_years_in_both_tables_stay_in_order(rng):
    table = spelled(dates(rng, "1940", 22_000), "%d-%b-%y")
    names = encode(table, table).descriptions.bins["day"].names
    assert (names[0][:10], names[-1][:3]) == ("before 194", "199")


def test_a_release_cannot_choose_a_wrong_century(rng):
    real = spelled(dates(rng, "1940", 22_000), "%d-%b-%y")
    with pytest.raises(dre.InputError, match=r"day.*two digits.*four digits"):
        encode(real, real.assign(day=pd.to_datetime(real["day"], format="%d-%b-%y")))


def test_neither_a_slip_nor_an_outlier_puts_the_year_first(rng):
    table = dates(rng, "2001")
    real = pd.concat([table[table["day"] > table["day"].min()], pd.DataFrame({"day": [pd.Timestamp("2035")]})])
    release = pd.concat([spelled(table, "%d/%m/%y"), pd.DataFrame({"day": ["31/02/05"]})])
    assert quick_report(real, release).utility.score > 0.98


def test_a_label_scored_alone_stays_a_label():
    real, release = (pd.DataFrame({"term": ["1 week"] * n + ["open", "none", "long"] * 100}) for n in (200, 20))
    model = dre.DensityRatio("trees").fit(real, release)
    assert model.ratio(real[:1]) == pytest.approx(6.4, rel=0.3)


def test_two_digits_cannot_name_more_than_a_century(rng):
    table = dates(rng, "1880", 50_000)
    with pytest.raises(dre.InputError, match="more than a century"):
        encode(table, spelled(table, "%d-%b-%y"))


GERMAN = {"Mar": "Mär", "May": "Mai", "Oct": "Okt", "Dec": "Dez"}
UNREADABLE = {
    "another language": lambda table: spelled(table, "%d de m%Bo de %Y"),
    "some months in another language": lambda table: spelled(table, "%d-%b-%y").replace(GERMAN, regex=True),
    "the name of a zone": lambda table: spelled(table, "%Y-%m-%d %H:%M:%S CEST"),
    "both orders": lambda table: pd.concat([spelled(table[:300], "%d/%m/%Y"), spelled(table[300:], "%m/%d/%Y")]),
    "the day of the year": lambda table: spelled(table, "%Y-%j"),
    "a few days": lambda table: table.assign(day=["5 janv. 2020", "9 févr. 2020"] * 200),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_dates_that_cannot_be_read_are_refused_unless_declared(rng, case):
    table = UNREADABLE[case](dates(rng))
    with pytest.raises(dre.InputError, match=r"day, whose text looks like dates.*row \d+.*--date-format"):
        encode(table, table)
    assert is_same(table, table, types={"day": "categorical"})


def test_unknown_text_opposite_dates_is_refused_until_its_format_is_given(rng):
    table = dates(rng)
    with pytest.raises(dre.InputError, match="--date-format"):
        encode(table, spelled(table, "%Y~%j"))
    assert is_same(table, spelled(table, "%Y~%-j"), date_format="%Y~%-j")


LOOKALIKES = {
    "sort codes": lambda n: f"{20 + n % 70}-{n * 7 % 100:02}-{n * 13 % 100:02}",
    "age bands": lambda n: f"{15 + n % 3 * 5} bis {19 + n % 3 * 5}",
    "versions": lambda n: f"{n % 3}.{n % 7}.{n % 5}",
    "sizes": lambda n: f"{n % 9}m",
    "terms": lambda n: f"{12 + n % 4 * 12} months",
    "seasons": lambda n: f"{1980 + n % 40}-{(81 + n % 40) % 100:02}",
    "rooms": lambda n: f"{n % 20 + 1} Main Hall",
}


@pytest.mark.parametrize("case", LOOKALIKES)
def test_other_labels_stay_labels(case):
    table = pd.DataFrame({"x": [LOOKALIKES[case](n % 80) for n in range(400)]})
    assert encode(table, table).columns[0].kind == "categorical"


def test_a_few_impossible_dates_are_states(rng):
    table = spelled(dates(rng), "%Y-%m-%d")
    table.loc[:49, "day"] = "0000-00-00"
    assert "0000-00-00" in encode(table, table).descriptions.bins["day"].names


@pytest.mark.parametrize("frequency", ["Y", "Q", "Q-MAR", "M", "W", "D", "h"])
def test_periods(rng, tmp_path, frequency):
    table = pd.DataFrame({"day": dates(rng)["day"].dt.to_period(frequency)})
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    assert is_same(table, tmp_path / "t.csv")
    assert is_same(tmp_path / "t.parquet", table.astype("category"))
    assert not is_same(tmp_path / "t.csv", table + 1)
    assert frequency == "Q-MAR" or is_same(table, table.assign(day=table["day"].dt.start_time))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_as_unix_time(rng, unit):
    table = dates(rng)
    assert is_same(table, table.astype(f"datetime64[{unit}]").astype("int64"))


@pytest.mark.parametrize("spelling", ["%Y%m%d%H%M%S", "%Y%j", "%d%m%Y", "%m%d%Y"])
def test_dates_as_digits(rng, spelling):
    table = dates(rng)
    assert is_same(table, spelled(table, spelling))
    assert is_same(spelled(table, spelling).astype("int64"), table)


def stays(rng, scale=1):
    return pd.DataFrame({"stay": pd.to_timedelta((rng.gamma(2, 86_400, 400) * scale).round(), unit="s")})


@pytest.mark.parametrize("unit", ["D", "h", "min", "s", "ms", "ns"])
def test_durations_as_bare_numbers(rng, unit):
    table = stays(rng)
    assert is_same(table, table / pd.Timedelta(1, unit))
    with pytest.raises(dre.InputError, match="no unit makes them agree"):
        encode(table, 3 * table / pd.Timedelta(1, unit))


def test_unknown_text_opposite_durations_is_refused(rng):
    table = stays(rng)
    with pytest.raises(dre.InputError, match="other table has durations"):
        encode(table, table.astype(str).replace("days", "Tage", regex=True))


def test_longer_durations_fail_and_are_shown_as_durations(rng):
    report = quick_report(stays(rng).astype(str), stays(rng, 3).astype(str))
    assert report.verdict.status == "fail"
    assert " day" in column(report, "stay").histogram[-1].label


def test_times_of_day_stored_as_dates(rng):
    clocks = pd.DataFrame({"at": [f"{hour}:{minute:02}" for hour, minute in rng.integers([24, 60], size=(99, 2))]})
    assert is_same(clocks, clocks.apply(pd.to_datetime, format="%H:%M"))


def test_further_rows_are_read_as_the_sample_was(rng, monkeypatch):
    monkeypatch.setattr(partitions, "MIN_PARTITION_ROWS", 1)
    table = pd.concat([dates(rng, "1930", 20_000), stays(rng)], axis=1).sort_values("day")
    printed = spelled(table, "%d%b%y").astype(str)
    assert quick_report(table, printed, training_rows=100).copying.exact_share == 1
    model = dre.DensityRatio("trees").fit(table, table[:200])
    np.testing.assert_array_equal(model.log_ratio(printed[-3:]), model.log_ratio(table[-3:]))
    assert model.log_ratio(table[-3:]).min() > 0.5
