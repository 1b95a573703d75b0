package rbac_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
)

func roleWith(t *testing.T, name string, rules ...rbacv1.PolicyRule) string {
	t.Helper()

	encoded, err := document.Encode(rules)
	if err != nil {
		t.Fatal(err)
	}

	return fmt.Sprintf(`{"metadata":{"name":%q},"rules":%s}`, name, encoded)
}

func TestAGrantIsCoveredWhenKubernetesSaysSo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(values ...string) []string {
		random.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })

		return values[:1+random.IntN(2)]
	}
	randomRule := func() rbacv1.PolicyRule {
		return rbacv1.PolicyRule{
			Verbs: some("get", "patch", "*"), APIGroups: some("a", "b"), Resources: some("x", "x/scale", "*/scale", "*"),
			ResourceNames: some("", "*", "one")[1:],
		}
	}

	w, verdicts := newWorld(t), map[bool]int{}
	w.Must(w.Create(rbac.ClusterRoles, "", role("author", "create", rbacv1.GroupName, "roles")))

	for round := range 200 {
		name := fmt.Sprint("user-", round)
		author, held, granted := w.Login(name), []rbacv1.PolicyRule{randomRule(), randomRule(), randomRule()}, randomRule()

		w.Must(w.Create(rbac.ClusterRoles, "", roleWith(t, name, held...)))
		w.Must(w.Create(rbac.RoleBindings, "default", binding(name, name)))
		w.Must(w.Create(rbac.RoleBindings, "default", binding("author", name)))

		want, _ := validation.Covers(held, []rbacv1.PolicyRule{granted})
		if err := w.Do(create(author, rbac.Roles, "default", roleWith(t, name, granted))).Err; (err == nil) != want {
			t.Fatalf("holding %v and granting %v gave %v", held, granted, err)
		}

		verdicts[want]++
	}

	if verdicts[true] < 20 || verdicts[false] < 20 {
		t.Errorf("the cases are one-sided: %v", verdicts)
	}
}

func TestCheckingAGrantTakesBoundedWork(t *testing.T) {
	w := newWorld(t)
	owner := w.Login("owner")
	w.Must(w.Create(rbac.ClusterRoleBindings, "", binding("admin", "owner")))

	names := make([]string, 40_000)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}

	hold := func(name string) {
		w.Create(rbac.ClusterRoles, "", roleWith(t, name,
			rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{name}, ResourceNames: names}))
		w.Must(w.Create(rbac.RoleBindings, "default", binding(name, "owner")))
	}

	// However often a role is bound, it counts once.
	for range 4 {
		hold("first")
	}

	w.Must(w.Do(create(owner, rbac.RoleBindings, "default", binding("first", "mate"))))
	w.Must(w.Do(create(owner, rbac.RoleBindings, "default", binding("view", "mate"))))

	hold("second")
	hold("third")

	err := w.Do(create(owner, rbac.RoleBindings, "default", binding("view", "mate"))).Err
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "first 100000") {
		t.Errorf("got %v", err)
	}
}
