sources:
  orders:
    from: orders.jsonl
sinks:
  totals:
    to: "-" # standard output
steps:
  sum:
    params:
      max_cents: 50000
