package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// MemberName is the ordinary user of [Endpoint.Member].
	MemberName = "member"

	rbacAPI      = "/apis/rbac.authorization.k8s.io/v1"
	grantTimeout = 30 * time.Second
)

// Member returns the server as an ordinary user reaches it, whose rights come from being bound to a cluster
// role, such as edit, in each of the namespaces. That user's kubeconfig is written to dir.
func (e *Endpoint) Member(ctx context.Context, dir, role string, namespaces ...string) (*Endpoint, error) {
	token, err := e.memberToken(ctx)
	if err != nil {
		return nil, err
	}
	member := *e
	member.Token, member.Kubeconfig = token, filepath.Join(dir, "member.kubeconfig")
	if err := writeKubeconfig(member.Kubeconfig, e.URL, e.CAFile, token); err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		if _, err := e.Expect(ctx, http.StatusCreated, Binding(namespace, role, MemberName)); err != nil {
			return nil, err
		}
		// kube-apiserver learns of a binding some time after it has stored it, and gives no signal.
		err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, grantTimeout, true, func(ctx context.Context) (bool, error) {
			return member.Answers(ctx, "/api/v1/namespaces/"+namespace+"/configmaps") == nil, nil
		})
		if err != nil {
			return nil, fmt.Errorf("wait for the role %s to take effect in %s: %w", role, namespace, err)
		}
	}
	return &member, nil
}

// Binding is the request that gives a user a cluster role in a namespace.
func Binding(namespace, role, user string) Request {
	return Request{Method: http.MethodPost, Path: rbacAPI + "/namespaces/" + namespace + "/rolebindings", Body: fmt.Appendf(nil,
		`{"metadata":{"name":%q},"roleRef":{"kind":"ClusterRole","name":%q},"subjects":[{"kind":"User","name":%[1]q}]}`,
		user, role)}
}

// issueMemberToken has decklog make a token, and the user too unless an earlier call has.
func (e *Endpoint) issueMemberToken(ctx context.Context) (string, error) {
	_, err := e.Do(ctx, Request{
		Method: http.MethodPost, Path: "/apis/user.openshift.io/v1/users",
		Body: []byte(`{"metadata":{"name":"` + MemberName + `"}}`),
	})
	if err != nil {
		return "", err
	}
	body, err := e.Expect(ctx, http.StatusCreated,
		Request{Method: http.MethodPost, Path: "/login/v1/tokens", Body: []byte(`{"user":"` + MemberName + `"}`)})
	if err != nil {
		return "", err
	}
	var reply struct {
		Token string `json:"token"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return "", fmt.Errorf("decode the member's token: %w", err)
	}
	return reply.Token, nil
}

// aggregateRoles fills in edit and admin, as a controller that the peer lacks would, and adds Applications to
// them, as decklog's have.
func (p *Peer) aggregateRoles(ctx context.Context) error {
	var filled struct {
		Rules []rbacv1.PolicyRule `json:"rules"`
	}
	filled.Rules = []rbacv1.PolicyRule{{
		APIGroups: []string{"argoproj.io"}, Resources: []string{"applications"},
		Verbs: []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"},
	}}
	// Each role holds the one before it.
	for _, name := range []string{"view", "edit", "admin"} {
		body, err := p.Expect(ctx, http.StatusOK,
			Request{Method: http.MethodGet, Path: rbacAPI + "/clusterroles/system:aggregate-to-" + name})
		if err != nil {
			return err
		}
		var part rbacv1.ClusterRole
		if err := json.Unmarshal(body, &part); err != nil {
			return fmt.Errorf("decode the rules of %s: %w", name, err)
		}
		filled.Rules = append(filled.Rules, part.Rules...)
		if name == "view" {
			continue // the rule for Applications is more than it should have
		}
		if body, err = json.Marshal(filled); err != nil {
			return fmt.Errorf("encode the rules of %s: %w", name, err)
		}
		_, err = p.Expect(ctx, http.StatusOK, Request{
			Method: http.MethodPatch, Path: rbacAPI + "/clusterroles/" + name,
			ContentType: "application/merge-patch+json", Body: body,
		})
		if err != nil {
			return err
		}
	}
	return nil
}
