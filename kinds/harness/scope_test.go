package harness_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decklog/decklog/kinds/harness"
)

func TestPlainIdentifiersAreSpelledOut(t *testing.T) {
	t.Parallel()

	same(t, shop.Namespace(), "harness-acct-web-shop")
	same(t, harness.Agents.NamespaceOf(at(web, "shop").Identity), "harness-acct-web--shop")

	long := harness.Scope{Account: "Zx9_kQ-2TfWm1aPbC8dEfg", Org: "default", Project: "My_Shop$"}.Namespace()
	same(t, long[:len(long)-16], "harness-zx9-kq-default-my-shop---")
}

func TestNamespacesAreValidAndNeverCollide(t *testing.T) {
	t.Parallel()

	random, owners := rand.New(rand.NewPCG(1, 2)), map[string]harness.Identity{}
	word := func() string {
		var text strings.Builder
		for range 1 + random.IntN(3) {
			text.WriteString([]string{"a", "A", "b", "_", "$", "-", "1", strings.Repeat("c", 30)}[random.IntN(8)])
		}

		return text.String()
	}

	for range 20000 {
		parts := []string{word(), "", ""}
		for i := range random.IntN(3) {
			parts[i+1] = word()
		}

		identity := harness.Identity{Scope: harness.Scope{Account: parts[0], Org: parts[1], Project: parts[2]}}
		name := identity.Namespace()

		if random.IntN(2) == 0 {
			identity.Identifier = word()
			name = harness.Agents.NamespaceOf(identity)
		}

		if other, taken := owners[name]; taken && other != identity {
			t.Fatalf("%#v and %#v both have %s", identity, other, name)
		}

		if owners[name] = identity; validation.IsDNS1123Label(name) != nil || !strings.HasPrefix(name, "harness-") {
			t.Fatalf("%#v has %q", identity, name)
		}
	}
}

func FuzzScopes(f *testing.F) {
	f.Add("acct", "web", "shop")
	f.Add("é$", "_", "")
	f.Add("a/b", "", "p")

	f.Fuzz(func(t *testing.T, account, org, project string) {
		scope := harness.Scope{Account: account, Org: org, Project: project}
		if name := scope.Namespace(); scope.Check() == nil && validation.IsDNS1123Label(name) != nil {
			t.Errorf("%#v has %q", scope, name)
		}
	})
}

func TestReferencesResolveByPrefixOrNearestFirst(t *testing.T) {
	w := newWorld(t)
	w.ok(create(w, harness.Agents, at(web, "shared"), agent))
	w.ok(create(w, harness.Agents, at(shop, "shared"), agent))
	w.ok(create(w, harness.Agents, at(shop, "Shared"), agent))

	for _, try := range []struct {
		from      harness.Scope
		reference string
		want      harness.Scope
	}{
		{shop, "shared", shop},
		{shop, "org.shared", web},
		{shop, "account.shared", account},
		{blog, "shared", web},
		{account, "shared", account},
		{blog, "Shared", harness.Scope{}},
		{account, "org.shared", harness.Scope{}},
		{harness.Scope{Account: "other"}, "account.shared", harness.Scope{}},
	} {
		found, err := harness.ResolveAgent(w, try.from, try.reference)
		if found.Scope != try.want || (err == nil) != (try.want != harness.Scope{}) {
			t.Errorf("%s in %s is in %q (%v), want %q", try.reference, try.from, found.Scope, err, try.want)
		}
	}
}
