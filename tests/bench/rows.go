package main

import "context"

// row is one line of the table.
type row struct {
	name    string
	unit    unit
	measure func(*target, context.Context) (float64, error)
	// comparedWith, on a row that the peer cannot serve, names the row of decklog's own to compare it with.
	comparedWith string
}

// rows are measured in this order on one server, each seeing what the earlier ones stored. A row
// sets up whatever it needs, so any of them can also run alone.
//
// Every write before the memory row is a fixed count, so that both servers then hold the same
// objects with the same history. Rows that store more belong after it.
func rows() []row {
	const (
		creates = "creates/s"
		gets    = "consistent gets/s"
		listAll = "list of all"
	)
	return []row{
		{name: creates, unit: perSecond, measure: (*target).createRate},
		{name: "merge patches/s", unit: perSecond, measure: (*target).patchRate},
		{name: "patch latency, p99", unit: milliseconds, measure: (*target).patchTail},
		{name: "server-side applies/s", unit: perSecond, measure: (*target).applyRate},
		{name: "one client's write, median", unit: milliseconds, measure: (*target).loneWriteMedian},
		{name: gets, unit: perSecond, measure: (*target).getRate},
		{name: listAll, unit: milliseconds, measure: (*target).listAllMedian},
		{name: "list of 1% by label", unit: milliseconds, measure: (*target).listShardMedian},
		{name: "watch deliveries/s, 100 watchers", unit: perSecond, measure: (*target).deliveryRate},
		{name: "memory, all processes", unit: megabytes, measure: (*target).memory},

		{name: "list of all, as a Table", unit: milliseconds, measure: (*target).listTableMedian},
		{name: "patches/s of one hot object", unit: perSecond, measure: (*target).hotPatchRate},
		{name: "Argo CD REST gets/s", unit: perSecond, measure: (*target).argoGetRate, comparedWith: gets},
		{name: "Argo CD REST list", unit: milliseconds, measure: (*target).argoListMedian, comparedWith: listAll},
		{name: "ConfigMap creates/s, protobuf", unit: perSecond, measure: (*target).configMapCreateRate},
		{name: "Secret creates/s, protobuf", unit: perSecond, measure: (*target).secretCreateRate},
		{name: "100 KB creates/s", unit: perSecond, measure: (*target).largeCreateRate},
		{name: "100 KB gets/s", unit: perSecond, measure: (*target).largeGetRate},
		// Last, because it adds to the Applications that the list rows count.
		{name: "Argo CD REST creates/s", unit: perSecond, measure: (*target).argoCreateRate, comparedWith: creates},
	}
}
