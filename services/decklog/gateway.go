package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/gateway"
)

// gateway opens the API's port, points admin.kubeconfig at it, and returns the
// service with the URL at which this machine reaches it.
func (b *backend) gateway(ctx context.Context, o *options) (service, string, error) {
	administrator, err := o.dataDir.Administrator()
	if err != nil {
		return service{}, "", err
	}
	logins, err := o.loginConfig()
	if err != nil {
		return service{}, "", err
	}
	address, err := parseListen(o.listen)
	if err != nil {
		return service{}, "", err
	}
	certificate, err := o.certificate(address)
	if err != nil {
		return service{}, "", err
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return service{}, "", fmt.Errorf("%w; choose another address with --listen", err)
	}
	if _, address.port, err = net.SplitHostPort(listener.Addr().String()); err != nil {
		return service{}, "", errors.Join(err, listener.Close())
	}
	publish := func(trust credentials.Trust) { o.publishTrust(address, trust) }
	publish(certificate.Trust())
	reportCertificate(certificate)
	slog.Info("listening", "for", "api", "address", listener.Addr().String())

	return service{"gateway", func(ctx context.Context) error {
		go certificate.Run(ctx, publish)
		return gateway.Run(ctx, gateway.Config{
			Listener:      listener,
			Certificate:   certificate.Certificate,
			Administrator: administrator,
			Login:         logins,
			Key:           b.key,
			Version:       version(),
			Probes:        b.probes,
			DrainDelay:    o.drainDelay,
			Log:           b.log,
			Store:         b.store,
			Bus:           b.bus,
		})
	}}, address.url(), nil
}

// apiAddress is where a client on this machine finds the gateway.
type apiAddress struct {
	host, port string
}

// parseListen replaces a wildcard, which cannot be dialed or certified, by loopback.
func parseListen(listen string) (apiAddress, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return apiAddress{}, fmt.Errorf("--listen takes HOST:PORT: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return apiAddress{host: host, port: port}, nil
}

func (a apiAddress) url() string {
	return "https://" + net.JoinHostPort(a.host, a.port)
}
