// Package offer serves documents that describe the API. Each comes in several media types, changes rarely, and is
// asked for by every client that starts, so it is revalidated by its digest.
package offer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Choose returns the offered media type that the client likes best. Among equals, the first wins.
func Choose(r *http.Request, offered ...string) (string, error) {
	for _, wanted := range goautoneg.ParseAccept(cmp.Or(strings.Join(r.Header.Values("Accept"), ","), "*/*")) {
		for _, mediaType := range offered {
			if accepts(wanted, goautoneg.ParseAccept(mediaType)[0]) {
				return mediaType, nil
			}
		}
	}

	return "", refusal(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
		"only the following media types are accepted: "+strings.Join(offered, ", "))
}

func accepts(wanted, offered goautoneg.Accept) bool {
	// These parameters ask for another kind of document, which a client that omits them could not read.
	for _, parameter := range []string{"g", "v", "as"} {
		if wanted.Params[parameter] != offered.Params[parameter] {
			return false
		}
	}

	return wanted.Q > 0 &&
		(wanted.Type == "*" || strings.EqualFold(wanted.Type, offered.Type)) &&
		(wanted.SubType == "*" || strings.EqualFold(wanted.SubType, offered.SubType))
}

// Document is an encoded document.
type Document struct {
	mediaType string
	body      []byte
	// digest depends on the content alone, and so is the same on every gateway.
	digest string
}

// New returns the document that body holds.
func New(mediaType string, body []byte) *Document {
	sum := sha256.Sum256(body)

	return &Document{mediaType: mediaType, body: body, digest: hex.EncodeToString(sum[:])}
}

// JSON encodes a value as a document.
func JSON[T any](mediaType string, value T) (*Document, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}

	return New(mediaType, body), nil
}

// Send writes the document, or 304 if the client already has it.
func (d *Document) Send(w http.ResponseWriter, r *http.Request) {
	// A URL that names the digest can only ever stand for this content.
	caching := "private, no-cache"
	if r.URL.Query().Get("hash") == d.digest {
		caching = "private, max-age=31536000, immutable"
	}

	w.Header().Set("Cache-Control", caching)
	w.Header().Set("Content-Type", d.mediaType)
	w.Header().Set("ETag", `"`+d.digest+`"`)
	w.Header().Add("Vary", "Accept")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(d.body))
}

// PermanentURL returns the address under which clients may keep the document at path without revalidating it.
func (d *Document) PermanentURL(path string) string { return path + "?hash=" + d.digest }

// NotFound is the error for a path at which there is no document.
func NotFound() error {
	return refusal(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
}

func refusal(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message, Details: &metav1.StatusDetails{},
	}}
}
