package route

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
)

func columns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(),
		kinds.StringColumn("Host/Port", "The host, or why no router serves it.", hostCell),
		kinds.TextColumn("Path", "What a request's path must begin with.", "spec.path", ""),
		kinds.StringColumn("Services", "The backends, and the share of each.", servicesCell),
		kinds.StringColumn("Port", "The port of the backends.", func(route *kinds.Record) string {
			return cmp.Or(route.Get("spec.port.targetPort").String(), "<all>")
		}),
		kinds.StringColumn("Termination", "Where TLS ends, and what becomes of plain HTTP.", func(route *kinds.Record) string {
			tls := route.Get("spec.tls")

			return strings.TrimSuffix(tls.Get("termination").Str+"/"+tls.Get("insecureEdgeTerminationPolicy").Str, "/")
		}),
		kinds.TextColumn("Wildcard", "Whether the route is for the host's whole subdomain.", "spec.wildcardPolicy", ""),
	}
}

// hostCell sums up what the routers have reported, if any has.
func hostCell(route *kinds.Record) string {
	var admitted, reasons []string

	host, reports := route.Get("spec.host").Str, route.Get("status.ingress").Array()

	for _, report := range reports {
		switch condition := report.Get(`conditions.#(type=="Admitted")`); condition.Get("status").Str {
		case "True":
			if admitted = append(admitted, report.Get("host").Str); admitted[len(admitted)-1] == host {
				admitted[0] = host
			}
		case "False":
			reasons = append(reasons, condition.Get("reason").Str)
		}
	}

	switch {
	case len(reports) == 0:
		return host
	case len(admitted) == 0:
		return cmp.Or(append(reasons, "Pending")...)
	case len(reasons) > 0:
		return fmt.Sprintf("%s ... %d rejected", admitted[0], len(reasons))
	case len(admitted) > 1:
		return fmt.Sprintf("%s ... %d more", admitted[0], len(admitted)-1)
	default:
		return admitted[0]
	}
}

func servicesCell(route *kinds.Record) string {
	backends := append([]gjson.Result{route.Get("spec.to")}, route.Get("spec.alternateBackends").Array()...)

	var total int64
	for _, backend := range backends {
		total += backend.Get("weight").Int()
	}

	cells := make([]string, len(backends))

	for i, backend := range backends {
		if cells[i] = backend.Get("name").Str; len(backends) > 1 || total == 0 {
			cells[i] += fmt.Sprintf("(%d%%)", 100*backend.Get("weight").Int()/max(total, 1))
		}
	}

	return strings.Join(cells, ",")
}
