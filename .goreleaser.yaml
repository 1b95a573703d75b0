version: 2
project_name: decklog

builds:
  - main: ./services/decklog
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    env:
      - CGO_ENABLED=0
      # The dependencies are those that `go install` would take, whatever tests/ asks for.
      - GOWORK=off
    # The Makefile says what the tag is for.
    tags: [kustomize_disable_go_plugin_support]
    # Go itself stamps the version, from the tag or else the commit.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [README.md, CHANGELOG.md, CONTRIBUTING.md, docs, deploy/chart]

checksum:
  name_template: checksums.txt

# CHANGELOG.md says what has changed.
changelog:
  disable: true
