package link

import (
	"time"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/build"
)

// A builder has a line like an agent's. Builders do not compete: each has a lease of its own, which says that it lives.
// Its state is the builds that wait for a builder, and those that it holds.
const (
	// BuilderPrefix is followed by "/line", or by "/builds/NAMESPACE/NAME" and "/reports", "/supplies" or "/artifacts/NAME".
	BuilderPrefix = "/builder/v1"
	// BuilderTerm is how long a builder's lease lasts in Postgres. Its builds fail with it, so it outlasts a gateway's restart.
	BuilderTerm = time.Minute
	// BuilderTenure is to that what [Tenure] is to [Term].
	BuilderTenure = 50 * time.Second
)

// IsNeededByBuilder reports whether a builder is sent an object.
func IsNeededByBuilder(holder string, record *kinds.Record) bool {
	return record.Key.Resource == build.Builds && (build.IsOffered(record) || build.HolderOf(record) == holder)
}
