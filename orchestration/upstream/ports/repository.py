"""What a code repository says about who looks after a file. Paths are relative to the dbt project."""

from typing import NamedTuple, Protocol


class CodeOwners(NamedTuple):
    handles: tuple[str, ...]
    rule: str
    """The file and the pattern that name them."""


class Authorship(Protocol):
    def code_owners(self, path: str) -> CodeOwners | None: ...

    def commits_by_author(self, path: str) -> dict[str, int]:
        """By email address."""
