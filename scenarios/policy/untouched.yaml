title: Nothing goes wrong
story: >-
  The control: the same plan, approved and left alone, is written.
expected:
  status: applied
