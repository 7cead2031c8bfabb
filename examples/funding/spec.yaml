# Paths are relative to the folder that the program is run in: here, the repository's root.
sources:
  companies:
    from: examples/funding/sample.jsonl
sinks:
  funded:
    to: "-"
resources:
  funding-api:
    # There is no default: set this variable, or use --set resources.funding-api.url=…
    url: ${FUNDING_URL:-}
steps:
  find-funding:
    params:
      concurrency: 32
      timeout: 10s
      # rate: 100
