package gateway_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

func TestResourceVersionModes(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, coloured("a", "red"))
	then := s.create(t, configMaps, coloured("b", "red")).Version()
	s.delete(t, configMaps+"/a")
	s.patch(t, configMaps+"/b", coloured("b", "blue"))
	now := s.create(t, configMaps, coloured("c", "red")).Version()

	for _, gateway := range []*server{s, s.another()} {
		for query, want := range map[string]struct{ names, version string }{
			"":                          {"b c", now},
			"resourceVersion=0":         {"b c", now},
			"resourceVersion=0&limit=5": {"b c", now},
			"resourceVersion=THEN":      {"b c", now},
			"resourceVersion=THEN&resourceVersionMatch=NotOlderThan&limit=5":                {"b c", now},
			"resourceVersion=THEN&resourceVersionMatch=Exact":                               {"a b", then},
			"resourceVersion=THEN&limit=5":                                                  {"a b", then},
			"resourceVersion=THEN&resourceVersionMatch=Exact&labelSelector=colour=red":      {"a b", then},
			"resourceVersion=THEN&resourceVersionMatch=Exact&fieldSelector=metadata.name=a": {"a", then},
		} {
			if got := gateway.get(t, configMaps+"?"+strings.Replace(query, "THEN", then, 1)); names(got) != want.names ||
				got.Version() != want.version {
				t.Errorf("%s: got %q at %s, want %v", query, names(got), got.Version(), want)
			}
		}
	}

	expectFields(t, s.get(t, configMaps+"/b?resourceVersion="+then), fields{"metadata.labels.colour": "blue"})

	for query, code := range map[string]int{
		"resourceVersion=soon":                             http.StatusBadRequest,
		"resourceVersion=-1":                               http.StatusBadRequest,
		"resourceVersion=9223372036854775808":              http.StatusBadRequest,
		"limit=many":                                       http.StatusBadRequest,
		"continue=nonsense":                                http.StatusBadRequest,
		"resourceVersionMatch=Exact":                       http.StatusUnprocessableEntity,
		"resourceVersion=0&resourceVersionMatch=Exact":     http.StatusUnprocessableEntity,
		"sendInitialEvents=true":                           http.StatusUnprocessableEntity,
		"watch=true&sendInitialEvents=true":                http.StatusUnprocessableEntity,
		"watch=true&fieldSelector=spec.unheardOf=anything": http.StatusBadRequest,
	} {
		s.Expect(t, code, "GET "+configMaps+"?"+query, "")
	}
}

func TestFutureVersionIsAwaitedForAWhile(t *testing.T) {
	t.Parallel()

	s := serve(t)
	next := (s.Latest(t).Position + 1).String()

	var waiting sync.WaitGroup
	defer waiting.Wait()

	for _, path := range []string{configMaps + "?", configMaps + "/a?", configMaps + "?watch=true&"} {
		waiting.Go(func() {
			expectFields(t, s.Expect(t, http.StatusGatewayTimeout, "GET "+path+"resourceVersion=1000000", ""),
				fields{"reason": "Timeout", "details.causes.0.reason": "ResourceVersionTooLarge"})
		})
	}

	// The answer is the object or, if the write is very slow, the timeout. It is never the state before the write.
	waiting.Go(func() {
		if got := s.Do(t, "GET "+configMaps+"/a?resourceVersion="+next, ""); got.Code != http.StatusGatewayTimeout {
			expectFields(t, got, fields{"metadata.resourceVersion": next})
		}
	})

	s.create(t, configMaps, servicetest.Named("a"))
}

func TestPagesComeFromOneSnapshotOnAnyGateway(t *testing.T) {
	t.Parallel()

	const all = "/api/v1/configmaps"

	s := serve(t)

	// In byte order a-1 follows a, although "a-1/" sorts before "a/".
	for _, namespace := range []string{"a-1", "a"} {
		s.create(t, "/api/v1/namespaces", servicetest.Named(namespace))

		for i := range 5 {
			s.create(t, "/api/v1/namespaces/"+namespace+"/configmaps", coloured(fmt.Sprint("item-", i), []string{"red", "blue"}[i%2]))
		}
	}

	for round, selector := range []string{"", "colour=red", "colour!=red"} {
		query := all + "?labelSelector=" + url.QueryEscape(selector)
		whole := s.get(t, query)
		page := s.get(t, query+"&limit=2")
		paged := page.Get("items")

		s.delete(t, fmt.Sprint("/api/v1/namespaces/a-1/configmaps/item-", round))
		s.patch(t, "/api/v1/namespaces/a/configmaps/item-4", fmt.Sprintf(`{"data":{"round":"%d"}}`, round))
		s.create(t, configMaps, coloured(fmt.Sprint("late-", round), "red"))

		gateways := []*server{s.another(), s}

		for i := 0; page.Get("metadata.continue") != ""; i++ {
			var remaining string
			if selector == "" {
				remaining = strconv.Itoa(8 - 2*i)
			}

			expectFields(t, page, fields{"items.#": "2", "metadata.remainingItemCount": remaining})

			page = gateways[i%2].get(t, query+"&limit=2&continue="+page.Get("metadata.continue"))
			paged = strings.TrimSuffix(paged, "]") + "," + strings.TrimPrefix(page.Get("items"), "[")
		}

		if paged != whole.Get("items") || page.Version() != whole.Version() {
			t.Errorf("%q: the pages, at %s, hold\n%s\nand the whole list was\n%s", selector, page.Version(), paged, whole.Body)
		}
	}

	token := s.get(t, all+"?limit=1").Get("metadata.continue")
	s.Expect(t, http.StatusBadRequest, "GET "+secrets+"?continue="+token, "")
	s.Expect(t, http.StatusBadRequest, "GET "+all+"?resourceVersion=5&continue="+token, "")
}

func TestSelectors(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, secrets, coloured("a", "red"))
	s.create(t, secrets, coloured("b", "blue"))
	s.create(t, secrets, `{"metadata":{"name":"c"},"type":"example.com/own"}`)
	s.create(t, "/api/v1/namespaces/argocd/secrets", coloured("d", "red"))

	for _, test := range []struct{ path, labels, fields, want string }{
		{secrets, "colour=red", "", "a"},
		{"/api/v1/secrets", "colour==red", "", "d a"},
		{secrets, "colour!=red", "", "b c"},
		{secrets, "colour in (red,blue)", "", "a b"},
		{secrets, "colour notin (blue),colour", "", "a"},
		{secrets, "!colour", "", "c"},
		{secrets, "colour=red,colour=blue", "", ""},
		{secrets, "colour=", "", ""},
		{secrets, "", "metadata.name=b", "b"},
		{secrets, "colour=red", "metadata.name=b", ""},
		{secrets, "", "metadata.name!=b,type=Opaque", "a"},
		{secrets, "", "metadata.namespace=argocd", ""},
		{"/api/v1/secrets", "", "metadata.namespace=argocd", "d"},
		{"/api/v1/secrets", "", "metadata.name=d", "d"},
		{"/api/v1/namespaces", "", "metadata.name=argocd", "argocd"},
		{"/api/v1/namespaces/nowhere/secrets", "", "", ""},
		{"/api/v1/pods", "", "", ""},
	} {
		query := url.Values{"labelSelector": {test.labels}, "fieldSelector": {test.fields}}
		if got := s.get(t, test.path+"?"+query.Encode()); names(got) != test.want || !strings.HasPrefix(got.Get("items"), "[") {
			t.Errorf("%+v: got %s", test, got.Body)
		}
	}
}
