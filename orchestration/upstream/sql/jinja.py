"""The parts of a model that one compilation may leave out."""

import re

from upstream.ports.dbt import Node

_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_IF = re.compile(r"\{%[-+]?\s*(if|endif)\b([^%]*(?:%(?!\})[^%]*)*)%\}")
_VARIES_BY_RUN = re.compile(r"\b(is_incremental|target|env_var|flags)\b")


def conditional_sql(node: Node) -> list[str]:
    """Each `{% if %}` block that depends on where or how dbt runs, such as `is_incremental()`."""
    code = _COMMENT.sub("", node.raw_sql or "")
    blocks: list[str] = []
    opened: list[re.Match[str]] = []
    for tag in _IF.finditer(code):
        if tag[1] == "if":
            opened.append(tag)
        elif opened and _VARIES_BY_RUN.search((start := opened.pop())[2]):
            blocks.append(f"{start[2].rstrip('-')} {code[start.end() : tag.start()]}")
    return blocks
