package engine

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/moby/moby/client"
)

const (
	networkLabel = "io.decklog.builds"

	optionNeighbours = "com.docker.network.bridge.enable_icc"
	optionMTU        = "com.docker.network.driver.mtu"
)

// finding keeps the first builds of a process from making a network each.
var finding sync.Mutex

// Network returns a bridge on which no container can reach another, and makes one if the engine has none.
func (e Engine) Network(ctx context.Context) (string, error) {
	finding.Lock()
	defer finding.Unlock()

	all, err := e.Client.NetworkList(ctx, client.NetworkListOptions{})
	if err != nil {
		return "", err
	}

	options := map[string]string{optionNeighbours: "false"}

	for _, known := range all.Items {
		if _, ours := known.Labels[networkLabel]; ours {
			return known.Name, nil
		}

		// The engine applies its own setting to its default bridge alone.
		if mtu := known.Options[optionMTU]; known.Name == "bridge" && mtu != "" {
			options[optionMTU] = mtu
		}
	}

	// An older engine lets two builders make networks of one name, and can then use neither.
	name := "decklog-builds-" + rand.Text()[:8]

	_, err = e.Client.NetworkCreate(ctx, name,
		client.NetworkCreateOptions{Driver: "bridge", Options: options, Labels: map[string]string{networkLabel: ""}})

	return name, err
}
