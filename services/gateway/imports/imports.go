// Package imports carries image imports between the rules and the builders, which alone contact registries. It completes
// those that clients ask for, and starts those that image streams call for by themselves.
package imports

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// patience is a little more than a builder gives the registries.
const patience = 35 * time.Second

var errUnreadable = apierrors.NewServiceUnavailable("the builder's answer cannot be read")

// Complete takes an import from the result of its create, which has only checked it, to the reply.
func Complete(
	call *pipeline.Call, kind *kinds.Kind, options events.Options, checked pipeline.Result,
) (pipeline.Result, error) {
	errand := &image.Errand{}
	if err := json.Unmarshal(checked.Records[0].JSON, errand); err != nil {
		return checked, fmt.Errorf("read the errand of an import: %w", err)
	}

	command, err := run(call.Request().Context(), call.AskBuilder, call.Reader(), errand)
	if err != nil {
		return checked, err
	}

	command.Options = options

	var result pipeline.Result

	if errand.Import.Spec.Import {
		result, err = call.Submit(kind, command)
	} else {
		result, err = rehearse(call, command)
	}

	result.Warnings = append(checked.Warnings, result.Warnings...)

	return result, err
}

// rehearse answers an import that stores nothing.
func rehearse(call *pipeline.Call, command events.Command) (pipeline.Result, error) {
	decision, err := call.Rehearse(command)
	if err != nil {
		return pipeline.Result{}, err
	}

	outcome := decision.Outcome

	return pipeline.Result{Outcome: outcome, Records: []*kinds.Record{{JSON: outcome.Preview}}}, outcome.Err()
}

// run has a builder answer an errand, and returns the command that records it.
func run(ctx context.Context, ask pipeline.Ask, reader kinds.Reader, errand *image.Errand) (events.Command, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	// Were this left to the builders, those of two architectures would move a scheduled tag to and fro.
	lookup := errand.Lookup(reader)
	lookup.Architecture = cmp.Or(lookup.Architecture, runtime.GOARCH)

	request, err := document.Encode(lookup)
	if err != nil {
		return events.Command{}, err
	}

	reply, err := ask(ctx, errand.Import.Namespace, link.Question{Topic: string(link.LookUpImages), Request: request})
	if err != nil {
		return events.Command{}, err
	}

	if json.Unmarshal(reply, &errand.Import.Status) != nil {
		return events.Command{}, errUnreadable
	}

	return errand.Command()
}
