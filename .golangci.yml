version: "2"
run:
  timeout: 10m
linters:
  default: standard
  disable:
    - govet # CI runs go vet itself
  enable:
    - misspell
    - nolintlint
    - unconvert
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
