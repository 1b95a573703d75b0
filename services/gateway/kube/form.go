package kube

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
)

// What a client can ask for in place of the objects themselves.
const (
	asTable        = "Table"
	asMetadata     = "PartialObjectMetadata"
	asMetadataList = "PartialObjectMetadataList"
)

// form is how a client wants objects shown.
type form struct {
	kind *kinds.Kind
	// as is empty for whole objects. Otherwise metaVersion is the apiVersion of what stands in for them.
	as, metaVersion string
	// include says how much of its object a table row holds.
	include      metav1.IncludeObjectPolicy
	yaml, pretty bool
	// legacy means that the objects which have a legacy form are shown in it.
	legacy bool
}

var errNotAcceptable = refuse.With(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
	"only the following media types are accepted: application/json, application/yaml")

// negotiate picks the first form in Accept that can be given. Clients that ask for protobuf also take JSON,
// which is what is stored.
func (r *request) negotiate(list bool) (*form, error) {
	chosen := &form{kind: r.kind, pretty: r.wantsPretty(), legacy: r.legacy}

	header := r.Request().Header.Get("Accept")
	if header == "" || header == document.JSON {
		return chosen, nil
	}

	for _, clause := range goautoneg.ParseAccept(header) {
		chosen.as, chosen.metaVersion = clause.Params["as"], clause.Params["g"]+"/"+clause.Params["v"]
		chosen.yaml = clause.SubType == "yaml"

		if (clause.Type == "application" || clause.Type == "*") &&
			(clause.SubType == "json" || clause.SubType == "*" || chosen.yaml) && chosen.suits(list) {
			return chosen, chosen.setInclude(r.QueryParam("includeObject"))
		}
	}

	return nil, errNotAcceptable
}

func (f *form) suits(list bool) bool {
	if f.as == "" {
		return true
	}

	known := f.metaVersion == "meta.k8s.io/v1" || f.metaVersion == "meta.k8s.io/v1beta1"

	return known && (f.as == asTable || f.as == asMetadata && !list || f.as == asMetadataList && list)
}

func (f *form) setInclude(policy string) error {
	f.include = cmp.Or(metav1.IncludeObjectPolicy(policy), metav1.IncludeMetadata)

	if f.include != metav1.IncludeNone && f.include != metav1.IncludeMetadata && f.include != metav1.IncludeObject {
		return apierrors.NewBadRequest(fmt.Sprintf("includeObject must be None, Metadata or Object, not %q", policy))
	}

	return nil
}

// wantsPretty indents on request, and by default for the programs that show people what they get.
func (r *request) wantsPretty() bool {
	if asked := r.QueryParam("pretty"); asked != "" {
		pretty, _ := strconv.ParseBool(asked)

		return pretty
	}

	agent := r.Request().UserAgent()

	return strings.HasPrefix(agent, "curl") || strings.HasPrefix(agent, "Wget") || strings.HasPrefix(agent, "Mozilla")
}
