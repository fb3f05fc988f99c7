"""GitHub, with draft pull requests. Upstream never merges one."""

from datetime import datetime
from typing import Any

from upstream.adapters.providers.github import GitHub
from upstream.changes.plan import Slot
from upstream.serial import Json

PULL_REQUEST = "pull_request"


class GitHubWithPullRequests(GitHub):
    """The slot's target is the repository, and its key the branch."""

    def send(self, slot: Slot, after: Any) -> Json:
        if slot.type != PULL_REQUEST:
            return super().send(slot, after)
        draft = {**after, "head": slot.key, "draft": True}
        return _detail(self._api().call("POST", f"/repos/{slot.target}/pulls", draft))

    def search(self, slot: Slot, after: Any, since: datetime | None) -> Json | None:
        if slot.type != PULL_REQUEST:
            return super().search(slot, after, since)
        head = f"{slot.target.partition('/')[0]}:{slot.key}"
        found = self._api().get(f"/repos/{slot.target}/pulls", head=head, state="all")
        return _detail(found[0]) if found else None


def _detail(pull: Json) -> Json:
    return {"link": pull["html_url"], "number": pull["number"]}
