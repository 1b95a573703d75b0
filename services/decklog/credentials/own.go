package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

// OwnFiles names a certificate that somebody else issues and renews.
type OwnFiles struct {
	// Certificate holds the leaf and then its chain.
	Certificate, Key string
	// Authority is optional. It holds what clients should trust.
	Authority string
}

// load returns the certificate, with how a client that dials host can verify it.
func (f OwnFiles) load(host string, now time.Time) (Served, error) {
	pair, err := tls.LoadX509KeyPair(f.Certificate, f.Key)
	if err != nil {
		return Served{}, fmt.Errorf("load %s and %s: %w", f.Certificate, f.Key, err)
	}
	served := Served{Certificate: pair}
	if err := f.vouch(&served, host, now); err != nil {
		return Served{}, fmt.Errorf("clients would refuse %s: %w", f.Certificate, err)
	}
	return served, nil
}

func (f OwnFiles) vouch(served *Served, host string, now time.Time) (err error) {
	leaf := served.Certificate.Leaf
	if leaf.VerifyHostname(host) != nil {
		if served.Trust.ServerName, err = firstName(leaf); err != nil {
			return err
		}
	}
	chain, err := x509.ParseCertificates(slices.Concat(served.Certificate.Certificate...))
	if err != nil {
		return fmt.Errorf("read its chain: %w", err)
	}

	switch {
	case f.Authority != "":
		served.Trust.Authorities, err = os.ReadFile(f.Authority)
	case served.Trust.verify(chain, now) != nil:
		// The system does not know the issuer, so the top of the chain is the best that there is to go by.
		served.Trust.Authorities, err = cert.EncodeCertificates(chain[len(chain)-1])
	}
	if err != nil {
		return fmt.Errorf("read its authority: %w", err)
	}
	return served.Trust.verify(chain, now)
}

func firstName(leaf *x509.Certificate) (string, error) {
	switch {
	case len(leaf.DNSNames) > 0:
		return strings.Replace(leaf.DNSNames[0], "*", "decklog", 1), nil
	case len(leaf.IPAddresses) > 0:
		return leaf.IPAddresses[0].String(), nil
	default:
		return "", errors.New("it has no subject alternative name")
	}
}
