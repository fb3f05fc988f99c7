title: The lineage behind the plan is removed
story: >-
  The owner was inferred from the parent table. After the approval, the catalog no longer says that it is a parent.
ingest_after_approval:
  urn:li:dataset:(urn:li:dataPlatform:postgres,shop.fct_revenue,PROD):
    upstreamLineage: {upstreams: []}
expected:
  status: refused
  reasons: [evidence_gone, verifier_quorum_not_met]
  verdicts: {evidence: objected, scope: passed}
