package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/moby/moby/api/types/build"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
)

// Recipe is a build by the engine.
type Recipe struct {
	// Context is a tar archive with a Dockerfile, which must name only images that have been loaded.
	Context io.Reader
	// Steps are the log's names for its instructions.
	Steps []string
	Args  map[string]string
	Log   io.Writer
}

var stepContainer = regexp.MustCompile(`^ ---> Running in ([\da-f]{12})\n$`)

// bookkeeping is what the engine says of its own images and containers, which nobody else can use.
var bookkeeping = regexp.MustCompile(
	`^( ---> |( ---> )?Remov(ing|ed) intermediate container |Successfully built )[\da-f]*\n$`)

// Build returns the id of the image. The engine removes its containers itself, also when ctx ends or this process dies.
// The image and its steps stay, as a cache, until the lease of their base is over.
func (e Engine) Build(ctx context.Context, box Box, recipe Recipe) (string, error) {
	options := client.ImageBuildOptions{
		Version: build.BuilderV1, Remove: true, ForceRemove: true, NetworkMode: box.Network, BuildArgs: map[string]*string{},
		Memory: box.Memory, MemorySwap: box.Memory, CPUPeriod: cpuPeriod, CPUQuota: box.quota(), CPUShares: box.shares(),
	}
	for name, value := range recipe.Args {
		options.BuildArgs[name] = &value
	}

	ctx, watched := startWatch(ctx, e.Client, box)
	defer watched.end(nil)

	reply, err := e.Client.ImageBuild(ctx, recipe.Context, options)
	if err != nil {
		return "", err
	}

	progress := &progress{Recipe: recipe, made: func(id string) { watched.adopt(ctx, id) }}

	switch err := causeOf(ctx, follow(reply.Body, progress.note)); {
	case err != nil && progress.step > 0:
		return "", fmt.Errorf("step %d, %s: %w", progress.step, recipe.Steps[progress.step-1], err)
	case err == nil && (progress.step < len(recipe.Steps) || progress.built.ID == ""):
		return "", errors.New("the engine's report ended before the build did")
	default:
		return progress.built.ID, err
	}
}

type progress struct {
	Recipe

	made  func(container string)
	step  int
	built build.Result
}

func (p *progress) note(message *jsonstream.Message) {
	text := message.Stream

	switch {
	case message.Aux != nil:
		_ = json.Unmarshal(*message.Aux, &p.built) // each stage has one, and the last counts
	case p.step < len(p.Steps) && strings.HasPrefix(text, fmt.Sprintf("Step %d/%d : ", p.step+1, len(p.Steps))):
		p.step++
		fmt.Fprintf(p.Log, "STEP %d/%d: %s", p.step, len(p.Steps), p.Steps[p.step-1])
	case stepContainer.MatchString(text):
		p.made(stepContainer.FindStringSubmatch(text)[1])
	case bookkeeping.MatchString(text):
	default:
		// The engine paints what a command has written to its standard error.
		if plain, painted := strings.CutPrefix(text, "\x1b[91m"); painted {
			text = strings.TrimSuffix(plain, "\x1b[0m")
		}

		fmt.Fprint(p.Log, text)
	}
}
