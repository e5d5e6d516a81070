from datetime import date

import pytest

from keepwell_memory.text.dates import spans

MONDAY = date(2023, 5, 8)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Yesterday", "2023-05-07"),
        ("the day before yesterday", "2023-05-06"),
        ("last Friday", "2023-05-05"),
        ("last Monday", "2023-05-01"),
        ("next Monday", "2023-05-15"),
        ("this Thursday", "2023-05-11"),
        ("three days ago", "2023-05-05"),
        ("last weekend", "2023-05-06 2023-05-07"),
        ("2 weeks ago", "2023-04-24 2023-04-30"),
        ("five months ago", "2022-12-01 2022-12-31"),
        ("last year", "2022-01-01 2022-12-31"),
        ("on 7 May 2021", "2021-05-07"),
        ("May 7th, 2021", "2021-05-07"),
        ("the 3rd of Sept.", "2023-09-03"),
        ("at 2020-02-29T10:00", "2020-02-29"),
        ("February 2024", "2024-02-01 2024-02-29"),
        ("in June", "2023-06-01 2023-06-30"),
        ("in 2019", "2019-01-01 2019-12-31"),
        ("April may march on 31 June", ""),
    ],
)
def test_a_date_is_read(text, days):
    found = [date.fromordinal(day).isoformat() for span in spans(text, MONDAY) for day in span]
    assert list(dict.fromkeys(found)) == days.split()
