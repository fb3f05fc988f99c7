"""Plans, approvals, the policy gate, the journal, and the only code that changes anything outside."""
