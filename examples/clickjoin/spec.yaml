# Paths are relative to the folder that the program is run in: here, the repository's root.
sources:
  hits:
    from: examples/clickjoin/hits.jsonl
    # Without max_delay every record waits until the input ends, so any order will do.
    # max_delay: 1m
  actions:
    from: examples/clickjoin/actions.jsonl
    # max_delay: 1m
sinks:
  joined:
    to: "-"
