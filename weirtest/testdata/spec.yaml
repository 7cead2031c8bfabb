sources:
  numbers:
    from: no/such/file.jsonl
steps:
  multiply:
    params:
      factor: 10
