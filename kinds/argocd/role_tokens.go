package argocd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	oauthv1 "github.com/openshift/api/oauth/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/kinds/typed"
)

// A role's token is an ordinary access token, tied to the project's uid. Its entry in the role only describes it: the
// write that drops the entry deletes the token, and putting the entry back brings nothing back.

// The actions on a project's tokens, which take a [RoleToken], and their events.
const (
	IssueToken  events.Action = "issue-token"
	RevokeToken events.Action = "revoke-token"

	TokenIssued  events.Type = "TokenIssued"
	TokenRevoked events.Type = "TokenRevoked"
)

// RoleToken is a token of a role. One that is to be revoked needs only its id, or else its time of issue.
type RoleToken struct {
	Role  string              `json:"role"`
	Entry message.IssuedToken `json:"entry"`
	// TokenName is its hash.
	TokenName string `json:"tokenName,omitzero"`
}

// tokenCommand is one of those actions being decided.
type tokenCommand struct {
	kinds.Transaction
	RoleToken

	kind    *kinds.Kind
	record  *kinds.Record
	project *message.Project
	// role is the index of the role, or negative if the project has none of that name.
	role int
	// asMember means that the subject may not update the project, and is there as a member of the role.
	asMember bool
}

func tokenAction(decide func(*tokenCommand) error) *kinds.Action {
	return &kinds.Action{Open: true, Decide: func(tx kinds.Transaction, kind *kinds.Kind) error {
		key := tx.Command().Target
		c := &tokenCommand{Transaction: tx, kind: kind, record: tx.Get(key), role: -1}

		if err := json.Unmarshal(tx.Command().Payload, &c.RoleToken); err != nil {
			return err
		}

		if c.record != nil {
			c.project = kinds.Parsed[message.Project](c.record)
			c.role = slices.IndexFunc(c.project.Spec.Roles, func(role message.ProjectRole) bool { return role.Name == c.Role })
		}

		refusal := AuthorizeProject(tx, "update", key)
		if c.asMember = refusal != nil; c.asMember && !c.isMember() {
			return explained(refusal)
		}

		if c.record == nil {
			return apierrors.NewNotFound(kind.GroupResource(), key.Name)
		}

		return decide(c)
	}}
}

// isMember reports whether the subject is a person who would gain nothing by a token of the role. Someone whom another
// role denies things would.
func (c *tokenCommand) isMember() bool {
	subject := c.Subject()
	if c.role < 0 || c.record.Deleting || !oauth.IsInPerson(subject, subject.Name) ||
		!holds(subject, c.record.Key, &c.project.Spec.Roles[c.role]) {
		return false
	}

	return !slices.ContainsFunc(c.project.Spec.Roles, func(other message.ProjectRole) bool {
		return other.Name != c.Role && holds(subject, c.record.Key, &other) &&
			slices.ContainsFunc(policiesOf(c.record.Key.Name, &other), policy.denies)
	})
}

func (c *tokenCommand) issue() error {
	key, expires := c.record.Key, c.Entry.Expires

	if c.role < 0 {
		return refuse.NotFoundf("project '%s' does not have role '%s'", key.Name, c.Role)
	}

	role := c.project.Spec.Roles[c.role]

	if err := c.checkIssue(role); err != nil {
		return err
	}

	// A stolen token must not be able to outlast itself.
	if c.asMember {
		expires = min(expires, c.Subject().Expires.Unix())
	}

	if err := c.list(append(slices.Clip(role.JWTTokens), c.Entry), TokenIssued); err != nil {
		return err
	}

	return c.Create(c.Registry().Must(rbac.AccessTokens), typed.Object(&oauthv1.OAuthAccessToken{
		ObjectMeta: metav1.ObjectMeta{Name: c.TokenName, Annotations: map[string]string{oauth.IDAnnotation: c.Entry.ID}},
		ClientName: oauth.ArgoCDClient, UserName: rbac.ProjectRole{Project: key, Name: c.Role}.UserName(), UserUID: c.record.UID,
		ExpiresIn: min(max(expires-c.Now().Unix(), 1), int64(oauth.MaxLifetime.Seconds())),
	}))
}

func (c *tokenCommand) checkIssue(role message.ProjectRole) error {
	if !c.asMember {
		granted := grants{[]message.ProjectRole{role}, c.project.Spec.SourceNamespaces}
		if err := mustHold(c, c.record.Key, granted.accesses(c.record.Key)); err != nil {
			return explained(err)
		}
	}

	if c.record.Deleting {
		return FailedPrecondition(fmt.Sprintf("project '%s' is being deleted", c.record.Key.Name))
	}

	if slices.ContainsFunc(role.JWTTokens, c.isMeant) {
		return apierrors.NewBadRequest(fmt.Sprintf("Token id '%s' has been used. ", c.Entry.ID))
	}

	return oauth.ValidateID(c.Entry.ID)
}

// revoke succeeds if there is no such token or role, as in Argo CD.
func (c *tokenCommand) revoke() error {
	if c.role >= 0 {
		if entries := c.project.Spec.Roles[c.role].JWTTokens; slices.ContainsFunc(entries, c.isMeant) {
			return c.list(slices.DeleteFunc(slices.Clone(entries), c.isMeant), TokenRevoked)
		}
	}

	c.Answer([]byte("{}"))

	return nil
}

func (c *tokenCommand) isMeant(entry message.IssuedToken) bool {
	if c.Entry.ID != "" {
		return entry.ID == c.Entry.ID
	}

	return entry.IssuedAt == c.Entry.IssuedAt
}

// list replaces the role's entries.
func (c *tokenCommand) list(entries []message.IssuedToken, intent events.Type) error {
	old, err := c.kind.Decode(c.record)
	if err != nil {
		return err
	}

	project := old.Clone()
	role := ownRoles(project)[c.role]

	if role["jwtTokens"] = entryTrees(entries); len(entries) == 0 {
		delete(role, "jwtTokens")
	}

	return c.Update(c.kind, project, old, intent)
}

// ownRoles replaces a project's roles with copies that it shares with no other version, and returns those to be changed.
func ownRoles(project *kinds.Object) (roles []document.Tree) {
	spec, _ := project.Content["spec"].(document.Tree)
	listed, _ := spec["roles"].([]document.Value)

	if len(listed) == 0 {
		return nil
	}

	spec, listed = maps.Clone(spec), slices.Clone(listed)
	project.Content["spec"], spec["roles"] = spec, listed

	for i, item := range listed {
		role, _ := item.(document.Tree)
		roles = append(roles, maps.Clone(role))
		listed[i] = roles[i]
	}

	return roles
}

func entryTrees(entries []message.IssuedToken) (trees []document.Value) {
	for _, entry := range entries {
		tree := document.Tree{"iat": entry.IssuedAt}
		if entry.Expires != 0 {
			tree["exp"] = entry.Expires
		}

		if entry.ID != "" {
			tree["id"] = entry.ID
		}

		trees = append(trees, tree)
	}

	return trees
}

// keepTokens gives each role that says nothing of its tokens those that it has, since no manifest lists them.
func keepTokens(project, old *kinds.Object) {
	entries := map[string][]message.IssuedToken{}
	for _, role := range grantsOf(old).Roles {
		entries[role.Name] = role.JWTTokens
	}

	for _, role := range ownRoles(project) {
		if name, _ := role["name"].(string); role["jwtTokens"] == nil && len(entries[name]) > 0 {
			role["jwtTokens"] = entryTrees(entries[name])
		}
	}
}

// mirrorTokens repeats the roles' entries in the status, where Argo CD's clients also look for them.
func mirrorTokens(project *kinds.Object, roles []message.ProjectRole) {
	byRole := document.Tree{}

	for _, role := range roles {
		if len(role.JWTTokens) > 0 {
			byRole[role.Name] = document.Tree{"items": entryTrees(role.JWTTokens)}
		}
	}

	if status, _ := project.Content["status"].(document.Tree); len(byRole) > 0 {
		project.Content["status"] = document.Tree{"jwtTokensByRole": byRole}
	} else if len(status) > 0 {
		delete(project.Content, "status")
	}
}

// revokeUnlisted deletes the tokens whose entries a write drops, alone or with their role.
func revokeUnlisted(tx kinds.Transaction, object, old *kinds.Object) error {
	kept := map[[2]string]bool{}

	for _, role := range grantsOf(object).Roles {
		for _, entry := range role.JWTTokens {
			kept[[2]string{role.Name, entry.ID}] = true
		}
	}

	for _, role := range grantsOf(old).Roles {
		holder := rbac.ProjectRole{Project: ProjectKey(old.Namespace, old.Name), Name: role.Name}

		for token := range oauth.TokensOf(tx, holder.UserName()) {
			// Those of an earlier project of this name are dead already, and go when they expire.
			if token.Get("userUID").Str != string(old.UID) || kept[[2]string{role.Name, oauth.IDOf(token)}] {
				continue
			}

			if err := tx.Delete(token.Key); err != nil {
				return err
			}
		}
	}

	return nil
}
