# Paths are relative to the folder that the program is run in: here, the repository's root.
sources:
  page-views:
    from: examples/pageviews/page-views.jsonl
  profiles:
    from: examples/pageviews/profiles.jsonl
sinks:
  decorated:
    to: "-"
