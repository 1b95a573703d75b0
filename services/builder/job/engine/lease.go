// Package engine uses a Docker-compatible engine that several builders, and so all projects, may share.
//
// The engine trusts whoever can name an image or a layer, so it is never let near a registry, and never given a name
// that a user chose. Images go in through [Engine.Load] and out through [Engine.Save]. Everything that is made on it
// belongs to a [Lease], and goes when that does.
package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

const (
	// registry can never resolve, so the engine cannot pull what it lacks.
	registry = "decklog.invalid/"
	// LeaseLabel is on containers, and so on the images that are committed from them.
	LeaseLabel = "io.decklog.lease"
	// Patience is how long the engine gets for what must be done even though a build has been stopped.
	Patience = 2 * time.Minute

	maxReleases  = 100
	releasePause = 200 * time.Millisecond
)

// Engine is a connection to one.
type Engine struct{ Client *client.Client }

// Lease names an owner of images and containers, and the time after which anyone may remove them.
type Lease string

// NewLease is the same for the same time and owner.
func NewLease(until time.Time, owner string) Lease {
	sum := sha256.Sum256([]byte(owner))

	return Lease(fmt.Sprintf("%d-%x", until.Unix(), sum[:16]))
}

// Until returns the end of a lease, or false if this is not one.
func (l Lease) Until() (time.Time, bool) {
	digits, _, found := strings.Cut(string(l), "-")
	seconds, err := strconv.ParseInt(digits, 10, 64)

	return time.Unix(seconds, 0), found && err == nil
}

// Image returns the engine's name for an image of the lease.
func (l Lease) Image(tag string) string { return registry + string(l) + ":" + tag }

// Release removes the containers and the images of the leases that are over, and all that was built on those images.
func (e Engine) Release(ctx context.Context, over func(Lease) bool) error {
	// The engine winds up a build that was stopped in its own time, and gives no signal when it has.
	for tries := 1; ; tries++ {
		err := e.release(ctx, over)
		if !errdefs.IsConflict(err) || tries == maxReleases {
			return err
		}

		select {
		case <-time.After(releasePause):
		case <-ctx.Done():
			return err
		}
	}
}

func (e Engine) release(ctx context.Context, over func(Lease) bool) error {
	images, err := e.imagesOf(ctx, over)
	if err != nil {
		return err
	}

	containers, err := e.Client.ContainerList(ctx, client.ContainerListOptions{All: true})

	for _, found := range containers.Items {
		if over(Lease(found.Labels[LeaseLabel])) || slices.Contains(images, found.ImageID) {
			_, failed := e.Client.ContainerRemove(ctx, found.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
			err = errors.Join(err, unlessGone(failed))
		}
	}

	// An image with children cannot go. So where one stays, the tag at its root does, and the next release finds it.
	for _, id := range slices.Backward(images) {
		_, failed := e.Client.ImageRemove(ctx, id, client.ImageRemoveOptions{Force: true})
		err = errors.Join(err, unlessGone(failed))
	}

	return err
}

// imagesOf returns the ids of the leases' images and of their descendants, parents first.
func (e Engine) imagesOf(ctx context.Context, chosen func(Lease) bool) (ids []string, _ error) {
	images, err := e.Client.ImageList(ctx, client.ImageListOptions{All: true})
	children := map[string][]string{}

	for _, image := range images.Items {
		children[image.ParentID] = append(children[image.ParentID], image.ID)

		if slices.ContainsFunc(image.RepoTags, func(name string) bool {
			rest, ours := strings.CutPrefix(name, registry)
			lease, _, _ := strings.Cut(rest, ":")

			return ours && chosen(Lease(lease))
		}) {
			ids = append(ids, image.ID)
		}
	}

	for i := 0; i < len(ids); i++ {
		ids = append(ids, children[ids[i]]...)
	}

	return ids, err
}

func unlessGone(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}

	return err
}
