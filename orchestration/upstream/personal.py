"""Telling personal data by its labels and names."""

import re

_TAG = re.compile(r"(?<![a-z])(pii|phi|gdpr|personal(ly)?|sensitive|confidential)(?![a-z])")
_NEGATED = re.compile(r"(?<![a-z])(no|non|not)[\W_]")


def is_personal_tag(tag: str) -> bool:
    """For the name or urn of a tag or term. `PII` and `containsPii` are; `non_pii` is not."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tag).lower()
    return bool(_TAG.search(words)) and not _NEGATED.search(words)
