"""Edits that build the same rows in a shadow, and other rows on a later run."""

import pytest

from upstream.repair.diffs import FileEdit
from upstream.repair.vetting import unsafe

LEDGER = """select id, price from {{ ref('sales') }}
{% if is_incremental() %}where {% if var('late') %}true and{% endif %} id > 5{% endif %}
{% if var('early') %}limit 9{% elif target.name == 'prod' %}limit 8{% endif %}
"""


def problems(old, new):
    assert old in LEDGER
    return list(unsafe([FileEdit("models/ledger.sql", LEDGER, LEDGER.replace(old, new))]))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("{% if is_incremental", "-- {% if is_incremental", "edits a branch"),
        ("id > 5", "id < 5", "edits a branch"),
        ("limit 8", "limit 0", "edits a branch"),
        ("id, price", 'id as "--", current_date, price', "current_date"),
        ("id, price", 'id, "now"(), price', "now"),
    ],
)
def test_a_disguised_edit_to_a_later_run_is_seen(old, new, reason):
    [problem] = problems(old, new)
    assert reason in problem


def test_a_comment_and_a_value_outside_the_branches_may_change():
    assert not problems("id, price", "id, -- It's in cents now (since May).\nprice / 100 as price")
