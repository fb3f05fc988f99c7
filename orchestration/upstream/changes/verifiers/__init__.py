"""Two checks of a plan that are independent of each other.

Each is given only the changes that could still be written, and never looks at the slot being changed: that
is the writer's business, and a person's edit there costs one change, not the plan.
"""

EVIDENCE = "evidence"
SCOPE = "scope"
VOTERS = (EVIDENCE, SCOPE)
