# Paths are relative to the folder that the program is run in: here, the repository's root.
sources:
  lines:
    from: examples/wordcount/sample.txt
sinks:
  counts:
    to: "-"
