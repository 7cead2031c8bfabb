# Paths are relative to the folder that the program is run in: here, the repository's root.
sources:
  logs:
    from: examples/logparser/sample.jsonl
steps:
  parse:
    params:
      data_column: data
      drop_unparsed: false
sinks:
  records:
    to: "-"
