package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/decklog/decklog/services/decklog/credentials"
)

func (o *options) addListen(flags *pflag.FlagSet) {
	own := &o.ownCertificate
	flags.StringVar(&o.listen, "listen", defaultListen, "`address` of the API; port 0 picks a free one")
	flags.StringSliceVar(&o.tlsSANs, "tls-san", nil, "more `hosts` for the serving certificate, separated by commas")
	flags.StringVar(&own.Certificate, "tls-cert-file", "", "PEM `file` of your own certificate chain; reloaded on change")
	flags.StringVar(&own.Key, "tls-key-file", "", "PEM `file` of that certificate's key")
	flags.StringVar(&own.Authority, "tls-ca-file", "", "PEM `file` of that certificate's authorities, for admin.kubeconfig")
}

func (o *options) checkCertificateFlags() error {
	switch own := o.ownCertificate; {
	case own == credentials.OwnFiles{}:
		return nil
	case own.Certificate == "" || own.Key == "":
		return errors.New("your own certificate takes both --tls-cert-file and --tls-key-file")
	case len(o.tlsSANs) > 0:
		return errors.New("--tls-san cannot add names to the certificate in --tls-cert-file")
	default:
		return nil
	}
}

// certificate returns the keeper of what the gateway presents at an address.
func (o *options) certificate(address apiAddress) (*credentials.Keeper, error) {
	if err := o.checkCertificateFlags(); err != nil {
		return nil, err
	}
	if o.ownCertificate.Certificate != "" {
		return o.ownCertificate.Keep(address.host)
	}
	return o.dataDir.KeepIssued(append([]string{address.host}, o.tlsSANs...))
}

// publishTrust rewrites admin.kubeconfig. A gateway can serve without that, as from a read-only directory.
func (o *options) publishTrust(address apiAddress, trust credentials.Trust) {
	if err := o.dataDir.WriteKubeconfig(address.url(), trust); err != nil {
		slog.Warn("admin.kubeconfig is out of date", "error", err)
	}
}
