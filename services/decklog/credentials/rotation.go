package credentials

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The authority is replaced in three steps. Each may be repeated, which completes one that was interrupted.
//
//	         ca.crt     ca.key   ca.next.key   serving.pem is from
//	before   old        old                    old
//	add      old, new   old      new           old
//	switch   old, new   new                    new
//	retire   new        new                    new
//
//nolint:dupword // The table repeats an authority from column to column.

// AddAuthority makes the next authority, and has clients trust it beside the present one.
func (d Dir) AddAuthority() error {
	return d.changeAuthorities(func(trusted []byte) error {
		if err := d.writeOnce(nextCAKeyFile, secretMode, keyutil.MakeEllipticPrivateKeyPEM); err != nil {
			return err
		}
		if _, err := d.authorityOf(nextCAKeyFile); !errors.Is(err, errNoCertificate) {
			return err
		}
		next, err := d.selfSign(nextCAKeyFile)
		if err != nil {
			return err
		}
		return d.replace(caFile, publicMode, slices.Concat(bytes.TrimSpace(trusted), []byte("\n"), next))
	})
}

// SwitchAuthority signs with the next authority from now on, and destroys the key of the present one.
func (d Dir) SwitchAuthority() error {
	return d.changeAuthorities(func([]byte) error {
		if d.has(nextCAKeyFile) {
			if _, err := d.authorityOf(nextCAKeyFile); err != nil {
				return fmt.Errorf("%w; run `decklog ca add` again", err)
			}
			if err := errors.Join(os.Rename(d.Path(nextCAKeyFile), d.Path(caKeyFile)), d.sync()); err != nil {
				return fmt.Errorf("replace %s: %w", d.Path(caKeyFile), err)
			}
		} else if authorities, err := d.Authorities(); err == nil && len(authorities) == 1 {
			return errors.New("there is no other authority to switch to; run `decklog ca add` first")
		}
		return d.followSigner()
	})
}

// RetireAuthorities leaves in ca.crt only the authority that signs.
func (d Dir) RetireAuthorities() error {
	return d.changeAuthorities(func([]byte) error {
		if d.has(nextCAKeyFile) {
			return errors.New("the old authority still signs; run `decklog ca switch` first")
		}
		if err := d.followSigner(); err != nil {
			return err
		}
		signer, err := d.authority()
		if err != nil {
			return err
		}
		only, err := cert.EncodeCertificates(signer.Leaf)
		if err != nil {
			return fmt.Errorf("encode the authority: %w", err)
		}
		return d.replace(caFile, publicMode, only)
	})
}

// followSigner issues serving.pem again, with the same names, if it is from another authority than the one that signs.
func (d Dir) followSigner() error {
	signer, err := d.authority()
	if err != nil {
		return err
	}
	stored, _ := tls.LoadX509KeyPair(d.Path(servingFile), d.Path(servingFile)) // A gateway issues one that is lost.
	if stored.Leaf == nil || stored.Leaf.CheckSignatureFrom(signer.Leaf) == nil {
		return nil
	}
	_, err = d.reissue(signer, cert.AltNames{DNSNames: stored.Leaf.DNSNames, IPs: stored.Leaf.IPAddresses}, time.Now())
	return err
}

// changeAuthorities gives a step the content of ca.crt, and then brings admin.kubeconfig up to date, unless that
// is for a certificate from elsewhere.
func (d Dir) changeAuthorities(step func(trusted []byte) error) error {
	return d.exclusively(func() error {
		before, err := d.authorityTrust()
		if err != nil {
			return err
		}
		if err := step(before.Authorities); err != nil {
			return err
		}
		after, err := d.authorityTrust()
		if cluster := d.storedCluster(); err == nil && cluster != nil && after.overlaps(cluster.CertificateAuthorityData) {
			return d.WriteKubeconfig(cluster.Server, after)
		}
		return err
	})
}

// overlaps reports whether one list of authorities is a part of the other.
func (t Trust) overlaps(other []byte) bool {
	ours, theirs := bytes.TrimSpace(t.Authorities), bytes.TrimSpace(other)
	return len(theirs) > 0 && (bytes.Contains(ours, theirs) || bytes.Contains(theirs, ours))
}
