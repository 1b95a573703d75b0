package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"k8s.io/client-go/util/cert"
)

// Trust is how a client verifies the gateway.
type Trust struct {
	// Authorities is PEM. If it is empty, the system's are used.
	Authorities []byte
	// ServerName is a name in the certificate, if the address that the client dials is not.
	ServerName string
}

// Trust returns what the gateway last recorded in admin.kubeconfig, and ca.crt if that is lost.
func (d Dir) Trust() (Trust, error) {
	if cluster := d.storedCluster(); cluster != nil {
		return Trust{Authorities: cluster.CertificateAuthorityData, ServerName: cluster.TLSServerName}, nil
	}
	return d.authorityTrust()
}

func (d Dir) authorityTrust() (Trust, error) {
	content, err := d.read(caFile)
	if err != nil {
		return Trust{}, err
	}
	if _, err := cert.ParseCertsPEM(content); err != nil {
		return Trust{}, fmt.Errorf("read %s: %w", d.Path(caFile), err)
	}
	return Trust{Authorities: content}, nil
}

// TLS returns a client's settings.
func (t Trust) TLS() *tls.Config {
	config := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if len(t.Authorities) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(t.Authorities)
	}
	return config
}

// verify checks a chain, leaf first, for everything but its names.
func (t Trust) verify(chain []*x509.Certificate, now time.Time) error {
	intermediates := x509.NewCertPool()
	for _, link := range chain[1:] {
		intermediates.AddCert(link)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: t.TLS().RootCAs, Intermediates: intermediates, CurrentTime: now})
	return err
}
