package console

import (
	"bufio"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// exportStep is how many entries an export holds at a time.
const exportStep = 500

func (v *visit) exportCSV() error {
	return v.export("timeline.csv", "text/csv; charset=utf-8",
		func(out *bufio.Writer, _ []string) error { return history.WriteCSV(out, history.EntryColumns) },
		func(out *bufio.Writer, entry history.Entry) error { return history.WriteCSV(out, entry.Rows()...) })
}

func (v *visit) exportLines() error {
	return v.export("timeline.jsonl", changes.MediaType, changes.WriteWarnings, changes.WriteLine[history.Entry])
}

// export streams all that the timeline's filters select. A failure breaks the connection, so that the browser does not
// take the file for whole.
func (v *visit) export(
	name, mediaType string,
	begin func(out *bufio.Writer, warnings []string) error, write func(*bufio.Writer, history.Entry) error,
) error {
	source, err := v.openFeed(v.filters())
	if err != nil {
		return err
	}

	// A spreadsheet has no place for a warning, and would be taken for the whole.
	if source.capped {
		return apierrors.NewBadRequest(fmt.Sprintf("an export covers at most %d of your projects: choose one", maxMerged))
	}

	if err := pipeline.Reserve(v, pipeline.StreamBytes); err != nil {
		return err
	}

	v.offer(name)

	return pipeline.Stream(v, mediaType, 0, func(out *bufio.Writer) error {
		if err := begin(out, source.warnings); err != nil {
			return err
		}

		for through := latest; through > 0; {
			page, err := source.page(v.ctx(), through, exportStep)
			if err != nil {
				return err
			}

			for _, entry := range page.Entries {
				if err := write(out, entry); err != nil {
					return err
				}
			}

			through = page.Rest
		}

		return nil
	})
}
