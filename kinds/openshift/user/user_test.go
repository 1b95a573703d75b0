package user_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

const mappings = "useridentitymappings.user.openshift.io"

func TestAMappingWritesBothSides(t *testing.T) {
	w, mapping := enginetest.New(t, catalog.New()), events.Key{Resource: mappings, Name: "corp:1"}

	w.Must(w.Create(rbac.Users, "", `{metadata: {name: first}}`))
	w.Must(w.Create(rbac.Users, "", `{metadata: {name: second}}`))
	w.Must(w.Create(user.Identities, "", `{providerName: corp, providerUserName: "1"}`))

	expect := func(identityUser, firstList, secondList string) {
		t.Helper()

		got := []string{
			w.Get(events.Key{Resource: user.Identities, Name: mapping.Name}).Get("user.name").Str,
			strings.Join(kinds.Strings(w.Get(rbac.Account("first")).Get("identities")), " "),
			strings.Join(kinds.Strings(w.Get(rbac.Account("second")).Get("identities")), " "),
		}
		if diff := cmp.Diff([]string{identityUser, firstList, secondList}, got); diff != "" {
			t.Error(diff)
		}
	}

	for _, body := range []string{
		`{identity: {name: "corp:2"}, user: {name: first}}`, `{identity: {name: "corp:1"}, user: {name: third}}`,
		`{metadata: {name: other}, identity: {name: "corp:1"}, user: {name: first}}`,
	} {
		if err := w.Create(mappings, "", body).Err; !apierrors.IsInvalid(err) {
			t.Errorf("%s: got %v", body, err)
		}
	}

	w.Must(w.Create(mappings, "", `{identity: {name: "corp:1"}, user: {name: first}}`))

	if err := w.Create(mappings, "", `{identity: {name: "corp:1"}, user: {name: second}}`).Err; !apierrors.IsAlreadyExists(err) {
		t.Errorf("mapping it again: got %v", err)
	}

	expect("first", "corp:1", "")
	w.Must(w.Patch(mapping, `{"user":{"name":"second"}}`))
	expect("second", "", "corp:1")
	w.Must(w.Delete(mapping))
	expect("", "", "")

	if err := w.Delete(mapping).Err; !apierrors.IsNotFound(err) {
		t.Errorf("deleting it again: got %v", err)
	}
}

// logIn sends a provider's login, for which the gateway worked out the user's name in an earlier view.
func logIn(t *testing.T, w *enginetest.World, seen kinds.View, person user.External) (name string, err error) {
	t.Helper()

	if name, err = person.UserName(seen); err != nil {
		return "", err
	}

	payload, err := document.Encode(oauth.Login{
		External: &person, Client: oauth.FindClient(w, oauth.BrowserClient).Version(), Scopes: []string{rbac.ScopeFull},
		Name: oauth.ObjectName(w.Position.String()),
	})
	if err != nil {
		t.Fatal(err)
	}

	return name, w.Do(events.Command{
		Action: oauth.LogIn, Target: events.Key{Resource: rbac.AccessTokens}, Actor: events.Actor{Name: name}, Payload: payload,
	}).Err
}

func TestEachSubjectGetsAUserOfItsOwn(t *testing.T) {
	w, long := enginetest.New(t, catalog.New()), strings.Repeat("é", 300)

	for _, test := range []struct{ subject, login, want string }{
		{"a:b", "member", "member"},
		{"a-b", "member", "member2"},
		{"a/b", "member", "member3"},
		{"a:b", "renamed", "member"},
		{"1", "admin", "admin2"},
		{"2", "Admin", "Admin2"},
		{"3", "system:serviceaccount:a:b", "system-serviceaccount-a-b"},
		{"4", "~", "user"},
		{"5", "..", "user2"},
		{long, long, strings.Repeat("é", 64)},
	} {
		got, err := logIn(t, w, w, user.External{Provider: "corp", Issuer: "here", Subject: test.subject, Login: test.login})
		if err != nil || got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}

	if _, err := logIn(t, w, w, user.External{Provider: "corp", Issuer: "elsewhere", Subject: "1"}); !apierrors.IsForbidden(err) {
		t.Errorf("the same subject from another issuer: got %v", err)
	}
}

func TestTwoFirstLoginsCannotShareAName(t *testing.T) {
	w := enginetest.New(t, catalog.New())
	before := w.Snapshot

	if _, err := logIn(t, w, before, user.External{Provider: "corp", Subject: "1", Login: "member"}); err != nil {
		t.Fatal(err)
	}

	if _, err := logIn(t, w, before, user.External{Provider: "corp", Subject: "2", Login: "member"}); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestALoginThatBringsNothingNewWritesOnlyItsToken(t *testing.T) {
	w := enginetest.New(t, catalog.New())

	for i, groups := range [][]string{{"a", "b"}, {"b", "a", "system:masters"}} {
		before := len(w.Log)

		_, err := logIn(t, w, w, user.External{Provider: "corp", Subject: "1", Login: "member", Groups: groups})
		if written := len(w.Log) - before; err != nil || i > 0 && written != 1 {
			t.Errorf("login %d wrote %d events: %v", i, written, err)
		}
	}
}
