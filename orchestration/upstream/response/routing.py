"""From an asset's owners and tier to a channel, a service, a project and a repository."""

from collections.abc import Collection, Sequence

from upstream.spec.responses import Route


def route_for(routes: Sequence[Route], owners: Collection[str], tier: str | None) -> Route | None:
    """The first that matches. `owners` has every spelling of each owner, case-folded."""
    for route in routes:
        by_owner = not route.owners or any(name.casefold() in owners for name in route.owners)
        by_tier = not route.tiers or (tier or "").casefold() in map(str.casefold, route.tiers)
        if by_owner and by_tier:
            return route
    return None
