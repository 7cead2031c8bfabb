version: "2"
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
