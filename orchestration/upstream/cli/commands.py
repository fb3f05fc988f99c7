"""Every command by section: the module that holds a function of its name, and its line in `--help`."""

COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Start": {
        "demo": ("demo", "Run the whole story on a throwaway estate."),
        "init": ("init", "Write a starter spec from your catalog or dbt project."),
        "sync": ("sync", "Load the dbt project and profile its warehouse."),
        "catalog": ("catalog", "Import, export or serve the embedded catalog."),
        "doctor": ("doctor", "Check the catalog, dbt and the warehouse."),
        "ui": ("ui", "Start Dagster."),
        "reset": ("demo", "Return the demo to its seeded state."),
        "schema": ("init", "Print the spec's JSON Schema."),
    },
    "Conform": {
        "score": ("score", "Score the catalog against the spec."),
        "history": ("score", "Show earlier scores."),
        "explain": ("score", "Show an asset's checks and its priority."),
        "plan": ("plans", "Propose grounded fixes."),
        "reconcile": ("reconcile", "Score, plan, ask, apply and verify in one go."),
    },
    "Decide and write": {
        "plans": ("plans", "List plans."),
        "show": ("plans", "Show a plan."),
        "approve": ("decide", "Approve a plan, or part of it."),
        "sign": ("decide", "Sign an approval, to paste into Dagster."),
        "approver": ("approver", "Add or list the people whose signatures approve."),
        "split": ("decide", "Split a plan by owning team."),
        "reject": ("decide", "Reject a plan, or part of it."),
        "check": ("decide", "Try a plan's JSON against the policy gate."),
        "apply": ("apply", "Write an approved plan and measure the result."),
        "undo": ("plans", "Plan the reverse of an applied plan."),
        "ledger": ("ledger", "Show or verify the record of what was written."),
        "settle": ("ledger", "Say what became of a write whose outcome is unknown."),
    },
    "Incidents": {
        "monitor": ("monitor", "Check the data, and group failures into incidents."),
        "investigate": ("investigate", "Prove the cause of a symptom."),
        "incidents": ("investigate", "List investigations, or show one."),
        "respond": ("respond", "Bring each incident's page, thread and tickets up to date."),
        "handoff": ("respond", "Hand an incident over, and write that to the catalog."),
        "repair": ("repair", "Write and prove a patch for a proven cause."),
        "suite": ("repair", "Export an asset's assertions for Great Expectations."),
        "scenario": ("scenario", "List, inject or reset the demo's faults."),
        "eval": ("eval", "Measure the investigator with seeded random faults."),
    },
    "Releases": {
        "gate": ("gate", "Judge an experiment or a pull request by its blast radius."),
    },
    "Agents": {
        "mcp": ("agents", "Serve read-only tools to other agents."),
        "skills": ("agents", "Try reading through DataHub's MCP server."),
    },
}
