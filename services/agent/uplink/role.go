package uplink

import (
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/decklog/decklog/kinds/argocd/link"
)

// role is all in which an agent's link differs from a builder's.
type role struct {
	name, path string
	tenure     time.Duration
	// renames draws a new name for each tenure, so that what the last one held is given up with its lease.
	renames           bool
	connected, acting prometheus.Gauge
}

func agentRole(controlNamespace string) role {
	return role{
		name: "agent", path: link.Prefix + url.PathEscape(controlNamespace), tenure: link.Tenure,
		connected: agentConnected, acting: agentActing,
	}
}

var builderRole = role{
	name: "builder", path: link.BuilderPrefix, tenure: link.BuilderTenure, renames: true,
	connected: builderConnected, acting: builderActing,
}
