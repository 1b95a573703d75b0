package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// attempts allows for a live object that has changed since it was read.
	attempts      = 4
	goneCheckEach = 100 * time.Millisecond
)

// ApplyOptions are the sync options that bear on one write.
type ApplyOptions struct {
	// Replace wins over ServerSide. With Force it deletes and creates. Force alone does that if a patch is refused.
	ServerSide, Replace, Force bool
	// DryRun is the server's.
	DryRun         bool
	SkipValidation bool
	// As is a user to impersonate.
	As string
}

// write is one object on its way to a cluster.
type write struct {
	ApplyOptions

	client dynamic.ResourceInterface
	key    manifest.Key
	// object is the manifest with the record of what is applied.
	object     *manifest.Object
	dryRun     []string
	validation string
}

// Apply makes a cluster hold a manifest, as a rule in one request. live is nil if there is no such object. The message is
// kubectl's, such as "service/web created".
func (c *Cluster) Apply(
	ctx context.Context, desired, live *manifest.Object, o ApplyOptions,
) (applied *manifest.Object, message string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	w, err := c.newWrite(ctx, desired, o)
	if err != nil {
		return nil, "", err
	}

	var verb string

	for range attempts {
		applied, verb, err = w.attempt(ctx, live)
		if !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) && (live == nil || !apierrors.IsNotFound(err)) ||
			w.key.Name == "" {
			break
		}

		fresh, failure := c.Get(ctx, w.key, desired.GroupVersionKind().Version)
		if live = fresh; failure != nil {
			break
		}
	}

	if apierrors.IsForbidden(err) && c.isHomeless(w.key) {
		return nil, "", apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, w.key.Namespace)
	} else if err != nil {
		return nil, "", censor(w.key, err, desired, live)
	}

	if o.DryRun {
		verb += " (dry run)"
	} else if applied != live {
		c.cache.learn(applied, true)
		c.noteChange(w.key.GroupKind)
	}

	return applied, fmt.Sprintf("%s/%s %s", strings.ToLower(w.key.GroupKind.String()), applied.GetName(), verb), nil
}

func (c *Cluster) newWrite(ctx context.Context, desired *manifest.Object, o ApplyOptions) (*write, error) {
	w := &write{ApplyOptions: o, key: manifest.KeyOf(desired), validation: metav1.FieldValidationStrict}
	if err := c.reaches(w.key); err != nil {
		return nil, err
	}

	known, err := c.kindToWrite(ctx, desired.GroupVersionKind(), !o.DryRun)
	if err != nil {
		return nil, err
	}

	// The key is what the project was asked about, so the server must not be left to correct it.
	if known.namespaced != (w.key.Namespace != "") {
		return nil, fmt.Errorf("%s: its namespace does not suit the scope of its kind", w.key)
	}

	if w.client, err = c.clientAs(o.As, known.in(desired.GroupVersionKind().Version), w.key.Namespace); err != nil {
		return nil, err
	}

	if o.DryRun {
		w.dryRun = []string{metav1.DryRunAll}
	}

	if o.SkipValidation {
		w.validation = metav1.FieldValidationIgnore
	}

	if o.ServerSide || o.Replace {
		w.object = compare.Shaped(desired)
	} else {
		w.object, err = compare.Recorded(desired)
	}

	return w, censor(w.key, err)
}

func (c *Cluster) clientAs(
	user string, resource schema.GroupVersionResource, namespace string,
) (dynamic.ResourceInterface, error) {
	client := c.client

	if user != "" {
		disguised := transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, c.transport)

		var err error
		if client, err = newClient(c.config, disguised); err != nil {
			return nil, err
		}
	}

	return client.Resource(resource).Namespace(namespace), nil
}

func (w *write) attempt(ctx context.Context, live *manifest.Object) (applied *manifest.Object, verb string, err error) {
	// To delete either of these would delete everything that it holds.
	force := w.Force && live != nil && w.key.GroupKind != manifest.Namespace && w.key.GroupKind != manifest.Definition

	switch {
	case w.key.Name == "", live == nil && (w.Replace || !w.ServerSide):
		applied, err = w.create(ctx, w.dryRun)

		return applied, "created", err
	case w.Replace && force:
		applied, err = w.recreate(ctx, live)

		return applied, "replaced", err
	case w.Replace:
		w.object.SetResourceVersion(live.GetResourceVersion())
		defer w.object.SetResourceVersion("")

		applied, err = w.client.Update(ctx, w.object,
			metav1.UpdateOptions{DryRun: w.dryRun, FieldManager: compare.Manager, FieldValidation: w.validation})

		return applied, "replaced", err
	case w.ServerSide:
		verb = "serverside-applied"
		applied, err = w.applyOnServer(ctx, live)
	default:
		if applied, err = w.applyHere(ctx, live); applied == live {
			return live, "unchanged", nil
		}

		verb = "configured"
	}

	if force && apierrors.IsInvalid(err) {
		applied, err = w.recreate(ctx, live)
	}

	return applied, verb, err
}

func (w *write) create(ctx context.Context, dryRun []string) (*manifest.Object, error) {
	return w.client.Create(ctx, w.object,
		metav1.CreateOptions{DryRun: dryRun, FieldManager: compare.Manager, FieldValidation: w.validation})
}

func (w *write) patch(ctx context.Context, form types.PatchType, patch []byte) (*manifest.Object, error) {
	options := metav1.PatchOptions{DryRun: w.dryRun, FieldManager: compare.Manager, FieldValidation: w.validation}
	if form == types.ApplyPatchType {
		options.Force = new(true)
	}

	return w.client.Patch(ctx, w.key.Name, form, patch, options)
}

// applyHere returns live itself if there is nothing to send.
func (w *write) applyHere(ctx context.Context, live *manifest.Object) (*manifest.Object, error) {
	form, patch, err := compare.Patch(w.object, live)
	if err != nil {
		return nil, fmt.Errorf("make a patch: %w", err)
	}

	if string(patch) == "{}" {
		return live, nil
	}

	return w.patch(ctx, form, patch)
}

// applyOnServer first takes over the fields of earlier client-side applies, which could otherwise never be removed.
func (w *write) applyOnServer(ctx context.Context, live *manifest.Object) (*manifest.Object, error) {
	if live != nil && !w.DryRun {
		handover, err := csaupgrade.UpgradeManagedFieldsPatch(live,
			sets.New(compare.Manager, "kubectl-client-side-apply"), compare.Manager)
		if err == nil && handover != nil {
			_, err = w.patch(ctx, types.JSONPatchType, handover)
		}

		if err != nil {
			return nil, err
		}
	}

	body, err := w.object.MarshalJSON()
	if err != nil {
		return nil, err
	}

	return w.patch(ctx, types.ApplyPatchType, body)
}

// recreate deletes nothing for a manifest that the server would not take. A Service cannot be tried out beside the old
// one, which holds its address and ports.
func (w *write) recreate(ctx context.Context, live *manifest.Object) (*manifest.Object, error) {
	if w.key.GroupKind != (schema.GroupKind{Kind: "Service"}) {
		_, err := w.create(ctx, []string{metav1.DryRunAll})
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
			apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "exceeded quota") {
			return nil, err
		}
	}

	if w.DryRun {
		return w.object, nil
	}

	if err := remove(ctx, w.client, live, metav1.DeletePropagationBackground); err != nil {
		return nil, err
	}

	for {
		held, err := w.client.Get(ctx, w.key.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && held.GetUID() != live.GetUID() {
			return w.create(ctx, nil)
		} else if err != nil {
			return nil, err
		}

		if !pause(ctx, goneCheckEach) {
			return nil, fmt.Errorf("wait for the old object to be deleted: %w", ctx.Err())
		}
	}
}
