version: "2"
run:
  tests: true
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling] # as MCP spells them
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
