version: "2"

linters:
  default: all
  disable:
    - cyclop # gocyclo and gocognit measure the same
    - depguard # there is no list of allowed modules
    - embeddedstructfieldcheck # where fields are in wire order, that order wins
    - err113 # most errors are read by people; those that callers act on are sentinels
    - exhaustruct # zero values are meaningful throughout, in the Kubernetes types above all
    - forcetypeassert # errcheck covers it where a value's type is not certain
    - funcorder # a file reads top to bottom in the order in which things happen
    - gochecknoglobals # tables, pools and codecs that never change are globals
    - goconst # field names of the wire formats read best where they are used
    - gomodguard # replaced by gomodguard_v2
    - ireturn # the libraries that we build on speak in interfaces
    - mnd # it cannot tell a tuning constant from a file mode or an index
    - nlreturn # blank lines are the author's choice
    - noinlineerr # `if err := f(); err != nil` is idiomatic
    - nonamedreturns # names document results of the same type
    - paralleltest # tests that share a server or count its events run in turn
    - tagliatelle # the wire formats are not ours to name
    - testpackage # some invariants can be reached only from inside
    - tparallel # as paralleltest
    - unqueryvet # every `select *` here is from a subquery or an unnest that names its columns
    - varnamelen # a short scope deserves a short name
    - wrapcheck # errors are wrapped where there is something to add; API errors must pass unchanged
    - wsl # as nlreturn
    - wsl_v5 # as nlreturn
  settings:
    errcheck:
      # A bufio.Writer keeps its first failure, and Flush, which is checked, reports it.
      exclude-functions: [(*bufio.Writer).Write, (*bufio.Writer).WriteByte, (*bufio.Writer).WriteString]
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 70
      statements: 45
    gocognit:
      min-complexity: 25
    gocyclo:
      min-complexity: 20
    gosec:
      excludes: [G104] # errcheck does this, and knows the exception above
    lll:
      line-length: 125
    misspell:
      ignore-rules: [initialised]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        # A table of cases is long and wide, and tests read files and run programs that they have just made.
        linters: [funlen, gosec, lll, maintidx]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/decklog/decklog]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
