"""GitHub, Slack, PagerDuty and Jira, as systems that a plan can change."""

from upstream.adapters.providers.github import GitHub
from upstream.adapters.providers.jira import Jira
from upstream.adapters.providers.pagerduty import PagerDuty
from upstream.adapters.providers.slack import Slack
from upstream.changes.effects import Effector
from upstream.ports.state import State
from upstream.spec.responses import Providers


def providers(settings: Providers, state: State) -> dict[str, Effector]:
    """Nothing is contacted, and no token is read, until a change needs it."""
    return {each.name.lower(): each(settings, state) for each in (GitHub, Jira, PagerDuty, Slack)}
