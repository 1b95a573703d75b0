package uplink

import (
	"context"
	"fmt"
	"net/url"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/attachment"
)

// ReportProject is [Link.Report] for an attached project.
func (l *Link) ReportProject(ctx context.Context, project string, report *attachment.Report) error {
	body, err := document.Encode(report)
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}

	return l.report(ctx, "/projects/"+url.PathEscape(project), body)
}

// AppendTaskLog has the log of a controller's task hold data at an offset.
func (l *Link) AppendTaskLog(ctx context.Context, controller *kinds.Record, task string, offset int64, data []byte) error {
	_, err := l.post(ctx, fmt.Sprintf("/projects/%s/controllers/%s/tasks/%s/log?uid=%s&offset=%d",
		url.PathEscape(controller.Key.Namespace), url.PathEscape(controller.Key.Name), url.PathEscape(task),
		url.QueryEscape(controller.UID), offset), data)

	return err
}
