package credentials

import (
	"bytes"
	"context"
	"crypto/tls"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"
)

// refreshInterval is that of reading the files again. Unlike a watch, that sees through the symbolic links with
// which Kubernetes replaces a mounted Secret.
const refreshInterval = 2 * time.Second

// Served is a gateway's certificate, and how to verify it.
type Served struct {
	Certificate tls.Certificate
	Trust       Trust
}

// Keeper keeps a gateway's certificate current.
type Keeper struct {
	// next may return a usable certificate along with a problem.
	next    func(current *Served, now time.Time) (Served, error)
	current atomic.Pointer[Served]
	problem string
}

// KeepIssued keeps a certificate from the directory's authority, for localhost, the loopback addresses and hosts.
func (d Dir) KeepIssued(hosts []string) (*Keeper, error) {
	return newKeeper(func(current *Served, now time.Time) (Served, error) { return d.serving(hosts, current, now) })
}

// Keep keeps the certificate that is in the files, for clients that dial host.
func (f OwnFiles) Keep(host string) (*Keeper, error) {
	return newKeeper(func(_ *Served, now time.Time) (Served, error) { return f.load(host, now) })
}

func newKeeper(next func(*Served, time.Time) (Served, error)) (*Keeper, error) {
	first, err := next(&Served{}, time.Now())
	if first.Certificate.Leaf == nil {
		return nil, err
	}
	keeper := &Keeper{next: next}
	keeper.current.Store(&first)
	keeper.report(err)
	return keeper, nil
}

// Certificate is for [tls.Config.GetCertificate].
func (k *Keeper) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return &k.current.Load().Certificate, nil
}

// Trust returns how to verify the current certificate.
func (k *Keeper) Trust() Trust { return k.current.Load().Trust }

// Run follows the files and the calendar until ctx ends. It calls retrust when clients need other settings.
func (k *Keeper) Run(ctx context.Context, retrust func(Trust)) {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			k.refresh(time.Now(), retrust)
		}
	}
}

func (k *Keeper) refresh(now time.Time, retrust func(Trust)) {
	current := k.current.Load()
	next, err := k.next(current, now)
	k.report(err)
	leaf := next.Certificate.Leaf
	if leaf == nil {
		return
	}
	k.current.Store(&next)
	if !bytes.Equal(next.Trust.Authorities, current.Trust.Authorities) || next.Trust.ServerName != current.Trust.ServerName {
		retrust(next.Trust)
	}
	if !leaf.Equal(current.Certificate.Leaf) {
		slog.Info("serving a new certificate", "issuer", leaf.Issuer.CommonName, "expires", leaf.NotAfter)
	}
}

// report says each problem once. That of an expired certificate quotes the time, so only its start is compared.
func (k *Keeper) report(err error) {
	problem := ""
	if err != nil {
		problem, _, _ = strings.Cut(err.Error(), "current time")
	}
	if problem != "" && problem != k.problem {
		expires := k.current.Load().Certificate.Leaf.NotAfter
		slog.Warn("cannot update the certificate; serving the last good one", "error", err, "expires", expires)
	}
	k.problem = problem
}
