# Paths are relative to the folder that the program is run in: here, the repository's root.
sources:
  flights:
    from: examples/flights/sample.jsonl
    # Without max_delay every day stays open until the input ends, so any order will do.
    # max_delay: 1h
sinks:
  daily:
    to: "-"
