// Package servers starts what the black-box tests and the benchmark talk to:
// decklog, and its peer, kube-apiserver on etcd. Both listen on loopback only.
//
// Three things are found outside this module:
//
//	the decklog binary   $DECKLOG_BINARY, by default bin/decklog in the repository
//	the installed tools  $DECKLOG_TOOLS, by default .tools in the repository
//	the references       ../shared, beside the repository; it may be absent
//
// A relative path in either variable is taken from the repository's root.
package servers

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// ErrNoReference means that a file of the optional reference folder is absent.
var ErrNoReference = errors.New("reference file is absent")

// Binary returns the path of the decklog under test.
func Binary() (string, error) {
	path, err := locate(cmp.Or(os.Getenv("DECKLOG_BINARY"), "bin/decklog"))
	if err != nil {
		return "", fmt.Errorf("find decklog (run make build, or set DECKLOG_BINARY): %w", err)
	}
	return path, nil
}

// Tool returns the path of a program that tests/install-tools installs.
func Tool(name string) (string, error) {
	path, err := locate(filepath.Join(cmp.Or(os.Getenv("DECKLOG_TOOLS"), ".tools"), "bin", name))
	if err != nil {
		return "", fmt.Errorf("find %s (run tests/install-tools): %w", name, err)
	}
	return path, nil
}

// Reference returns the path of a file or folder in the reference folder, or ErrNoReference.
func Reference(name string) (string, error) {
	relative := filepath.Join("..", "shared", name)
	path, err := locate(relative)
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("%w: %s", ErrNoReference, relative)
	}
	return path, err
}

func locate(path string) (string, error) {
	if !filepath.IsAbs(path) {
		root, err := repositoryRoot()
		if err != nil {
			return "", err
		}
		path = filepath.Join(root, path)
	}
	if _, err := os.Stat(path); err != nil { //nolint:gosec // Whoever runs the tests chooses the path.
		return "", fmt.Errorf("locate: %w", err)
	}
	return path, nil
}

// repositoryRoot searches upwards, because go test runs each package in its own folder.
func repositoryRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("find the repository: %w", err)
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "tests", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside the decklog repository", start)
}
