package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/services/agent/dial"
)

// Error is why an image could not be read. Its words are all our own, so it can be shown to whoever named the
// registry without giving them a way to read other servers on the builder's network.
type Error struct {
	Code    int32
	Reason  metav1.StatusReason
	Message string
}

func (e *Error) Error() string { return e.Message }

func (e *Error) status() metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Code: e.Code, Reason: e.Reason, Message: e.Message}
}

func invalid(message string) *Error {
	return &Error{http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, message}
}

func forbidden(message string) *Error {
	return &Error{http.StatusForbidden, metav1.StatusReasonForbidden, message}
}

func tooLarge(message string) *Error {
	return &Error{http.StatusRequestEntityTooLarge, metav1.StatusReasonRequestEntityTooLarge, message}
}

func unavailable(message string) *Error {
	return &Error{http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, message}
}

var (
	errPullSpec  = invalid("a registry takes only [registry/]repository[:tag][@digest]")
	errNoImage   = invalid("this is no container image in Docker's schema 2 or OCI's format")
	errPlain     = invalid("the registry uses plain HTTP, which takes importPolicy.insecure (--insecure)")
	errUnsigned  = invalid("the registry's certificate cannot be verified; importPolicy.insecure (--insecure) accepts any")
	errRedirects = invalid(fmt.Sprintf("the registry redirects more than %d times", maxRedirects))
	errFenced    = forbidden("this leads to another project's repository in the internal registry")
	errLoopback  = forbidden("this leads to the builder's own machine, which a build may not reach")
	errAlias     = forbidden("this leads to the internal registry, which must be called by its own name")
)

// explain puts an error in our own words.
func explain(subject string, err error) *Error {
	failure := *classify(err)
	failure.Message = subject + ": " + failure.Message

	return &failure
}

// explainToBuild is [explain] for a build, which has no policy of its own: only the operator can waive TLS.
func explainToBuild(subject string, err error) *Error {
	switch classify(err) {
	case errPlain:
		err = invalid("the registry uses plain HTTP, which takes the builder's --insecure-registry")
	case errUnsigned:
		err = invalid("the registry's certificate cannot be verified: see the builder's --registry-ca-file")
	}

	return explain(subject, err)
}

// classify goes from the most telling cause to the least, since the tries with HTTPS and with HTTP each give one.
func classify(err error) *Error {
	own, isOwn := errors.AsType[*Error](err)
	refusal, isRefusal := errors.AsType[*transport.Error](err)

	switch {
	case errors.Is(err, dial.ErrForbiddenAddress):
		return forbidden(dial.ErrForbiddenAddress.Error())
	case isOwn && own != errPlain:
		return own
	case isRefusal:
		return classifyStatus(refusal.StatusCode)
	case has[*http.MaxBytesError](err):
		return tooLarge(fmt.Sprintf("a reply of the registry is larger than %d MiB", maxReply>>20))
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return &Error{http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "the registry did not answer in time"}
	case has[*tls.CertificateVerificationError](err):
		return errUnsigned
	case errors.Is(err, http.ErrSchemeMismatch):
		return errPlain
	case has[*net.DNSError](err):
		return unavailable("the registry's name does not resolve")
	case has[*net.OpError](err):
		return unavailable("the registry cannot be reached")
	case isOwn:
		return own
	default:
		return invalid("the reply is not that of a registry, or does not match its digest")
	}
}

func classifyStatus(code int) *Error {
	switch code {
	case http.StatusNotFound:
		return &Error{http.StatusNotFound, metav1.StatusReasonNotFound, "the registry has no such image"}
	case http.StatusUnauthorized, http.StatusForbidden:
		return &Error{
			http.StatusUnauthorized, metav1.StatusReasonUnauthorized,
			"the registry denies access: there is no such image, or no pull secret of the project opens it",
		}
	case http.StatusTooManyRequests:
		return &Error{http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, "the registry's rate limit is reached"}
	default:
		return unavailable(fmt.Sprintf("the registry answered with HTTP status %d", code))
	}
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)

	return found
}
