package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/decklog/decklog/services/agent/redact"
	"github.com/decklog/decklog/services/builder/job/bundle"
)

var errNotThere = errors.New("the server answered 404 Not Found")

// download adds a file that a build names by its URL.
func (w *work) download(ctx context.Context, url string, into bundle.Folder, name string, mode fs.FileMode) error {
	if w.Network == "none" {
		return fmt.Errorf("downloading %s: this builder's operator has cut builds off from the network", shownURL(url))
	}

	err := w.get(ctx, url, func(body io.Reader) error { return into.Add(name, mode, body) })
	if err != nil {
		return fmt.Errorf("downloading %s: %w", shownURL(url), err)
	}

	return nil
}

func shownURL(url string) string { return redact.Users(redact.Queries(url)) }

func (w *work) get(ctx context.Context, url string, keep func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return errors.New("the URL is malformed")
	}

	// Otherwise the library would unpack an archive that a server labels as compressed.
	request.Header.Set("Accept-Encoding", "identity")

	response, err := w.Registries.Download(request, w.Fence)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	switch response.StatusCode {
	case http.StatusOK:
		return keep(response.Body)
	case http.StatusNotFound:
		return errNotThere
	default:
		return fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
}
