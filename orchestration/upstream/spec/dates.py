"""Dates and times as people spell them. Where a spelling has two readings, nothing is guessed."""

import re
from datetime import UTC, date, datetime


def parse_time(text: str) -> datetime:
    """An aware time. Without a zone it is UTC. Raises ValueError with the cure."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = _parse_loosely(text.strip())
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise _not_a_date(text) from None


def parse_day(text: str) -> date:
    try:
        return datetime.fromisoformat(text.strip()).date()
    except ValueError:
        return _parse_loosely(text.strip()).date()


def _parse_loosely(text: str) -> datetime:
    from dateutil.parser import parse

    year_leads = bool(re.match(r"\d{4}\D", text))
    try:
        # Two defaults reveal a missing part, and two orders reveal an ambiguous one.
        one = parse(text, default=datetime(2000, 1, 1), dayfirst=False)
        other = parse(text, default=datetime(2004, 3, 2), dayfirst=not year_leads)
        is_ambiguous = one != other
    except (ValueError, ArithmeticError):
        raise _not_a_date(text) from None
    if is_ambiguous or not re.search(r"\d{4}", text):
        raise ValueError(f"{text!r} could mean several days. Write it as year-month-day, such as 2027-06-30")
    return one


def _not_a_date(text: str) -> ValueError:
    return ValueError(f"{text!r} is not a date. Write it as year-month-day, such as 2027-06-30")
