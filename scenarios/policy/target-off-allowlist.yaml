title: The target is not on the allowlist
story: >-
  The spec lets Upstream write only to DEV. A sound, approved plan is aimed at PROD.
allow:
  targets: ["urn:li:dataset:*,DEV)"]
expected:
  status: refused
  reasons: [target_not_allowed]
  verdicts: {evidence: passed, scope: passed}
