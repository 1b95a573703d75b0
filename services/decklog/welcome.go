package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/decklog/decklog/services/decklog/credentials"
)

const readinessPoll = 25 * time.Millisecond

// welcome prints what to type next, once typing it would work.
func welcome(o *options, url string, agentTried <-chan struct{}, out io.Writer) service {
	return service{"welcome", func(ctx context.Context) error {
		trust, err := o.dataDir.Trust()
		if err != nil {
			return err
		}
		absolute, err := filepath.Abs(string(o.dataDir))
		if err != nil {
			return fmt.Errorf("locate the data directory: %w", err)
		}
		files := credentials.Dir(absolute)
		named := certifiedURL(url, trust)
		login, err := loginArguments(o.ownCertificate, files, named, trust)
		if err != nil {
			return err
		}
		if !awaitGateway(ctx, url, trust, agentTried) {
			return nil
		}
		fmt.Fprintf(out, welcomeText, url, shellQuote(files.KubeconfigPath()), shellQuote(os.Args[0]),
			files.PasswordPath(), login, named)
		<-ctx.Done()
		return nil
	}}
}

// awaitGateway waits until the gateway is ready and also, unless that is nil, is closed. It reports false if ctx ends first.
func awaitGateway(ctx context.Context, url string, trust credentials.Trust, also <-chan struct{}) bool {
	for probe(ctx, url+"/readyz", trust.TLS()) != nil {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(readinessPoll):
		}
	}
	if also != nil {
		select {
		case <-also:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// certifiedURL gives url under a name that the certificate has, for clients that cannot be told to expect another.
func certifiedURL(url string, trust credentials.Trust) string {
	if trust.ServerName == "" {
		return url
	}
	return "https://" + net.JoinHostPort(trust.ServerName, url[strings.LastIndex(url, ":")+1:])
}

// loginArguments gives the URL, and the file that verifies it unless the system does.
func loginArguments(own credentials.OwnFiles, dir credentials.Dir, url string, trust credentials.Trust) (string, error) {
	if len(trust.Authorities) == 0 {
		return url, nil
	}
	authority, err := filepath.Abs(cmp.Or(own.Authority, own.Certificate, dir.AuthorityPath()))
	if err != nil {
		return "", fmt.Errorf("locate the authority: %w", err)
	}
	return url + " --certificate-authority " + shellQuote(authority), nil
}

const welcomeText = `
decklog is ready at %s. In another terminal:

    export KUBECONFIG=%s
    kubectl create configmap hello --from-literal=greeting=ahoy
    kubectl get configmaps
    %s replay

Or log in with the password in %s:

    oc login -u admin %s

The same login opens the console, at %s/console/. The command "demo" gives it a history to show.

Ctrl-C stops it. The data is kept.

`

var plainWord = regexp.MustCompile(`^[\w./@+-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
