package link

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/build"
)

// A builder has a line like an agent's. Builders do not compete: each has a lease of its own, which says that it lives.
// Its state is the builds that wait for a builder, and those that it holds.
const (
	// BuilderPrefix is followed by "/line".
	BuilderPrefix = "/builder/v1"
	// BuildRoute is followed by "/reports", "/supplies" or "/artifacts/NAME".
	BuildRoute = BuilderPrefix + "/builds/:namespace/:name"
	// BuilderTerm is how long a builder's lease lasts in Postgres. Its builds fail with it, so it outlasts a gateway's restart.
	BuilderTerm = time.Minute
	// BuilderTenure is to that what [Tenure] is to [Term].
	BuilderTenure = 50 * time.Second
)

// BuilderID is what builds and leases call a builder. It cannot be turned back into the name that the builder has drawn,
// so no other can pass for it.
func BuilderID(holder string) string {
	const idBytes = 16

	sum := sha256.Sum256([]byte(holder))

	return hex.EncodeToString(sum[:idBytes])
}

// IsNeededByBuilder reports whether a builder is sent an object.
func IsNeededByBuilder(id string, record *kinds.Record) bool {
	return record.Key.Resource == build.Builds && (build.IsOffered(record) || build.HolderOf(record) == id)
}
