version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, rowserrcheck, unconvert, usetesting]
  settings:
    errcheck:
      # Deferred like a Close: a lease that is not released runs out.
      exclude-functions: ["(*github.com/picket/picket.Lease).Release"]
    staticcheck:
      # ST1005: errors that users read are whole sentences.
      # The last six would each analyse the code of every dependency, which makes the linter four times as slow.
      checks: [all, -ST1005, -QF1008, -S1011, -SA4017, -SA4018, -SA4023, -SA5011, -SA5012]
    usetesting:
      os-setenv: true
      context-background: false
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/picket/picket]
