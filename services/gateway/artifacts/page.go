package artifacts

import (
	"context"
	"errors"
	"slices"

	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// logPage is the reply to one request for a log.
type logPage struct {
	*request

	permit  *pipeline.Permit
	options logOptions
	lines   *lineWriter
	// part and sent are the part that the reply has reached, and the offset in it if that is an artifact.
	part int
	sent int64
}

// catchUp sends what has been added since it was last called.
func (p *logPage) catchUp(ctx context.Context, owner *kinds.Record, ended bool) error {
	if err := p.AwaitRoom(ctx); err != nil {
		return err
	}
	defer p.Rest()

	var parts []kinds.LogPart
	if p.kind.Log.Parts != nil {
		parts = p.kind.Log.Parts(owner)
	}

	isFirst := !p.Response().Committed

	if len(parts) == 0 {
		parts = []kinds.LogPart{{Artifact: kinds.LogArtifact}}

		if isFirst && ended {
			if found, err := p.find(ctx, owner, parts[0]); err != nil {
				return err
			} else if found == nil {
				return refuse.NotFoundf("%s has no log: %s", p.describe(owner), p.kind.Log.Absent)
			}
		}
	}

	if isFirst && p.options.tailLines != nil {
		if err := p.skipToTail(ctx, owner, parts, *p.options.tailLines); err != nil {
			return err
		}
	}

	if err := p.sendParts(ctx, owner, parts); err != nil {
		return err
	}

	p.begin(logType)

	return p.lines.flush()
}

// sendParts stays at an artifact that comes last, since that may still grow.
func (p *logPage) sendParts(ctx context.Context, owner *kinds.Record, parts []kinds.LogPart) error {
	for ; p.part < len(parts); p.part, p.sent = p.part+1, 0 {
		part := parts[p.part]

		found, err := p.find(ctx, owner, part)
		if err != nil {
			return err
		}

		switch p.begin(logType); {
		case part.Artifact == "":
			err = p.lines.writeLine(part.Time, part.Line)
		case found != nil:
			err, p.sent = p.send(ctx, found, p.sent, p.permit, p.lines.write), found.Size
		}

		if err != nil || part.Artifact != "" && p.part == len(parts)-1 {
			return err
		}
	}

	return nil
}

func (p *logPage) skipToTail(ctx context.Context, owner *kinds.Record, parts []kinds.LogPart, lines int64) error {
	p.part = len(parts)

	for i, part := range slices.Backward(parts) {
		if lines == 0 && (part.Artifact == "" || i < len(parts)-1) {
			break
		}

		found, err := p.find(ctx, owner, part)

		switch p.part, p.sent = i, 0; {
		case part.Artifact == "":
			lines--
		case found != nil:
			p.sent, lines, err = startOfTail(ctx, found, lines)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

// find returns the artifact that a part names, or nil if it names none or none has been uploaded.
func (p *logPage) find(ctx context.Context, owner *kinds.Record, part kinds.LogPart) (found *artifact.Artifact, err error) {
	if part.Artifact != "" {
		found, err = p.artifacts.Find(ctx, ownerOf(owner), part.Artifact)
	}

	if errors.Is(err, artifact.ErrNotFound) {
		found, err = nil, nil
	}

	return found, err
}
