package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
)

// natsFiles names the files that secure the connection to NATS. A password or a token goes in the URL.
type natsFiles struct {
	authority, certificate, key string
	credentials, nkey           string
}

func (o *options) addNATS(flags *pflag.FlagSet, otherwise string) {
	files := &o.natsFiles
	flags.StringVar(&o.natsURL, "nats-url", "", "`URL` of NATS with JetStream; "+otherwise)
	flags.StringVar(&files.authority, "nats-ca-file", "", "PEM `file` of the authorities that verify NATS; requires TLS")
	flags.StringVar(&files.certificate, "nats-cert-file", "", "PEM `file` of a client certificate for NATS")
	flags.StringVar(&files.key, "nats-key-file", "", "PEM `file` of that certificate's key")
	flags.StringVar(&files.credentials, "nats-credentials-file", "", "`file` of a NATS user's JWT and seed")
	flags.StringVar(&files.nkey, "nats-nkey-file", "", "`file` of a NATS user's NKey seed")
}

// natsOptions checks the flags. The client reads the files again for each connection, so they may be replaced.
func (o *options) natsOptions() ([]nats.Option, error) {
	files := o.natsFiles
	switch {
	case o.natsURL == "" && files != natsFiles{}:
		return nil, errors.New("the --nats-*-file flags need --nats-url: the embedded NATS opens no port")
	case (files.certificate == "") != (files.key == ""):
		return nil, errors.New("--nats-cert-file and --nats-key-file go together")
	case files.credentials != "" && files.nkey != "":
		return nil, errors.New("--nats-credentials-file already holds a seed; leave out --nats-nkey-file")
	case !wellFormedNATS(o.natsURL):
		return nil, errors.New("the NATS URL is malformed: expected nats://USER:PASSWORD@HOST:PORT, " +
			"with any punctuation in the password percent-encoded")
	}

	chosen := []nats.Option{nats.ReconnectErrHandler(reportRefusals())}
	if files.authority != "" {
		chosen = append(chosen, nats.RootCAs(files.authority))
	}
	if files.certificate != "" {
		chosen = append(chosen, nats.ClientCert(files.certificate, files.key))
	}
	if files.credentials != "" {
		if _, err := os.Stat(files.credentials); err != nil {
			return nil, fmt.Errorf("--nats-credentials-file: %w", err)
		}
		chosen = append(chosen, nats.UserCredentials(files.credentials))
	}
	if files.nkey != "" {
		option, err := nats.NkeyOptionFromSeed(files.nkey)
		if err != nil {
			return nil, fmt.Errorf("--nats-nkey-file: %w", err)
		}
		chosen = append(chosen, option)
	}
	return chosen, nil
}

// wellFormedNATS keeps a secret out of the client's errors, which quote a URL that does not parse. And after a
// stray slash, the client would take the start of the secret for a host, and look that up.
func wellFormedNATS(urls string) bool {
	for text := range strings.SplitSeq(urls, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		address, err := url.Parse(text)
		if err != nil || strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
			return false
		}
	}
	return true
}

// reportRefusals logs why a connection failed, once a minute for each reason: the client tries several times a second.
func reportRefusals() nats.ConnErrHandler {
	var (
		reported map[string]bool
		since    time.Time
	)
	return func(_ *nats.Conn, err error) {
		if time.Since(since) > time.Minute {
			reported, since = map[string]bool{}, time.Now()
		}
		// A network error begins with the connection's own port, which differs each time.
		reason := err.Error()
		if reason = reason[strings.LastIndex(reason, ": ")+1:]; !reported[reason] {
			reported[reason] = true
			slog.Warn("cannot connect to NATS", "error", err)
		}
	}
}
