package route

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// No refusal here may quote a PEM field, nor pass on a parser's error: a key can be pasted into any of them.

const (
	edge        = routev1.TLSTerminationEdge
	passthrough = routev1.TLSTerminationPassthrough
	reencrypt   = routev1.TLSTerminationReencrypt

	// maxKeyBytes admits RSA keys of 8,192 bits. Checking one takes time that grows with the cube of its size.
	maxKeyBytes = 5000
	keyBlock    = "PRIVATE KEY"
)

var tlsPath = specPath.Child("tls")

func defaultTLS(config *routev1.TLSConfig) {
	// Early clients wrote "Edge" and "PassThrough".
	config.Termination = routev1.TLSTerminationType(strings.ToLower(string(config.Termination)))

	if config.DestinationCACertificate != "" {
		typed.Fill(&config.Termination, reencrypt)
	}

	typed.Fill(&config.Termination, edge)
}

// validateTLS checks which fields go with which termination.
func validateTLS(spec *routev1.RouteSpec) field.ErrorList {
	config := spec.TLS
	if config == nil {
		return nil
	}

	external := config.ExternalCertificate != nil && config.ExternalCertificate.Name != ""
	insecure := []routev1.InsecureEdgeTerminationPolicyType{
		routev1.InsecureEdgeTerminationPolicyNone, routev1.InsecureEdgeTerminationPolicyRedirect,
	}
	unused := func(path *field.Path, isSet bool) field.ErrorList {
		return typed.If(isSet, field.Forbidden(path, fmt.Sprintf("has no use with %s termination", config.Termination)))
	}

	problems := slices.Concat(
		typed.OneOf(tlsPath.Child("termination"), config.Termination, edge, passthrough, reencrypt),
		unused(tlsPath.Child("destinationCACertificate"), config.DestinationCACertificate != "" &&
			(config.Termination == edge || config.Termination == passthrough)),
	)

	switch {
	case config.Termination == passthrough:
		problems = slices.Concat(problems,
			unused(tlsPath.Child("certificate"), config.Certificate != ""),
			unused(tlsPath.Child("key"), config.Key != ""),
			unused(tlsPath.Child("caCertificate"), config.CACertificate != ""),
			unused(tlsPath.Child("externalCertificate"), external),
			unused(specPath.Child("path"), spec.Path != ""),
			unused(specPath.Child("httpHeaders"), spec.HTTPHeaders != nil))
	case external:
		problems = slices.Concat(problems,
			typed.Check(tlsPath.Child("externalCertificate", "name"), config.ExternalCertificate.Name, validation.IsDNS1123Subdomain),
			typed.If(config.Certificate != "" || config.Key != "",
				field.Forbidden(tlsPath.Child("externalCertificate"), "takes the place of certificate and key")))
	default:
		problems = slices.Concat(problems,
			typed.If(config.Certificate != "" && config.Key == "",
				field.Required(tlsPath.Child("key"), "a certificate needs its key")),
			typed.If(config.Certificate == "" && config.Key != "",
				field.Required(tlsPath.Child("certificate"), "a key needs its certificate")))
	}

	if config.Termination != passthrough {
		insecure = append(insecure, routev1.InsecureEdgeTerminationPolicyAllow)
	}

	return append(problems,
		typed.OneOf(tlsPath.Child("insecureEdgeTerminationPolicy"), config.InsecureEdgeTerminationPolicy, insecure...)...)
}

// checkPEM checks that the certificates and the key parse and match, and warns of a certificate that clients will refuse.
func checkPEM(ctx kinds.Context, spec *routev1.RouteSpec) field.ErrorList {
	config := spec.TLS

	problems := slices.Concat(
		checkBlocks("certificate", config.Certificate, checkCertificates),
		checkBlocks("key", config.Key, checkKey),
		checkBlocks("caCertificate", config.CACertificate, checkCertificates),
		checkBlocks("destinationCACertificate", config.DestinationCACertificate, checkCertificates),
	)
	if len(problems) > 0 || config.Certificate == "" || config.Key == "" {
		return problems
	}

	pair, err := tls.X509KeyPair([]byte(config.Certificate), []byte(config.Key))
	if err != nil {
		return unusable("key", "must be the RSA, ECDSA or Ed25519 private key of the first certificate in spec.tls.certificate")
	}

	if ctx.Now().After(pair.Leaf.NotAfter) {
		ctx.Warn("spec.tls.certificate expired at " + pair.Leaf.NotAfter.Format(time.RFC3339))
	}

	if spec.Host != "" && pair.Leaf.VerifyHostname(spec.Host) != nil {
		ctx.Warn("spec.tls.certificate is not for the host " + spec.Host)
	}

	return nil
}

func unusable(name, why string) field.ErrorList {
	return field.ErrorList{field.Invalid(tlsPath.Child(name), field.OmitValueType{}, why)}
}

func checkBlocks(name, text string, check func([]*pem.Block) error) field.ErrorList {
	if text == "" {
		return nil
	}

	if strings.Contains(text, `\n`) {
		return unusable(name, `has a backslash and an n where a line should end`)
	}

	var blocks []*pem.Block
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}

	// The decoder passes over a damaged block in silence.
	if len(blocks) == 0 || len(blocks) != strings.Count(text, "-----BEGIN") {
		return unusable(name, "must be in PEM form")
	}

	if err := check(blocks); err != nil {
		return unusable(name, err.Error())
	}

	return nil
}

func checkCertificates(blocks []*pem.Block) error {
	for i, block := range blocks {
		if strings.HasSuffix(block.Type, keyBlock) {
			return errors.New("holds a private key, which belongs in spec.tls.key: only that field is kept secret")
		}

		if _, err := x509.ParseCertificate(block.Bytes); err != nil || block.Type != "CERTIFICATE" {
			return fmt.Errorf("block %d is not an X.509 certificate", i+1)
		}
	}

	return nil
}

// checkKey lets other blocks be, such as the EC PARAMETERS that OpenSSL writes first.
func checkKey(blocks []*pem.Block) error {
	keys := slices.DeleteFunc(blocks, func(block *pem.Block) bool { return !strings.HasSuffix(block.Type, keyBlock) })

	switch {
	case len(keys) != 1:
		return errors.New("must hold exactly one private key")
	case strings.HasPrefix(keys[0].Type, "ENCRYPTED") || keys[0].Headers["DEK-Info"] != "":
		return errors.New("must not be encrypted with a passphrase")
	case len(keys[0].Bytes) > maxKeyBytes:
		return errors.New("must be no larger than an RSA key of 8192 bits")
	default:
		return nil
	}
}
