package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/decklog/decklog/services/decklog/credentials"
)

// issuer is an authority that is not decklog's.
type issuer struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	file        string
}

func newIssuer(t *testing.T) issuer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: rand.Text()}, key)
	check(t, err)
	encoded, err := cert.EncodeCertificates(certificate)
	check(t, err)
	return issuer{certificate, key, saved(t, string(encoded))}
}

// issue returns a directory with a tls.crt and a tls.key, which suit a server or a client.
func (i issuer) issue(t *testing.T, commonName, host string) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, NotAfter: time.Now().Add(time.Hour)}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, i.certificate, key.Public(), i.key)
	check(t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	check(t, err)
	dir := t.TempDir()
	encoded := pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: signed})
	check(t, os.WriteFile(dir+"/tls.crt", encoded, 0o600))
	check(t, os.WriteFile(dir+"/tls.key", keyPEM, 0o600))
	return dir
}

// presents makes a new connection, and checks whose certificate it gets.
func (a api) presents(t *testing.T, trust credentials.Trust, commonName string) error {
	t.Helper()
	dialer := tls.Dialer{Config: trust.TLS()}
	connection, err := dialer.DialContext(t.Context(), "tcp", strings.TrimPrefix(a.server, "https://"))
	if err != nil {
		return err
	}
	defer connection.Close()
	secured, _ := connection.(*tls.Conn)
	if got := secured.ConnectionState().PeerCertificates[0].Subject.CommonName; got != commonName {
		return fmt.Errorf("the certificate is that of %s, not %s", got, commonName)
	}
	return nil
}

func (i installation) trust(t *testing.T) credentials.Trust {
	t.Helper()
	trust, err := credentials.Dir(i.dir).Trust()
	check(t, err)
	return trust
}

func TestYourOwnCertificateIsServedAndFollowed(t *testing.T) {
	t.Parallel()
	authority, mount := newIssuer(t), filepath.Join(t.TempDir(), "..data")
	// This is how Kubernetes replaces a mounted Secret.
	remount := func(dir string) { check(t, errors.Join(os.Symlink(dir, mount+"_tmp"), os.Rename(mount+"_tmp", mount))) }
	remount(authority.issue(t, "first", "decklog.example"))

	site := newInstallation(t, "DECKLOG_TLS_CERT_FILE="+mount+"/tls.crt")
	site.refuse(t, "both --tls-cert-file and --tls-key-file", "up")
	site.environment = site.with("DECKLOG_TLS_KEY_FILE=" + mount + "/tls.key")
	site.refuse(t, "cannot add names", "up", "--tls-san", "other.example")
	up, client := site.up(t, "--tls-ca-file", authority.file)
	up.await(`oc login -u admin https://decklog\.example:\d+ --certificate-authority ` + authority.file)
	up.await(`console, at https://decklog\.example:\d+/console/`)
	check(t, client.create(t.Context(), "hello"))
	site.run(t, "probe", client.server+"/readyz")
	printed := site.run(t, "kubeconfig", "--server", "https://decklog.example")
	if strings.Contains(printed, "tls-server-name") {
		t.Error("a kubeconfig for the certificate's own name overrides that name")
	}
	trust := site.trust(t)

	mismatched := authority.issue(t, "mismatched", "decklog.example")
	check(t, os.Rename(authority.issue(t, "other", "decklog.example")+"/tls.key", mismatched+"/tls.key"))
	remount(mismatched)
	up.await("private key does not match")
	check(t, client.presents(t, trust, "first"))

	remount(authority.issue(t, "second", "decklog.example"))
	eventually(t, func() error { return client.presents(t, trust, "second") })

	site.run(t, "admin", "reset")
	check(t, dial(t, site.dir).create(t.Context(), "after-a-reset"))
}

func TestTheAuthorityIsReplacedWhileClientsMove(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	up, client := site.up(t)
	old := site.trust(t)
	site.refuse(t, "decklog ca add", "ca", "switch")

	site.run(t, "ca", "add")
	both := site.trust(t)
	site.refuse(t, "decklog ca switch", "ca", "retire")
	check(t, errors.Join(client.presents(t, old, "decklog"), client.presents(t, both, "decklog")))

	site.run(t, "ca", "switch")
	up.await("serving a new certificate")
	check(t, client.presents(t, both, "decklog"))
	if client.presents(t, old, "decklog") == nil {
		t.Error("the old authority still verifies the gateway")
	}

	site.run(t, "ca", "retire")
	last := string(site.trust(t).Authorities)
	if last != site.file(t, "ca.crt") || strings.Contains(last, string(old.Authorities)) {
		t.Error("the kubeconfig does not trust just the new authority")
	}
	check(t, dial(t, site.dir).create(t.Context(), "after"))
}
