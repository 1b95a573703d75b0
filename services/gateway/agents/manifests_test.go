package agents_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/agents"
)

// sync records manifests and reports a sync that applied them. It returns the position of that.
func (h tenure) sync(t *testing.T, name, manifests string) (string, error) {
	t.Helper()

	key := keyOf("argocd", name)
	record := h.View().Get(key)

	digest, err := h.Record(t.Context(), key, record.UID, []byte(manifests))
	if err != nil {
		return "", err
	}

	err = h.Report(t.Context(), key, &argocd.Report{
		UID: record.UID, Begins: true, Automates: record.Position, State: &message.OperationState{
			Phase: argocd.PhaseSucceeded, Message: "all done", StartedAt: metav1.Now(), FinishedAt: new(metav1.Now()),
			Operation: message.Operation{
				Sync: &message.SyncOperation{}, Info: []message.NamedValue{{Name: argocd.ManifestsInfo, Value: digest}},
			},
		},
	})

	return h.View().Get(key).Position.String(), err
}

func TestManifestsOutliveTheirApplicationAndGoWithItsErasure(t *testing.T) {
	t.Parallel()

	const path, old, latest = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/shop", `{"v":"leaked"}`, `{"v":2}`

	s := newSite(t)
	s.application(t, "argocd", "shop")
	s.Expect(t, http.StatusNotFound, "GET "+path+"/manifests", "")

	acting := s.acting(t)
	first, err := acting.sync(t, "shop", old)
	check(t, err)

	viewer, stranger := s.account(t, "argocd", "viewer", "view"), s.account(t, "default", "stranger", "admin")
	_, err = acting.sync(t, "shop", latest)
	check(t, err)

	now := s.Expect(t, http.StatusOK, "GET "+path+"/manifests", "", "Authorization: Bearer "+viewer)
	then := s.Expect(t, http.StatusOK, "GET /at/"+first+path+"/manifests", "")
	oldDigest := then.Header.Get(agents.DigestHeader)

	if now.Body != latest || then.Body != old {
		t.Errorf("got %s and then %s", then.Body, now.Body)
	}

	s.Expect(t, http.StatusForbidden, "GET "+path+"/manifests", "", "Authorization: Bearer "+stranger)
	s.Expect(t, http.StatusForbidden, "GET /at/"+first+path+"/manifests", "", "Authorization: Bearer "+viewer)
	s.Expect(t, http.StatusNotFound, "GET "+path+"/manifests?digest="+oldDigest, "", "Authorization: Bearer "+viewer)

	if log := s.Expect(t, http.StatusOK, "GET /history/v1/log?kind=app&namespace=argocd&name=shop", "").Body; !strings.Contains(
		log, `"sync":{"phase":"Succeeded","message":"all done","manifests":["`+oldDigest+`"]}`) {
		t.Errorf("the log does not lead to the manifests: %s", log)
	}

	count := func(condition string) (rows int) {
		check(t, s.Log.Pool().QueryRow(t.Context(), `select count(*) from exhibits where `+condition).Scan(&rows))

		return rows
	}

	if count(`position('leaked' in body) > 0`) > 0 {
		t.Error("manifests are stored in the clear")
	}

	s.Exec(t, `update exhibits set body = (select body from exhibits order by id limit 1)`)
	s.Expect(t, http.StatusConflict, "GET "+path+"/manifests", "")

	s.Expect(t, http.StatusOK, "DELETE "+path, "")
	s.Expect(t, http.StatusNotFound, "GET "+path+"/manifests", "")
	s.Expect(t, http.StatusOK, "GET /at/"+first+path+"/manifests", "")
	s.Expect(t, http.StatusOK, "POST /history/v1/erase?kind=app&namespace=argocd&name=shop&confirm=shop", "",
		"Decklog-Reason: a leak")

	if rows := count("true"); rows > 0 {
		t.Errorf("%d manifests are left after an erasure", rows)
	}
}

func TestManyApplicationsReportAtOnce(t *testing.T) {
	t.Parallel()

	const applications = 1000

	s := newSite(t)

	var creating, syncing errgroup.Group

	creating.SetLimit(32)

	for i := range applications {
		creating.Go(func() error {
			s.application(t, "argocd", fmt.Sprint("app-", i))

			return nil
		})
	}

	check(t, creating.Wait())

	acting := s.acting(t)
	begun := time.Now()

	for i := range applications {
		syncing.Go(func() error {
			_, err := acting.sync(t, fmt.Sprint("app-", i), fmt.Sprintf(`{"n":%d}`, i))

			return err
		})
	}

	check(t, syncing.Wait())
	t.Logf("%d syncs were recorded and reported in %s", applications, time.Since(begun))

	for i := 0; i < applications; i += 37 {
		path := inArgo("argocd", fmt.Sprintf("applications/app-%d/manifests", i))
		if got := s.Expect(t, http.StatusOK, "GET "+path, "").Get("n"); got != strconv.Itoa(i) {
			t.Errorf("application %d has the manifests of %s", i, got)
		}
	}
}
