from datetime import date

import pytest

from tests.support.estates import PERSONAL_TERM, column_with_term, schema
from upstream.serial import to_json

DAY = date(2026, 6, 16)


@pytest.mark.parametrize("name", ["Personal data", "Sales channel"])
def test_a_term_with_an_opaque_urn_keeps_a_columns_values_out_by_its_name(shop, name):
    shop.sales(DAY)
    shop.put(term := "urn:li:glossaryTerm:7f3a", "glossaryTermInfo", PERSONAL_TERM | {"name": name})
    shop.put(shop.urn("sales"), "schemaMetadata", schema({"channel": None}))
    shop.put(shop.urn("sales"), "editableSchemaMetadata", column_with_term("channel", term))
    shop.sql(f"update sales set amount = amount * 100 where channel = 'phone' and sold_at >= date '{DAY}'")
    seen = shop.monitor(DAY)
    assert seen.failed
    assert (b"phone" in to_json(seen)) == (name == "Sales channel")
