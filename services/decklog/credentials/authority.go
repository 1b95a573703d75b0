package credentials

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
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
	return d.writeOnce(caFile, publicMode, func() ([]byte, error) {
		keyPEM, err := d.read(caKeyFile)
		if err != nil {
			return nil, err
		}
		key, err := parseKey(keyPEM)
		if err != nil {
			return nil, err
		}
		config := cert.Config{CommonName: "decklog-ca", NotBefore: time.Now().Add(-clockSkew)}
		authority, err := cert.NewSelfSignedCACert(config, key)
		if err != nil {
			return nil, fmt.Errorf("sign it: %w", err)
		}
		return cert.EncodeCertificates(authority)
	})
}

// Trust returns the authority, as the roots that verify the gateway.
func (d Dir) Trust() (*x509.CertPool, error) {
	content, err := d.read(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := cert.NewPoolFromBytes(content)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", d.Path(caFile), err)
	}
	return roots, nil
}

// authority returns the certificate and key that sign serving certificates.
func (d Dir) authority() (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(d.Path(caFile), d.Path(caKeyFile))
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("load %s and %s: %w", d.Path(caFile), d.Path(caKeyFile), err)
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return tls.Certificate{}, fmt.Errorf("%s has expired; remove it, and `decklog up` or `decklog init` makes a new one",
			d.Path(caFile))
	}
	return pair, nil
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
