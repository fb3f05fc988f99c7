"""Every change that can be made to a project, by its `kind`."""

from typing import Annotated, get_args

from pydantic import Field

from upstream.evaluation.mutations.base import Mutation, NoPlace
from upstream.evaluation.mutations.business import (
    CopiedPeak,
    LookupEdit,
    NewMarket,
    Peak,
    PriceRise,
    Slump,
    Untouched,
)
from upstream.evaluation.mutations.code import AddedColumn, Reformat, SqlChange
from upstream.evaluation.mutations.columns import (
    Drop,
    KeyFormat,
    NewCategory,
    NullSurge,
    Rename,
    Retype,
    Scale,
    SignFlip,
    TimeShift,
)
from upstream.evaluation.mutations.rows import DuplicateLoad, FanOut, MissingRows, StaleFeed

__all__ = ["CONTROLS", "FAULTS", "HARMLESS", "AnyMutation", "Mutation", "NoPlace"]

_Fault = (
    Rename
    | Drop
    | Retype
    | Scale
    | SignFlip
    | NullSurge
    | DuplicateLoad
    | FanOut
    | KeyFormat
    | NewCategory
    | MissingRows
    | StaleFeed
    | TimeShift
    | SqlChange
)
_Control = Untouched | Peak | CopiedPeak | Slump | PriceRise | NewMarket | LookupEdit
_Harmless = Reformat | AddedColumn

AnyMutation = Annotated[_Fault | _Control | _Harmless, Field(discriminator="kind")]


def _by_kind(union: object) -> dict[str, type[Mutation]]:
    return {member.model_fields["kind"].default: member for member in get_args(union)}


FAULTS = _by_kind(_Fault)
CONTROLS = _by_kind(_Control)
HARMLESS = _by_kind(_Harmless)
