package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/services/decklog/credentials"
)

const argoApplications = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"

func (a api) deploy(t *testing.T, name, repository string) {
	t.Helper()
	_, err := a.call(t.Context(), http.MethodPost, argoApplications, fmt.Sprintf(`{"metadata":{"name":%q},"spec":{
		"project":"default","source":{"repoURL":%q,"path":%[1]q},"destination":{"name":"in-cluster","namespace":%[1]q},
		"syncPolicy":{"automated":{},"retry":{"limit":0},"syncOptions":["CreateNamespace=true"]}}}`, name, repository),
		http.StatusCreated)
	check(t, err)
}

func (a api) awaitStatus(t *testing.T, name, pattern string) {
	t.Helper()
	eventually(t, func() error {
		body, err := a.call(t.Context(), http.MethodGet, argoApplications+"/"+name, "", http.StatusOK)
		if status := gjson.GetBytes(body, "status").Raw; err == nil && !regexp.MustCompile(pattern).MatchString(status) {
			err = fmt.Errorf("the status of %s is %s", name, status)
		}
		return err
	})
}

func TestUpDeploysToItselfWithNarrowRightsAndAfterARecovery(t *testing.T) {
	t.Parallel()
	const secret = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"pin"},"stringData":{"pin":"hunter2"}}`
	git := sourcetest.NewGit(t)
	git.Commit(map[string]string{
		"shop/secret.json": secret, "later/secret.json": secret,
		"coup/binding.json": `{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRoleBinding","metadata":{"name":"coup"},
			"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"User","name":"mallory"}]}`,
	})
	site := newInstallation(t)
	server, client := site.up(t, "--no-agent=false")
	client.deploy(t, "shop", git.URL)
	client.deploy(t, "coup", git.URL)
	client.awaitStatus(t, "shop", `"phase":"Succeeded"`)
	client.awaitStatus(t, "coup", `forbidden|cannot (list|create|patch)`)

	log := site.run(t, "log", "app/shop", "-n", "argocd", "--data-dir", site.dir)
	hint := regexp.MustCompile(`see: decklog (manifests shop --at \d+)`).FindStringSubmatch(log)
	if hint == nil {
		t.Fatalf("the log does not lead to the manifests:\n%s", log)
	}
	manifests := site.run(t, append(strings.Fields(hint[1]), "--data-dir", site.dir)...)
	if !strings.Contains(manifests, "kind: Secret") || strings.Contains(manifests, "hunter2") {
		t.Errorf("the manifests are:\n%s", manifests)
	}

	file := filepath.Join(t.TempDir(), "backup")
	site.run(t, "backup", file)
	server.stop()
	check(t, os.Rename(filepath.Join(site.dir, postgresDir), filepath.Join(site.dir, "lost")))
	site.run(t, "recover", "--from", file)

	server, client = site.up(t, "--no-agent=false")
	client.deploy(t, "later", git.URL)
	client.awaitStatus(t, "later", `"phase":"Succeeded"`)
	if recovered := site.run(t, append(strings.Fields(hint[1]), "--data-dir", site.dir)...); recovered != manifests {
		t.Errorf("after a recovery the manifests are:\n%s", recovered)
	}
	server.stop()
}

func TestUpDeploysOnlyToNamespacesThatItMadeOrThatWereOpenedToIt(t *testing.T) {
	t.Parallel()
	const configMap = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`
	git := sourcetest.NewGit(t)
	git.Commit(map[string]string{
		"shop/map.json": configMap, "default/map.json": configMap, "kube-mine/map.json": configMap,
		"argocd/child.json": fmt.Sprintf(`{"apiVersion":"argoproj.io/v1alpha1","kind":"Application","metadata":{"name":"shop"},
			"spec":{"project":"default","source":{"repoURL":%q,"path":"shop"},"destination":{"name":"in-cluster","namespace":"shop"},
			"syncPolicy":{"automated":{"selfHeal":true},"syncOptions":["CreateNamespace=true"]}}}`, git.URL),
	})
	server, client := newInstallation(t).up(t, "--no-agent=false", "--refresh=1h")
	send := func(method, path, body string, status int) {
		t.Helper()
		eventually(t, func() error {
			_, err := client.call(t.Context(), method, path, body, status)
			return err
		})
	}
	for _, name := range []string{"argocd", "default", "kube-mine"} {
		client.deploy(t, name, git.URL)
	}
	client.awaitStatus(t, "kube-mine", `cannot make a namespace named`)

	// With no refresh for an hour, only a watch can tell of drift.
	const shop = "/api/v1/namespaces/shop"
	for _, doomed := range []string{shop + "/configmaps/a", shop} {
		client.awaitStatus(t, "shop", `"status":"Synced"`)
		send(http.MethodGet, shop+"/configmaps/a", "", http.StatusOK)
		before, err := client.call(t.Context(), http.MethodGet, shop+"/configmaps/a", "", http.StatusOK)
		check(t, err)
		send(http.MethodDelete, doomed, "", http.StatusOK)
		eventually(t, func() error {
			after, err := client.call(t.Context(), http.MethodGet, shop+"/configmaps/a", "", http.StatusOK)
			if err == nil && string(after) == string(before) {
				err = fmt.Errorf("%s is as it was", after)
			}
			return err
		})
	}

	client.awaitStatus(t, "default", `kubectl create rolebinding decklog-in-cluster -n default --clusterrole=system:agent-destination`)
	send(http.MethodGet, "/api/v1/namespaces/default/configmaps/a", "", http.StatusNotFound)
	send(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings", `{"metadata":{"name":"open"},
		"roleRef":{"kind":"ClusterRole","name":"system:agent-destination"},
		"subjects":[{"kind":"ServiceAccount","namespace":"kube-system","name":"decklog-in-cluster"}]}`, http.StatusCreated)
	send(http.MethodGet, "/api/v1/namespaces/default/configmaps/a", "", http.StatusOK)
	server.stop()
}

func TestAnAgentNeedsOnlyItsTokenAndIgnoresTheAmbientKubeconfig(t *testing.T) {
	t.Parallel()
	site, git := newInstallation(t), sourcetest.NewGit(t)
	git.Commit(map[string]string{"shop/map.json": `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`})
	server, client := site.up(t)
	keys := credentials.Dir(site.dir)

	site.refuse(t, "no control namespace", "agent", "token", "--data-dir", site.dir, "--control-namespace", "default")
	site.run(t, "agent", "token", "--data-dir", site.dir)
	tokenFile := filepath.Join(t.TempDir(), "agent.token")
	check(t, os.WriteFile(tokenFile, []byte(site.run(t, "agent", "token", "--data-dir", site.dir)), 0o600))

	ambient := site.with("KUBECONFIG=" + keys.KubeconfigPath())
	ambient.refuse(t, "needs --server and --token-file", "agent")
	ambient.refuse(t, "must be https", "agent", "--server", "http://127.0.0.1:1", "--token-file", tokenFile)

	running := ambient.start(t, "agent", "--server", client.server, "--token-file", tokenFile,
		"--ca-file", keys.AuthorityPath(), "--cache-dir", t.TempDir())
	client.deploy(t, "shop", git.URL)
	client.awaitStatus(t, "shop", `"conditions":.*in-cluster`)
	running.stop()
	server.stop()
}
