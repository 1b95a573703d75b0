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
	// renewalMargin is generous, so that a gateway that cannot renew says so long before it matters.
	renewalMargin = 365 * day
)

// serving returns the stored certificate, or else the current one, or else a new one: the first that has the names,
// is far from its expiry and comes from the authority that signs. If a new one is due and cannot be issued, it returns
// that problem with a certificate that still works, if there is one.
func (d Dir) serving(hosts []string, current *Served, now time.Time) (Served, error) {
	names, err := subjectNames(hosts)
	if err != nil {
		return Served{}, err
	}
	trust, err := d.authorityTrust()
	if err != nil {
		return Served{}, err
	}
	stored, _ := tls.LoadX509KeyPair(d.Path(servingFile), d.Path(servingFile)) // One that is lost is issued again.
	working := slices.DeleteFunc([]tls.Certificate{stored, current.Certificate}, func(candidate tls.Certificate) bool {
		return candidate.Leaf == nil || !hasNames(candidate.Leaf, names) ||
			trust.verify([]*x509.Certificate{candidate.Leaf}, now) != nil
	})

	signer, err := d.authority()
	for _, candidate := range working {
		// A gateway need not have ca.key. It then takes whatever ca.crt verifies.
		superseded := err == nil && candidate.Leaf.CheckSignatureFrom(signer.Leaf) != nil
		if !superseded && candidate.Leaf.NotAfter.After(now.Add(renewalMargin)) {
			return Served{candidate, trust}, nil
		}
	}
	if err != nil {
		var last tls.Certificate
		if len(working) > 0 {
			last = working[0]
		}
		return Served{last, trust}, fmt.Errorf("issue the serving certificate: %w", err)
	}
	issued, err := d.reissue(signer, names, now)
	return Served{issued, trust}, err
}

// reissue returns the certificate even if it cannot be stored, as in a read-only directory.
func (d Dir) reissue(signer tls.Certificate, names cert.AltNames, now time.Time) (tls.Certificate, error) {
	bundle, err := issue(signer, names, now)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("issue the serving certificate: %w", err)
	}
	issued, err := tls.X509KeyPair(bundle, bundle)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("load the serving certificate: %w", err)
	}
	return issued, d.replace(servingFile, secretMode, bundle)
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

func hasNames(leaf *x509.Certificate, names cert.AltNames) bool {
	return slices.Equal(leaf.DNSNames, names.DNSNames) && slices.EqualFunc(leaf.IPAddresses, names.IPs, net.IP.Equal)
}

// issue returns a new key and its certificate. They share one file so that no
// crash can leave them mismatched.
func issue(authority tls.Certificate, names cert.AltNames, now time.Time) ([]byte, error) {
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
