package credentials

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// clockSkew backdates certificates, for clients whose clocks run behind.
const clockSkew = time.Hour

// createAuthority writes the key first, so that an interrupted attempt is
// completed by the next. A certificate whose key was taken away is left alone.
func (d Dir) createAuthority() error {
	if d.has(caFile) {
		return nil
	}
	if err := d.writeOnce(caKeyFile, secretMode, keyutil.MakeEllipticPrivateKeyPEM); err != nil {
		return err
	}
	return d.writeOnce(caFile, publicMode, func() ([]byte, error) { return d.selfSign(caKeyFile) })
}

// selfSign returns a new authority's certificate. The name has its day and time, to tell two apart in a rotation.
func (d Dir) selfSign(keyFile string) ([]byte, error) {
	key, err := d.readKey(keyFile)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	name := "decklog-ca-" + now.UTC().Format("20060102-150405")
	authority, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: now.Add(-clockSkew)}, key)
	if err != nil {
		return nil, fmt.Errorf("sign it: %w", err)
	}
	return cert.EncodeCertificates(authority)
}

// authority returns the certificate and key that sign serving certificates.
func (d Dir) authority() (tls.Certificate, error) {
	signer, err := d.authorityOf(caKeyFile)
	if err == nil && time.Now().After(signer.Leaf.NotAfter) {
		return tls.Certificate{}, fmt.Errorf("%s has expired; `decklog ca add` and `decklog ca switch` replace it", d.Path(caFile))
	}
	return signer, err
}

var errNoCertificate = errors.New("has no certificate for the key")

// authorityOf finds the certificate of a key among those in ca.crt.
func (d Dir) authorityOf(keyFile string) (tls.Certificate, error) {
	key, err := d.readKey(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	authorities, err := d.Authorities()
	if err != nil {
		return tls.Certificate{}, err
	}
	for _, authority := range authorities {
		if public, ok := authority.PublicKey.(interface {
			Equal(other crypto.PublicKey) bool
		}); ok && public.Equal(key.Public()) {
			return tls.Certificate{Leaf: authority, PrivateKey: key}, nil
		}
	}
	return tls.Certificate{}, fmt.Errorf("%s %w in %s", d.Path(caFile), errNoCertificate, d.Path(keyFile))
}

// Authorities returns the certificates in ca.crt, of which there are two during a rotation.
func (d Dir) Authorities() ([]*x509.Certificate, error) {
	trust, err := d.authorityTrust()
	if err != nil {
		return nil, err
	}
	return cert.ParseCertsPEM(trust.Authorities)
}

func (d Dir) readKey(name string) (crypto.Signer, error) {
	keyPEM, err := d.read(name)
	if err != nil {
		return nil, err
	}
	key, err := parseKey(keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path(name), err)
	}
	return key, nil
}

func parseKey(keyPEM []byte) (crypto.Signer, error) {
	parsed, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, fmt.Errorf("read a private key: %w", err)
	}
	key, ok := parsed.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("a private key of type %T cannot sign", parsed)
	}
	return key, nil
}
