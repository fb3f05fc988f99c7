"""Who may approve, and what no approval can exceed."""

import re

from pydantic import Field, field_validator

from upstream.spec.section import Amount, Count, Name, Names, Section

_PUBLIC_KEY = re.compile(r"ssh-ed25519\s+(AAAAC3NzaC1lZDI1NTE5AAAAI[A-P][A-Za-z0-9+/]{42})(\s.*)?", re.DOTALL)


class Approver(Section):
    name: Name
    key: Name = Field(description="An Ed25519 public key, in OpenSSH's one-line form.")
    teams: Names = Field((), description="May approve only for assets of these owners. Default: for all.")

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str) -> str:
        return " ".join(name.split())

    @field_validator("key")
    @classmethod
    def _without_comment(cls, key: str) -> str:
        if not (found := _PUBLIC_KEY.fullmatch(key)):
            raise ValueError("should be a public key that starts `ssh-ed25519 AAAA`, never a private one")
        return f"ssh-ed25519 {found[1]}"


class Allow(Section):
    """The gate refuses a plan that goes beyond these, whoever approved it."""

    kinds: Names = Field(
        ("*",), description="Globs for kinds of change. An undo goes by the kind that it undoes."
    )
    targets: Names = Field(("*",), description="Globs for urns, and for addresses such as `slack:C0123`.")
    max_changes: Count | None = Field(None, description="In one plan of any purpose. Default: no limit.")
    max_notifications: Count = Field(50, description="Messages, pages and tickets in one plan.")
    max_value_bytes: Count = Field(4_000_000, description="The size of what one change writes.")
    max_wait_days: Amount = Field(366, description="How long a change may wait for its condition.")


def distinct(approvers: tuple[Approver, ...]) -> tuple[Approver, ...]:
    """One key under two names would let one person count as two approvers."""
    seen: dict[str, Approver] = {}
    for approver in approvers:
        for what, value in (("name", approver.name.casefold()), ("key", approver.key)):
            if (earlier := seen.setdefault(f"{what} {value}", approver)) is not approver:
                raise ValueError(f"{earlier.name!r} and {approver.name!r} have the same {what}. Remove one")
    return approvers
