package oauth_test

import (
	"crypto/rand"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

const challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"

var (
	member = rbac.Account("member")
	app    = events.Key{Resource: oauth.Clients, Name: "app"}
)

func command[Payload any](t *testing.T, action events.Action, resource string, payload Payload) events.Command {
	t.Helper()

	encoded, err := document.Encode(payload)
	if err != nil {
		t.Fatal(err)
	}

	return events.Command{Action: action, Target: events.Key{Resource: resource}, Actor: events.Actor{Name: member.Name}, Payload: encoded}
}

// world has the local user "member" and the client "app".
type world struct {
	*enginetest.World

	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Helper()

	w := world{enginetest.New(t, catalog.New()), t}
	w.addMember()
	w.addApp()

	return w
}

func (w world) addMember() {
	w.Must(w.Do(command(w.t, user.AddLocal, rbac.Users, user.Local{Name: member.Name, Hash: "hash"})))
}

func (w world) addApp() { w.Must(w.Create(oauth.Clients, "", `{metadata: {name: app}}`)) }

// login returns what a gateway would send, going by the world as it is now.
func (w world) login() oauth.Login {
	return oauth.Login{
		Password: oauth.ProofOf(w, member.Name), Client: oauth.FindClient(w, app.Name).Version(), Prompted: true,
		Scopes: []string{rbac.ScopeFull}, Name: oauth.ObjectName(rand.Text()),
	}
}

func (w world) logIn(login oauth.Login) enginetest.Result {
	return w.Do(command(w.t, oauth.LogIn, rbac.AccessTokens, login))
}

func (w world) changePassword() enginetest.Result {
	return w.Do(command(w.t, oauth.ChangePassword, rbac.AccessTokens, oauth.PasswordChange{User: member.Name, Hash: "another"}))
}

func (w world) tokens() (count int) {
	for range w.Scan(kinds.Query{Scope: events.Scope{Resource: rbac.AccessTokens}}) {
		count++
	}

	return count
}

// upsets are what may happen between a gateway's checks and the decision.
var upsets = map[string]func(world){
	"a new password":     func(w world) { w.Must(w.changePassword()) },
	"the user deleted":   func(w world) { w.Must(w.Delete(member)) },
	"the user replaced":  func(w world) { w.Must(w.Delete(member)); w.addMember() },
	"the client renewed": func(w world) { w.Must(w.Delete(app)); w.addApp() },
	"the client limited": func(w world) { w.Must(w.Patch(app, `{"scopeRestrictions":[{"literals":["user:info"]}]}`)) },
}

func TestALoginIsRefusedIfWhatItReliedOnHasChanged(t *testing.T) {
	for name, upset := range upsets {
		w := newWorld(t)
		login := w.login()
		upset(w)

		if err := w.logIn(login).Err; !apierrors.IsUnauthorized(err) && !apierrors.IsConflict(err) || w.tokens() != 0 {
			t.Errorf("%s: got %v and %d tokens", name, err, w.tokens())
		}
	}
}

func (w world) code() string {
	login := w.login()
	login.AsCode, login.CodeChallenge = true, challenge
	w.Must(w.logIn(login))

	return login.Name
}

func (w world) redemption(code string) events.Command {
	return command(w.t, oauth.Redeem, rbac.AccessTokens, oauth.Redemption{
		Client: oauth.FindClient(w, app.Name).Version(), CodeName: code, TokenName: oauth.ObjectName(rand.Text()), CodeChallenge: challenge,
	})
}

func TestACodeIsRefusedIfWhatItWasIssuedForHasChanged(t *testing.T) {
	for name, upset := range upsets {
		w := newWorld(t)
		code := w.code()
		upset(w)

		if err := w.Do(w.redemption(code)).Err; !apierrors.IsBadRequest(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACodeLastsFiveMinutes(t *testing.T) {
	w := newWorld(t)
	redemption := enginetest.Issue(w.redemption(w.code()))

	for wait, works := range map[time.Duration]bool{4 * time.Minute: true, 5 * time.Minute: false} {
		if refusal := engine.Decide(w.Registry, redemption.Issued(time.Now().Add(wait)), w).Outcome.Refusal; (refusal == nil) != works {
			t.Errorf("after %v: got %v", wait, refusal)
		}
	}
}

func TestNoTokenHolderCanSendALogin(t *testing.T) {
	w := newWorld(t)
	login := w.login()
	w.Must(w.logIn(login))

	for _, forged := range []events.Command{command(t, oauth.LogIn, rbac.AccessTokens, w.login()), w.redemption(w.code())} {
		forged.Credential = &events.Credential{Token: login.Name}

		if err := w.Do(forged).Err; !apierrors.IsMethodNotSupported(err) {
			t.Errorf("%s: got %v", forged.Action, err)
		}
	}
}

func TestConsent(t *testing.T) {
	w := newWorld(t)

	for i, step := range []struct {
		method, scope     string
		prompted, granted bool
	}{
		{"auto", rbac.ScopeInfo, false, true},
		{"deny", rbac.ScopeInfo, true, false},
		{"prompt", rbac.ScopeInfo, false, false},
		{"prompt", rbac.ScopeInfo, true, true},
		{"prompt", rbac.ScopeInfo, false, true},
		{"prompt", rbac.ScopeFull, false, false},
		{"prompt", rbac.ScopeProjects, true, true},
		{"deny", rbac.ScopeInfo, false, true},
	} {
		w.Must(w.Patch(app, `{"grantMethod":"`+step.method+`"}`))

		login := w.login()
		login.Scopes, login.Prompted = []string{step.scope}, step.prompted

		if err := w.logIn(login).Err; (err == nil) != step.granted {
			t.Errorf("step %d, %+v: got %v", i, step, err)
		}
	}

	w.Must(w.Patch(app, `{"grantMethod":"prompt"}`))
	w.Must(w.Delete(member))
	w.addMember()

	login := w.login()
	login.Scopes, login.Prompted = []string{rbac.ScopeInfo}, false

	if err := w.logIn(login).Err; !apierrors.IsForbidden(err) {
		t.Errorf("with an earlier user's consent: got %v", err)
	}

	w.Must(w.logIn(w.login()))
}

func TestAPasswordChangesOnceEveryTokenIsRevoked(t *testing.T) {
	w := newWorld(t)

	for range 501 {
		w.Must(w.logIn(w.login()))
	}

	if done := w.changePassword().Object.Object["done"]; done != false || user.PasswordHash(w, member.Name) != "hash" {
		t.Errorf("the first step came to %v, with %d tokens left", done, w.tokens())
	}

	if done := w.changePassword().Object.Object["done"]; done != true || user.PasswordHash(w, member.Name) != "another" || w.tokens() != 0 {
		t.Errorf("the second step came to %v, with %d tokens left", done, w.tokens())
	}
}

func TestClientValidation(t *testing.T) {
	w := newWorld(t)

	for patch, isValid := range map[string]bool{
		`{"redirectURIs":["https://example.com/a?b=c","/local","com.example.app:/done","http://127.0.0.1:8000"]}`: true,

		`{"redirectURIs":["https://example.com/#"]}`:        false,
		`{"redirectURIs":["https://example.com/a/%2e%2e"]}`: false,
		`{"redirectURIs":["https://user@example.com"]}`:     false,
		`{"redirectURIs":["//example.com"]}`:                false,
		`{"redirectURIs":["/\\example.com"]}`:               false,
		`{"redirectURIs":["javascript:alert(1)"]}`:          false,
		`{"redirectURIs":["example.com"]}`:                  false,
		`{"redirectURIs":[""]}`:                             false,
		`{"additionalSecrets":[""]}`:                        false,
		`{"grantMethod":"always"}`:                          false,
		`{"accessTokenMaxAgeSeconds":0}`:                    false,
		`{"accessTokenInactivityTimeoutSeconds":300}`:       false,
		`{"scopeRestrictions":[{}]}`:                        false,
		`{"scopeRestrictions":[{"literals":["all"]}]}`:      false,
		`{"scopeRestrictions":[{"clusterRole":{}}]}`:        false,
	} {
		if err := w.Patch(app, patch).Err; isValid && err != nil || !isValid && !apierrors.IsInvalid(err) {
			t.Errorf("%s: got %v", patch, err)
		}
	}
}

func TestRoleScopeRestrictions(t *testing.T) {
	w := newWorld(t)
	w.Must(w.Patch(app, `{"scopeRestrictions":[{"clusterRole":{"roleNames":["view"],"namespaces":["shop"]}},
		{"clusterRole":{"roleNames":["*"],"namespaces":["lab"],"allowEscalation":true}}]}`))

	for scope, want := range map[string]bool{
		"role:view:shop": true, "role:admin:lab:!": true,
		"role:view:shop:!": false, "role:edit:shop": false, "role:view:*": false, rbac.ScopeFull: false,
	} {
		if got := oauth.FindClient(w, app.Name).MayAskFor([]string{scope}); got != want {
			t.Errorf("%s: got %v", scope, got)
		}
	}
}

func TestEnrolmentReplacesAnAdministratorThatIsHalfDeleted(t *testing.T) {
	w, administrator := newWorld(t), rbac.Account(rbac.Administrator)
	enrol := func(id string) {
		w.Must(w.Do(command(t, oauth.Enrol, rbac.AccessTokens, oauth.Enrolment{ID: id, TokenName: oauth.ObjectName(id), PasswordHash: id})))
	}

	enrol("first")

	for _, key := range []events.Key{administrator, {Resource: rbac.ClusterRoles, Name: "cluster-admin"}} {
		w.Must(w.Patch(key, `{"metadata":{"finalizers":["example.com/hold"]}}`))
		w.Must(w.Delete(key))
	}

	enrol("second")
	w.Collect()

	subject, err := rbac.Identify(w, &events.Credential{Token: oauth.ObjectName("second")}, time.Now())
	if err == nil {
		err = rbac.Authorize(kinds.ReadAs(subject, w), kinds.Access{Verb: "*", Group: "*", Resource: "*"})
	}

	if hash := user.PasswordHash(w, rbac.Administrator); err != nil || hash != "second" || w.tokens() != 1 {
		t.Errorf("got %v, the hash %q and %d tokens", err, hash, w.tokens())
	}
}
