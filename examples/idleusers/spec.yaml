# Paths are relative to the folder that the program is run in: here, the repository's root.
sources:
  views:
    from: examples/idleusers/sample.jsonl
sinks:
  reports:
    to: "-"
steps:
  track:
    params:
      idle_for: 30m
    visitor:
      period: 10m
