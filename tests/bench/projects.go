package main

import (
	"context"
	"fmt"
	"log"

	"github.com/decklog/decklog/tests/servers"
)

const (
	projectAPI = "/apis/project.openshift.io/v1"

	fewProjects = 10
	// bindingsPerProject counts the four that a ProjectRequest makes, and one for an editor.
	bindingsPerProject = 5
	// ownProjects counts the member's namespaces, which are projects too.
	ownProjects = 5

	getRounds    = 3
	projectLists = 2001
)

// projectRows measure the same two things among a few projects and then among many.
func projectRows(many int) []row {
	among := func(projects int) (gets, list row) {
		size := fmt.Sprintf(", %s projects and %s bindings", comma(projects), comma(projects*bindingsPerProject))
		return row{name: "gets/s" + size, unit: perSecond, measure: getRateAmong(projects), decklogOnly: true},
			row{name: "list of own projects" + size, unit: milliseconds, measure: ownListMedianAmong(projects), decklogOnly: true}
	}
	fewGets, fewList := among(fewProjects)
	manyGets, manyList := among(many)
	manyGets.grownFrom, manyList.grownFrom = fewGets.name, fewList.name
	return []row{fewGets, fewList, manyGets, manyList}
}

// getRateAmong measures gets once there are that many projects. One round is left out, since it shares the machine
// with what follows from the set-up, and the median of the rest is steadier than one long round.
func getRateAmong(projects int) measurement {
	return func(t *target, ctx context.Context) (float64, error) {
		if err := t.growProjects(ctx, projects); err != nil {
			return 0, err
		}
		rates := make([]float64, 1+getRounds)
		for round := range rates {
			var err error
			if rates[round], err = t.getRate(ctx); err != nil {
				return 0, err
			}
		}
		log.Printf("gets/s in each round: %.0f", rates)
		return median(rates[1:]), nil
	}
}

func ownListMedianAmong(projects int) measurement {
	return func(t *target, ctx context.Context) (float64, error) {
		if err := t.growProjects(ctx, projects); err != nil {
			return 0, err
		}
		return t.listMedian(ctx, get(projectAPI+"/projects"), projectLists, listSize{items: ownProjects})
	}
}

// growProjects has the administrator request projects until there are total, beside the namespaces that decklog
// starts with. The member edits the first few, and each of the rest has an editor of its own.
func (t *target) growProjects(ctx context.Context, total int) error {
	first := t.projects
	if first >= total {
		return nil
	}
	t.projects = total
	name := func(i int) string { return fmt.Sprintf("project-%06d", first+i) }

	_, err := creates(total-first, func(i int) servers.Request {
		return post(projectAPI+"/projectrequests", fmt.Appendf(nil, `{"metadata":{"name":%q}}`, name(i)))
	}).drive(ctx, t.administrator)
	if err != nil {
		return err
	}
	_, err = creates(total-first, func(i int) servers.Request {
		editor := name(i) + "-editor"
		if first+i < ownProjects-len(memberNamespaces) {
			editor = servers.MemberName
		}
		return servers.Binding(name(i), memberRole, editor)
	}).drive(ctx, t.administrator)
	return err
}
