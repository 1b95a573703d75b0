package main

import (
	"slices"
)

// suite is rows that are measured in order on one server, each seeing what the earlier ones stored.
type suite struct {
	name, about string
	rows        []row
	// start gives the decklog to measure.
	start starter
	// repeated makes each figure the median of several fresh servers.
	repeated bool
}

const (
	createsRow    = "creates/s"
	getsRow       = "consistent gets/s"
	listRow       = "list of all"
	putsRow       = "PUTs/s"
	deliveriesRow = "watch deliveries/s, 100 watchers"
)

func suites(chosen settings) []suite {
	objects := chosen.objects
	return []suite{
		{name: "targets", about: "the headline figures", rows: targetRows(), start: startUp, repeated: true},
		{name: "requests", about: "other verbs, protocols and clients", rows: requestRows(), start: startUp},
		{
			name: "inputs", about: "objects of other sizes, and public ones",
			rows: slices.Concat(sizeRows(), corpusRows()), start: startUp,
		},
		{name: "crowds", about: "many watchers, namespaces and versions", rows: crowdRows(objects), start: startUp},
		{name: "separate", about: "each service in a process of its own", rows: separateRows(), start: startServices},
		{name: "dialects", about: "the APIs that only decklog has", rows: dialectRows(objects), start: startUp},
		{name: "agent", about: "deploying to a cluster", rows: agentRows(chosen.fleet), start: startUp},
		{name: "disk", about: "what a write adds to the database", rows: diskRows(), start: startUp},
		{name: "scale", about: "ten times the objects, and a long log", rows: scaleRows(objects), start: startUp},
	}
}

// targetRows make a fixed number of writes, so that both servers hold the same objects with the same history when
// their memory is measured.
func targetRows() []row {
	return withGrowth([]row{
		{name: createsRow, unit: perSecond, target: 10, measure: (*target).createRate},
		{name: "merge patches/s", unit: perSecond, target: 10, measure: (*target).patchRate},
		{name: "patch latency, p99", unit: milliseconds, target: 10, measure: (*target).patchTail},
		{name: "server-side applies/s", unit: perSecond, target: 6, measure: rateOf((*target).applies)},
		{name: "one client's write, median", unit: milliseconds, target: 2, measure: (*target).loneWriteMedian},
		{name: getsRow, unit: perSecond, target: 12, measure: (*target).getRate},
		{name: listRow, unit: milliseconds, target: 30, linear: true, measure: (*target).listAllMedian},
		{name: "list of 1% by label", unit: milliseconds, target: 10, linear: true, measure: (*target).listShardMedian},
		{name: deliveriesRow, unit: perSecond, target: 4, measure: (*target).deliveryRate},
		{name: "memory, all processes", unit: megabytes, target: 4, linear: true, measure: (*target).memory},
	}...)
}

// separateRows leave out memory, since the Postgres of those services belongs to another, idle decklog.
func separateRows() []row {
	rows := those(targetRows(), func(r row) bool { return r.unit != megabytes })
	for i := range rows {
		rows[i].target, rows[i].grownFrom = 0, ""
	}
	return rows
}

func requestRows() []row {
	return slices.Concat(withGrowth([]row{
		{name: "HTTP/2 gets/s", unit: perSecond, measure: rateOf(overHTTP2((*target).applicationGets))},
		{name: "HTTP/2 merge patches/s", unit: perSecond, measure: rateOf(overHTTP2((*target).mergePatches))},
		{name: "HTTP/2 list of all", unit: milliseconds, linear: true, measure: (*target).listHTTP2Median},
		{name: "list of all, gzipped", unit: milliseconds, linear: true, measure: (*target).listCompressedMedian},
		{name: "list of all, as a Table", unit: milliseconds, linear: true, measure: (*target).listTableMedian},
		{name: "list of all, in pages of 500", unit: milliseconds, linear: true, measure: (*target).pagedListMedian},
		{name: "an informer's start", unit: milliseconds, linear: true, measure: (*target).informerStartMedian},
		{name: putsRow, unit: perSecond, measure: (*target).putRate},
		{name: "JSON patches/s", unit: perSecond, measure: rateOf((*target).jsonPatches)},
		{name: "strategic merge patches/s", unit: perSecond, measure: (*target).strategicPatchRate},
		{name: "patches/s of one hot object", unit: perSecond, measure: rateOf((*target).hotPatches)},
		{name: "protobuf ConfigMap creates/s", unit: perSecond, measure: (*target).configMapCreateRate},
		{name: "protobuf Secret creates/s", unit: perSecond, measure: (*target).secretCreateRate},
		{name: "protobuf gets/s", unit: perSecond, measure: (*target).protobufGetRate},
		{name: "protobuf list", unit: milliseconds, linear: true, measure: (*target).protobufListMedian},
		{name: "protobuf watch deliveries/s", unit: perSecond, measure: (*target).protobufDeliveryRate},
	}...), []row{
		{name: "CLI: start-up, beside kubectl's", unit: milliseconds, measure: (*target).startUpMedian},
		{name: "CLI: one read, beside kubectl's", unit: milliseconds, measure: (*target).commandReadMedian},
	}, withGrowth(
		// It is last, since it takes the Applications away.
		row{name: "deletes/s", unit: perSecond, measure: rateOf((*target).deletes)},
	))
}

func crowdRows(objects int) []row {
	watching := "watch deliveries/s, " + comma(objects/2) + " watchers "
	return withGrowth(slices.Concat(
		[]row{
			{name: watching + "of a label", unit: perSecond, measure: deliveryRateAmong("shard=%d")},
			{
				name: watching + "of a label and a set", unit: perSecond,
				measure: deliveryRateAmong("environment=production,shard in (none,%d)"),
			},
		},
		depthRows(objects), namespaceRows(objects),
	)...)
}

func dialectRows(objects int) []row {
	own := func(name string, u unit, measure measurement) row {
		return row{name: name, unit: u, measure: measure, decklogOnly: true, linear: u == milliseconds}
	}
	argo := func(name string, u unit, measure measurement, counterpart string) row {
		r := own("Argo CD "+name, u, measure)
		r.comparedWith = baseline{row: counterpart, called: "its Kubernetes path"}
		return r
	}
	return slices.Concat(withGrowth(
		own(createsRow, perSecond, (*target).createRate),
		own(getsRow, perSecond, (*target).getRate),
		own(listRow, milliseconds, (*target).listAllMedian),
		own(putsRow, perSecond, (*target).putRate),
		own(deliveriesRow, perSecond, (*target).deliveryRate),
		argo("REST updates/s", perSecond, rateOf((*target).argoUpdates), putsRow),
		argo("REST watch deliveries/s", perSecond, (*target).argoDeliveryRate, deliveriesRow),
		argo("REST gets/s", perSecond, (*target).argoGetRate, getsRow),
		argo("REST list", milliseconds, (*target).argoListMedian, listRow),
		argo("gRPC gets/s", perSecond, (*target).grpcGetRate, getsRow),
		argo("gRPC list", milliseconds, (*target).grpcListMedian, listRow),
		// These add to the Applications, so they follow every row that counts them.
		argo("REST creates/s", perSecond, (*target).argoCreateRate, createsRow),
		argo("gRPC creates/s", perSecond, (*target).grpcCreateRate, createsRow),
	), withGrowth(legacyRows()...), projectRows(objects), harnessRows(objects))
}
