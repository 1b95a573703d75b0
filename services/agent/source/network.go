package source

import (
	"golang.org/x/net/http/httpproxy"

	"github.com/decklog/decklog/services/agent/dial"
)

// network makes every connection.
type network struct {
	dial.Guard

	proxies httpproxy.Config // the operator's, for repositories that name none
}

func systemNetwork() network {
	return network{Guard: dial.System(), proxies: *httpproxy.FromEnvironment()}
}
