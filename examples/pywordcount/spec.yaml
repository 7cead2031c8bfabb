# Paths are relative to the folder that the program is run in: here, this one.
sources:
  lines:
    from: sample.txt
sinks:
  counts:
    to: "-"
