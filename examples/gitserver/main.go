// Command gitserver lets an agent read a git repository on this machine, which it will not do from the file system.
// It puts git's own HTTP backend on loopback. Anyone on this machine can then read the repository, and nobody can push.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/cgi" //nolint:gosec // The flaw that gosec means was mended in Go 1.6.3.
	"os/exec"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	port := flag.Int("port", 8418, "the port of 127.0.0.1 to listen on")
	flag.Parse()

	if flag.NArg() != 1 {
		log.Fatal("usage: gitserver [-port N] REPOSITORY")
	}

	backend, err := backendFor(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}

	server := &http.Server{Addr: fmt.Sprint("127.0.0.1:", *port), Handler: backend, ReadHeaderTimeout: time.Minute}
	log.Printf("serving %s at http://%s/repository.git", flag.Arg(0), server.Addr)
	log.Fatal(server.ListenAndServe())
}

func backendFor(repository string) (http.Handler, error) {
	locate := exec.Command("git", "-C", repository, "rev-parse", "--absolute-git-dir") //nolint:gosec,noctx // The user's own.

	said, err := locate.CombinedOutput()
	if err != nil {
		return nil, errors.Join(err, errors.New(string(said)))
	}

	backend := &cgi.Handler{
		Path: locate.Path, Args: []string{"http-backend"}, Root: "/repository.git",
		Env: []string{"GIT_PROJECT_ROOT=" + strings.TrimSpace(string(said)), "GIT_HTTP_EXPORT_ALL=1"},
	}

	routes := http.NewServeMux()
	routes.Handle("GET /repository.git/info/refs", backend)
	routes.Handle("POST /repository.git/git-upload-pack", backend)

	return routes, nil
}
