# Delayed flights, by airport.
id: delays
sources:
  flights:
    from: data/flights-*.jsonl
    max_delay: 90s
    finite: true
sinks:
  alerts:
    to: out/alerts.jsonl
steps:
  rule:
    params:
      max: 5
      rate: 0.25
      code: "007"
      since: 2026-01-31
      airports: [AMS, SFO]
      retry:
        wait: 2s
resources:
  api:
    url: https://api.example.com/v1
runtime:
  tasks: 4
  state_budget: 64MiB
