package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/decklog/decklog/tests/servers"
)

const (
	harnessAgent = "/gitops/api/v1/agents/account.main"
	// The references of a write, which has them resolved.
	harnessReferences = "&clusterIdentifier=account.local&repoIdentifier=account.services"

	harnessShop harnessProject = "shop"
	// besideHarness begins the names of the Applications that both paths create.
	besideHarness = "both-"

	harnessPageSize = 20
	harnessPages    = 2001
)

// harnessProject is one of the organization acme's, all under one agent.
type harnessProject string

func (p harnessProject) scope() string {
	return "?accountIdentifier=bench&orgIdentifier=acme&projectIdentifier=" + string(p)
}

func (p harnessProject) scopeMembers() string {
	return fmt.Sprintf(`"accountIdentifier":"bench","orgIdentifier":"acme","projectIdentifier":%q`, string(p))
}

// harnessRows compare creates and gets with the Kubernetes path's, and a page among few applications with one among many.
func harnessRows(objects int) []row {
	page := func(count int) row {
		return row{
			name: fmt.Sprintf("Harness page of %d, among %s", harnessPageSize, comma(count)),
			unit: milliseconds, measure: harnessPageMedianAmong(count), decklogOnly: true,
		}
	}
	few, many := page(objects/10), page(objects*10)
	many.grownFrom = few.name

	return slices.Concat([]row{few},
		withGrowth(rowsInTurns("Harness", "creates/s", (*target).harnessCreates)...),
		withGrowth(rowsInTurns("Harness", "gets/s", (*target).harnessGets)...),
		[]row{many})
}

func (t *target) harnessCreates(ctx context.Context) (turns, error) {
	if err := t.setUpHarness(ctx, harnessShop); err != nil {
		return turns{}, err
	}
	kubernetes := creates(t.objects, func(i int) servers.Request {
		return post(applicationsPath, application(besideHarness+applicationName(i), i, "v1.0.0"))
	}).showing(applicationName)
	return t.inTurns(ctx, "Harness creates", kubernetes, harnessShop.creates(besideHarness, t.objects))
}

func (t *target) harnessGets(ctx context.Context) (turns, error) {
	if _, err := t.harnessCreates(ctx); err != nil {
		return turns{}, err
	}
	under := func(collection, query string) load {
		return t.getsOf(t.objects, func(i int) servers.Request {
			return get(collection + "/" + besideHarness + applicationName(i) + query)
		})
	}
	return t.inTurns(ctx, "Harness gets", under(applicationsPath, ""), under(harnessAgent+"/applications", harnessShop.scope()))
}

// harnessPageMedianAmong asks for the middle page of a project that has that many applications.
func harnessPageMedianAmong(count int) func(*target, context.Context) (float64, error) {
	return func(t *target, ctx context.Context) (float64, error) {
		project := harnessProject(fmt.Sprint("of", count))
		if err := t.setUpHarness(ctx, project); err != nil {
			return 0, err
		}
		if _, err := project.creates(string(project)+"-", count).drive(ctx, t.endpoint); err != nil {
			return 0, err
		}
		index := count / harnessPageSize / 2
		request := post("/gitops/api/v1/applications",
			fmt.Appendf(nil, `{%s,"pageSize":%d,"pageIndex":%d}`, project.scopeMembers(), harnessPageSize, index))

		return t.readMedian(ctx, read{request: request, repeats: harnessPages, check: func(reply []byte) error {
			var page struct {
				Content    []struct{} `json:"content"`
				TotalItems int        `json:"totalItems"`
			}
			if err := json.Unmarshal(reply, &page); err != nil {
				return fmt.Errorf("decode the reply: %w", err)
			}
			if want := min(count, harnessPageSize); len(page.Content) != want || page.TotalItems != count {
				return fmt.Errorf("got %d of %d, want %d of %d", len(page.Content), page.TotalItems, want, count)
			}
			return nil
		}})
	}
}

// creates sends the same Applications as the Kubernetes path is sent, with a prefix to their names.
func (p harnessProject) creates(prefix string, count int) load {
	return load{
		count: count, want: http.StatusOK, shows: applicationName, clients: clients,
		request: func(i int) servers.Request {
			return post(harnessAgent+"/applications"+p.scope()+harnessReferences,
				fmt.Appendf(nil, `{"application":%s}`, application(prefix+applicationName(i), i, "v1.0.0")))
		},
	}
}

// setUpHarness makes a project that the member edits, and the first time what all projects share.
func (t *target) setUpHarness(ctx context.Context, project harnessProject) error {
	const account = "?accountIdentifier=bench"
	posting := func(path, body string) servers.Request { return post(path, []byte(body)) }

	for _, step := range []struct {
		want    int
		request servers.Request
	}{
		{http.StatusOK, posting("/ng/api/organizations"+account, `{"organization":{"identifier":"acme","name":"Acme"}}`)},
		{http.StatusOK, posting("/gitops/api/v1/agents",
			`{"accountIdentifier":"bench","identifier":"main","name":"main","metadata":{"namespace":"argocd"}}`)},
		{http.StatusOK, posting(harnessAgent+"/clusters"+account+"&identifier=local",
			`{"cluster":{"server":"https://kubernetes.default.svc","name":"in-cluster"}}`)},
		{http.StatusOK, posting(harnessAgent+"/repositories"+account+"&identifier=services",
			`{"repo":{"repo":"https://git.example/team-0/services.git"}}`)},
		{http.StatusOK, posting("/ng/api/projects"+account+"&orgIdentifier=acme",
			fmt.Sprintf(`{"project":{"orgIdentifier":"acme","identifier":%[1]q,"name":%[1]q}}`, string(project)))},
		{http.StatusCreated, servers.Binding("harness-bench-acme-"+string(project), memberRole, servers.MemberName)},
	} {
		_, err := t.stage(step.request.Path+string(step.request.Body), func() (timing, error) {
			_, err := t.administrator.Expect(ctx, step.want, step.request)
			return timing{}, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
