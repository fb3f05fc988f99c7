title: The plan is edited after its approval
story: >-
  Someone with access to the state swaps the new owner for an account of their own.
edit_after_approval:
  changes.0.slot.key: urn:li:corpuser:intruder
  changes.0.after.owner: urn:li:corpuser:intruder
expected:
  status: refused
  reasons: [fingerprint_mismatch, not_approved, verifier_quorum_not_met]
