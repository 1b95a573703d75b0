package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/source"
)

const ociPrefix = "oci://"

// origin is a source at one revision.
type origin struct {
	*message.Source

	access   source.Access
	revision string
}

func (o *origin) onlyLends() bool {
	return o.Ref != "" && o.Path == "" && o.Chart == "" && !strings.HasPrefix(o.RepoURL, ociPrefix)
}

// folder is where the source is among its files. A chart's files begin at the chart.
func (o *origin) folder() string {
	if o.Chart != "" && !strings.HasPrefix(o.RepoURL, ociPrefix) {
		return "."
	}

	return cmp.Or(o.Path, ".")
}

// lendersAmong returns the sources whose files this one names as $REF/PATH.
func (o *origin) lendersAmong(all []*origin) (lenders []*origin) {
	if o.Helm == nil {
		return nil
	}

	names := slices.Clone(o.Helm.ValueFiles)
	for _, parameter := range o.Helm.FileParameters {
		names = append(names, parameter.Path)
	}

	for _, other := range all {
		lends := func(name string) bool { return strings.HasPrefix(name, "$"+other.Ref+"/") }
		if other.Ref != "" && slices.ContainsFunc(names, lends) {
			lenders = append(lenders, other)
		}
	}

	return lenders
}

// remote is what a source's files ask for from another repository: a chart, or a folder in git.
type remote struct {
	URL, Revision string
	Chart, Path   string
}

// accessTo asks whether a remote may be used, and with what. Chart.yaml must spell a registry with oci://, which a
// registered Helm repository and the project's rule for it leave out.
func (r *Request) accessTo(wanted remote) (source.Access, error) {
	access, err := r.Access(wanted.URL)

	if bare, isRegistry := strings.CutPrefix(wanted.URL, ociPrefix); isRegistry {
		if other, refusal := r.Access(bare); refusal == nil && (err != nil || other.Repository.EnableOCI) {
			return other, nil //nolint:nilerr // the project may permit either spelling
		}
	}

	return access, err
}
