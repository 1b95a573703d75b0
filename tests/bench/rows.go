package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

// row is one line of the table.
type row struct {
	name        string
	unit        unit
	measure     func(*target, context.Context) (float64, error)
	decklogOnly bool
	// ofConsole puts the figure in the table of pages.
	ofConsole bool
	// server names the decklog that a row is measured on. Rows that depend on all that it holds have one of their own.
	server string
	// comparedWith takes the peer's place in the ratio of a row that only decklog serves.
	comparedWith baseline
}

// baseline is another row, of decklog's unless it is the peer's, and what the ratio calls it.
type baseline struct {
	row, called string
	ofPeer      bool
}

const (
	createsRow = "creates/s"

	commonServer, agentServer, historyServer = "", "agent", "history"
)

// rows are measured in this order on one server, each seeing what the earlier ones stored. A row
// sets up whatever it needs, so any of them can also run alone.
//
// Every write before the memory row is a fixed count, so that both servers then hold the same
// objects with the same history. Rows that store more belong after it.
func rows(chosen settings) []row {
	objects := chosen.objects
	const (
		gets    = "consistent gets/s"
		listAll = "list of all"
	)
	argo := func(name string, u unit, measure func(*target, context.Context) (float64, error), counterpart string) row {
		return row{
			name: "Argo CD " + name, unit: u, measure: measure,
			decklogOnly: true, comparedWith: baseline{row: counterpart, called: "its Kubernetes path"},
		}
	}
	return slices.Concat([]row{
		{name: createsRow, unit: perSecond, measure: (*target).createRate},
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
		argo("REST gets/s", perSecond, (*target).argoGetRate, gets),
		argo("REST list", milliseconds, (*target).argoListMedian, listAll),
		argo("gRPC gets/s", perSecond, (*target).grpcGetRate, gets),
		argo("gRPC list", milliseconds, (*target).grpcListMedian, listAll),
		{name: "ConfigMap creates/s, protobuf", unit: perSecond, measure: (*target).configMapCreateRate},
		{name: "Secret creates/s, protobuf", unit: perSecond, measure: (*target).secretCreateRate},
		{name: "100 KB creates/s", unit: perSecond, measure: (*target).largeCreateRate},
		{name: "100 KB gets/s", unit: perSecond, measure: (*target).largeGetRate},
		// These add to the Applications, so they follow every row that counts them.
		argo("REST creates/s", perSecond, (*target).argoCreateRate, createsRow),
		argo("gRPC creates/s", perSecond, (*target).grpcCreateRate, createsRow),
	}, legacyRows(), projectRows(objects), harnessRows(objects), agentRows(chosen.fleet), historyRows(objects))
}

// projectRows measure the same two things among a few projects and then among many.
func projectRows(many int) []row {
	among := func(projects int) (gets, list row) {
		size := fmt.Sprintf(", %s projects and %s bindings",
			humanize.Comma(int64(projects)), humanize.Comma(int64(projects*bindingsPerProject)))
		return row{name: "gets/s" + size, unit: perSecond, measure: getRateAmong(projects), decklogOnly: true},
			row{name: "list of own projects" + size, unit: milliseconds, measure: ownListMedianAmong(projects), decklogOnly: true}
	}
	fewGets, fewList := among(fewProjects)
	manyGets, manyList := among(many)
	called := fmt.Sprintf("with %d projects", fewProjects)
	manyGets.comparedWith = baseline{row: fewGets.name, called: called}
	manyList.comparedWith = baseline{row: fewList.name, called: called}
	return []row{fewGets, fewList, manyGets, manyList}
}
