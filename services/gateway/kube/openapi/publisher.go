// Package openapi publishes the OpenAPI documents of the kinds that are served: one of version 3 for each
// group-version, and one of version 2 for them all. kubectl reads them to explain fields, to compute patches and to
// learn that the server validates fields.
//
// A document is built when it is first asked for, and only its bytes are kept.
package openapi

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"weak"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/openapiconv"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/kube/discovery/offer"
)

const (
	v2Path = "/openapi/v2"
	v3Path = "/openapi/v3"

	protobufType = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
	// client-go asks for protobuf by this name, but cannot parse it in a reply: no media type may hold an @.
	protobufAlias = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"
)

// Publisher serves the documents. It is safe for concurrent use.
type Publisher struct {
	version string

	mutex    sync.Mutex
	editions map[editionKey]*edition
}

type editionKey struct{ path, mediaType string }

// edition is a document as it is for one set of kinds.
type edition struct {
	// sources are weak, so that a kind whose definition is gone can be freed before the next request comes.
	sources []weak.Pointer[kinds.Kind]

	once     sync.Once
	document *offer.Document
	err      error
}

// New returns a publisher whose documents state the given version of the server.
func New(version string) *Publisher {
	return &Publisher{version: version, editions: map[editionKey]*edition{}}
}

// Serve answers a GET of /openapi/v2, /openapi/v3 or /openapi/v3/..., given every kind that is served, the built-in
// ones first. If it returns an error, it has written nothing.
func (p *Publisher) Serve(w http.ResponseWriter, r *http.Request, served []*kinds.Kind) error {
	path := strings.TrimSuffix(r.URL.Path, "/")

	contents := map[string][]*kinds.Kind{}
	for _, kind := range served {
		own := v3Path + basePath(kind)
		contents[own] = append(contents[own], kind)
	}

	p.forgetAllBut(contents)

	offered := []string{runtime.ContentTypeJSON}
	if path == v2Path {
		offered = append(offered, protobufType, protobufAlias)
	} else if path != v3Path && contents[path] == nil {
		return offer.NotFound()
	}

	mediaType, err := offer.Choose(r, offered...)
	if err != nil {
		return err
	}

	var document *offer.Document

	switch {
	case path == v3Path:
		document, err = p.index(contents)
	case path != v2Path:
		document, err = p.v3(path, contents[path])
	case mediaType == runtime.ContentTypeJSON:
		document, err = p.cached(editionKey{path, mediaType}, served, func() (*offer.Document, error) {
			return offer.JSON(mediaType, describe(version2, p.version, served))
		})
	default:
		document, err = p.cached(editionKey{path, protobufType}, served, func() (*offer.Document, error) {
			return encodeProtobuf(describe(version2, p.version, served))
		})
	}

	if err != nil {
		return err
	}

	document.Send(w, r)

	return nil
}

func (p *Publisher) index(contents map[string][]*kinds.Kind) (*offer.Document, error) {
	type entry struct {
		URL string `json:"serverRelativeURL"`
	}

	entries := make(map[string]entry, len(contents))

	for path, members := range contents {
		document, err := p.v3(path, members)
		if err != nil {
			return nil, err
		}

		entries[strings.TrimPrefix(path, v3Path+"/")] = entry{document.PermanentURL(path)}
	}

	return offer.JSON(runtime.ContentTypeJSON, map[string]map[string]entry{"paths": entries})
}

func (p *Publisher) v3(path string, members []*kinds.Kind) (*offer.Document, error) {
	return p.cached(editionKey{path, runtime.ContentTypeJSON}, members, func() (*offer.Document, error) {
		return offer.JSON(runtime.ContentTypeJSON, openapiconv.ConvertV2ToV3(describe(version3, p.version, members)))
	})
}

// cached calls build once for as long as the kinds that a document is made from stay the same.
func (p *Publisher) cached(
	key editionKey, from []*kinds.Kind, build func() (*offer.Document, error),
) (*offer.Document, error) {
	sources := make([]weak.Pointer[kinds.Kind], len(from))
	for i, kind := range from {
		sources[i] = weak.Make(kind)
	}

	p.mutex.Lock()

	current := p.editions[key]
	if current == nil || !slices.Equal(current.sources, sources) {
		current = &edition{sources: sources}
		p.editions[key] = current
	}

	p.mutex.Unlock()

	current.once.Do(func() { current.document, current.err = build() })

	return current.document, current.err
}

// forgetAllBut drops the documents of group-versions that are no longer served.
func (p *Publisher) forgetAllBut(contents map[string][]*kinds.Kind) {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	maps.DeleteFunc(p.editions, func(key editionKey, _ *edition) bool {
		return key.path != v2Path && contents[key.path] == nil
	})
}
