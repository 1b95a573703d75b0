package pipeline

import (
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/decklog/decklog/events"
)

// Clients and proxies limit the size of headers.
const maxWarningBytes = 256

// Warn adds a warning to the reply, which Kubernetes clients print.
func (c *Call) Warn(message string) {
	if len(message) > maxWarningBytes {
		message = events.Clip(message, maxWarningBytes) + "..."
	}

	// A message that a header cannot hold is dropped rather than mangled.
	if header, err := utilnet.NewWarningHeader(299, "-", message); err == nil {
		c.Response().Header().Add("Warning", header)
	}
}
