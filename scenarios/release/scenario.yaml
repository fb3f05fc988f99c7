title: A release keeps its average score and halves one task
story: It feeds a benchmark, which feeds a model and a dashboard.
expected: {decision: blocked, risks: [95, 90, 80], remediations: 3}
