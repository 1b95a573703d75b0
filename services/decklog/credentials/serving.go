package credentials

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	day = 24 * time.Hour
	// servingLifetime is just under the 825 days that Apple's clients accept.
	servingLifetime = 820 * day
	// renewalMargin is generous because renewal happens only at start-up: a
	// gateway can run for at least this long.
	renewalMargin = 365 * day
)

// ServingCertificate returns the gateway's certificate, valid for localhost,
// the loopback addresses and hosts. It issues a new one if the stored one has
// other names, is near its expiry, or does not verify under ca.crt.
func (d Dir) ServingCertificate(hosts []string) (tls.Certificate, error) {
	return d.servingCertificate(hosts, time.Now())
}

func (d Dir) servingCertificate(hosts []string, now time.Time) (tls.Certificate, error) {
	names, err := subjectNames(hosts)
	if err != nil {
		return tls.Certificate{}, err
	}
	roots, err := d.Trust()
	if err != nil {
		return tls.Certificate{}, err
	}
	stored, err := tls.LoadX509KeyPair(d.Path(servingFile), d.Path(servingFile))
	if err == nil && stillServes(stored.Leaf, names, roots, now) {
		return stored, nil
	}

	bundle, err := d.issue(names, now)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("issue the serving certificate: %w", err)
	}
	issued, err := tls.X509KeyPair(bundle, bundle)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("load the serving certificate: %w", err)
	}
	return issued, d.replace(servingFile, bundle)
}

// subjectNames gives the names in a canonical order, so that they can be compared.
func subjectNames(hosts []string) (cert.AltNames, error) {
	var names cert.AltNames
	all := append([]string{"localhost", "127.0.0.1", "::1"}, hosts...)
	for i, host := range all {
		all[i] = strings.ToLower(host)
	}
	slices.Sort(all)
	for _, host := range slices.Compact(all) {
		switch ip := net.ParseIP(host); {
		case ip != nil:
			names.IPs = append(names.IPs, ip)
		case len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) == 0:
			names.DNSNames = append(names.DNSNames, host)
		default:
			return cert.AltNames{}, fmt.Errorf("%q cannot go in a certificate: give a name or an IP address, with no port", host)
		}
	}
	return names, nil
}

func stillServes(leaf *x509.Certificate, names cert.AltNames, roots *x509.CertPool, now time.Time) bool {
	_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now})
	return err == nil &&
		leaf.NotAfter.After(now.Add(renewalMargin)) &&
		slices.Equal(leaf.DNSNames, names.DNSNames) &&
		slices.EqualFunc(leaf.IPAddresses, names.IPs, net.IP.Equal)
}

// issue returns a new key and its certificate. They share one file so that no
// crash can leave them mismatched.
func (d Dir) issue(names cert.AltNames, now time.Time) ([]byte, error) {
	authority, err := d.authority()
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	key, err := parseKey(keyPEM)
	if err != nil {
		return nil, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "decklog"},
		DNSNames:              names.DNSNames,
		IPAddresses:           names.IPs,
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(servingLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign it: %w", err)
	}
	return append(keyPEM, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: signed})...), nil
}
