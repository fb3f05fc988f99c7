title: The ownership behind the plan is removed
story: >-
  The owner was inferred from the parent table. After the approval, the parent loses that owner.
ingest_after_approval:
  urn:li:dataset:(urn:li:dataPlatform:postgres,shop.payments,PROD):
    ownership: {owners: []}
expected:
  status: refused
  reasons: [evidence_gone, verifier_quorum_not_met]
  verdicts: {evidence: objected, scope: passed}
