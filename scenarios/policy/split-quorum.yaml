title: The verifiers disagree
story: >-
  A faulty planner aims a change at another table than the one that it names, and the approver does not notice.
  Its evidence is true, so the evidence verifier passes it. The scope verifier does not.
edit_before_approval:
  changes.0.slot.target: urn:li:dataset:(urn:li:dataPlatform:postgres,shop.salaries,PROD)
expected:
  status: refused
  reasons: [verifier_quorum_not_met]
  verdicts: {evidence: passed, scope: objected}
