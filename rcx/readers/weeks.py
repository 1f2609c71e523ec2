"""Week numbers like 202152, and the dates on which those weeks start."""

import numpy as np

# The weekdays on which a week may start, and the day of January that lies in week 1.
RULES = {
    "week": ("Mon", 4),  # ISO 8601
    "epi week": ("Sun", 4),
    "Sunday week": ("Sun", 7),  # strftime's %U
    "Monday week": ("Mon", 7),  # and %W
    "year week": ("1111111", 1),  # from 1 January, so that every year has a short week 53
}


def _week_one(years: np.ndarray, rule: str) -> np.ndarray:
    weekdays, day = RULES[rule]
    return np.busday_offset(years.astype("M8[D]") + day - 1, 0, "backward", weekdays)


def to_dates(numbers: np.ndarray, rule: str) -> np.ndarray:
    """Each week's first day, or NaT if its year lacks it. Only %U and %W have a week 0."""
    years, week = (numbers // 100 - 1970).astype("M8[Y]"), numbers % 100
    dates = _week_one(years, rule) + 7 * (week - 1)
    exists = (numbers > 0) & (week >= (RULES[rule][1] != 7)) & (dates < _week_one(years + 1, rule))
    return np.where(exists, dates, np.datetime64("NaT", "us"))


def to_numbers(dates: np.ndarray, rule: str) -> np.ndarray:
    dates, years = dates.astype("M8[D]"), dates.astype("M8[Y]")
    years = years + (dates >= _week_one(years + 1, rule)) - (dates < _week_one(years, rule)) * 1
    week = (dates - _week_one(years, rule)).astype(int) // 7 + 1
    return 100 * (years.astype(int) + 1970) + week
