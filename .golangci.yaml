version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocognit, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    gocognit:
      min-complexity: 25
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    # Closing what was only read, and printing to a terminal, have no error worth handling.
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
