package offer_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/services/gateway/kube/discovery/offer"
)

func TestChoose(t *testing.T) {
	const plain, special = "application/json", "application/json;g=example.com;v=v2;as=Special"

	for accept, want := range map[string]string{
		"":                                plain,
		"*/*":                             plain,
		"Application/JSON; charset=utf-8": plain,
		"text/html, application/*;q=0.8":  plain,
		special + "," + plain:             special,
		plain + "," + special:             plain,
		special + ";q=0.5," + plain:       plain,
		special + ";profile=nopeer":       special,
		"application/json;as=Special;v=v2;g=example.com":     special,
		"application/json;g=example.com;v=v3;as=Special":     "",
		"application/json;g=example.com;v=v3;as=Special,*/*": plain,
		plain + ";q=0": "",
		"text/html":    "",
		";;,/":         "",
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set("Accept", accept)

		got, err := offer.Choose(request, plain, special)
		if got != want || apierrors.IsNotAcceptable(err) != (want == "") {
			t.Errorf("Accept %q: got %q and error %v, want %q", accept, got, err, want)
		}
	}
}

func send(t *testing.T, document *offer.Document, url, knownTag string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	request.Header.Set("If-None-Match", knownTag)
	reply := httptest.NewRecorder()
	document.Send(reply, request)

	return reply
}

func TestOnlyAChangedDocumentIsSentAgain(t *testing.T) {
	tag := send(t, offer.New("text/plain", []byte("old")), "/", "").Header().Get("ETag")

	if same := send(t, offer.New("text/plain", []byte("old")), "/", tag); same.Code != http.StatusNotModified {
		t.Errorf("an unchanged document gave %d", same.Code)
	}
	if changed := send(t, offer.New("text/plain", []byte("new")), "/", tag); changed.Body.String() != "new" {
		t.Errorf("a changed document gave %d %q", changed.Code, changed.Body)
	}
}

func TestOnlyItsOwnURLMakesADocumentImmutable(t *testing.T) {
	old, current := offer.New("text/plain", []byte("old")), offer.New("text/plain", []byte("new"))

	for url, want := range map[string]string{
		current.PermanentURL("/a"): "private, max-age=31536000, immutable",
		old.PermanentURL("/a"):     "private, no-cache",
		"/a":                       "private, no-cache",
	} {
		if got := send(t, current, url, "").Header().Get("Cache-Control"); got != want {
			t.Errorf("%s: got Cache-Control %q, want %q", url, got, want)
		}
	}
}
