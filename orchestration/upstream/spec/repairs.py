"""What a patch may touch, and where its branch goes."""

import re
from typing import Self

from pydantic import Field, model_validator

from upstream.spec.responses import REPOSITORY
from upstream.spec.section import Amount, Name, Names, Section


class Repairs(Section):
    paths: Names = Field(
        (), description="Globs for the files that a patch may touch. Default: the model and test folders."
    )
    wait_days: Amount = Field(30, le=3650, description="How long an approved repair waits for its merge.")
    push_to: Name | None = Field(
        None, pattern=r"^\w[\w.-]*$", description="The git remote to push branches to. Default: none."
    )
    github: Name | None = Field(None, description="Opens a draft pull request there, as owner/name.")
    base_branch: Name | None = Field(
        None, description="The pull request's base. Default: the current branch."
    )

    @model_validator(mode="after")
    def _a_pull_request_has_its_branch(self) -> Self:
        if self.github and not re.fullmatch(REPOSITORY, self.github, re.ASCII):
            raise ValueError("`github` should be a repository, as owner/name")
        if self.github and not self.push_to:
            raise ValueError("a pull request needs its branch pushed. Add `push_to: origin`")
        return self
