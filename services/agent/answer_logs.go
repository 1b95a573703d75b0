package agent

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// maxPodsLogged is Argo CD's default.
	maxPodsLogged = 10
	// logPageBytes is about how much of one pod's log goes into a page. A longer line is cut at logLineBytes.
	logPageBytes, logLineBytes = 512 << 10, 64 << 10
)

func (s *subject) logs(ctx context.Context, request link.LogsRequest) (page link.LogsPage, err error) {
	query := &request.Query

	until, err := time.Parse(time.RFC3339Nano, cmp.Or(query.UntilTime, "9999-01-01T00:00:00Z"))
	if err != nil {
		return page, mistakef("untilTime must be a time in RFC 3339")
	}

	e, err := s.estate(ctx)
	if err != nil {
		return page, err
	}

	pods := e.podsOf(query)
	if len(pods) > maxPodsLogged {
		return page, mistakef("there are %d pods, and the logs of %d can be read at once: name fewer", len(pods), maxPodsLogged)
	}

	page.After = map[string]time.Time{}

	for _, pod := range pods {
		reading := logReading{query: query, pod: pod.Key.Name, after: request.After[string(pod.UID)], until: until}

		// One that is starting or going away must not end the following of the others.
		if err := reading.read(ctx, e.cluster, pod.Key); err != nil && (!query.Follow || request.After == nil && len(pods) == 1) {
			return page, fmt.Errorf("the log of pod %s: %w", pod.Key.Name, err)
		}

		page.Entries, page.More = append(page.Entries, reading.entries...), page.More || reading.more
		page.After[string(pod.UID)] = reading.after
	}

	slices.SortStableFunc(page.Entries, func(a, b message.LogEntry) int { return a.TimeStamp.Compare(b.TimeStamp.Time) })

	return page, nil
}

// podsOf returns the pods that are, or descend from, the objects that a query selects.
func (e *estate) podsOf(query *message.LogsQuery) []cluster.Node {
	group, kind, name := query.Group, query.Kind, query.ResourceName
	if query.PodName != "" {
		group, kind, name = "", "Pod", query.PodName
	}

	var selected []manifest.Key

	for _, node := range e.descendants(e.roots) {
		if key := node.Key; cmp.Or(group, key.Group) == key.Group && cmp.Or(kind, key.Kind) == key.Kind &&
			cmp.Or(name, key.Name) == key.Name && cmp.Or(query.Namespace, key.Namespace) == key.Namespace {
			selected = append(selected, key)
		}
	}

	return slices.DeleteFunc(e.descendants(selected),
		func(node cluster.Node) bool { return node.Key.GroupKind != schema.GroupKind{Kind: "Pod"} })
}

// logReading is one pod's part of a page.
type logReading struct {
	query *message.LogsQuery
	pod   string
	// after is the time of the last line that has been read, on this page or an earlier one.
	after, until time.Time

	entries []message.LogEntry
	more    bool
}

func (r *logReading) read(ctx context.Context, from *cluster.Cluster, pod manifest.Key) error {
	query := r.query
	options := &corev1.PodLogOptions{Container: query.Container, Previous: query.Previous, Timestamps: true}

	switch {
	case !r.after.IsZero():
		options.SinceTime = &metav1.Time{Time: r.after}
	case query.SinceSeconds > 0:
		options.SinceSeconds = &query.SinceSeconds
	case !query.SinceTime.IsZero():
		options.SinceTime = query.SinceTime
	}

	if r.after.IsZero() && query.TailLines > 0 {
		options.TailLines = &query.TailLines
	}

	text, err := from.Logs(ctx, pod, options)
	if err != nil {
		return err
	}
	defer text.Close()

	return r.scan(text)
}

// scan ends a page only between lines of different times, since the next goes on from a time. A cluster takes that time in
// whole seconds, and so sends some lines again.
func (r *logReading) scan(text io.Reader) error {
	lines, known, size := bufio.NewReaderSize(text, logLineBytes), r.after, 0

	for {
		line, err := readLine(lines)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}

		stamp, content, _ := strings.Cut(line, " ")

		moment, err := time.Parse(time.RFC3339Nano, stamp)

		switch {
		case err != nil:
			return errors.New(line) // this is how a kubelet says that it has no log
		case moment.After(r.until):
			return nil
		case !moment.After(known):
			continue
		case size > logPageBytes && moment.After(r.after):
			r.more = true

			return nil
		}

		if r.after = later(r.after, moment); r.selects(content) {
			size += len(line)
			r.entries = append(r.entries, message.LogEntry{
				Content: content, TimeStamp: metav1.NewTime(moment), TimeStampStr: stamp, PodName: r.pod,
			})
		}
	}
}

func readLine(lines *bufio.Reader) (string, error) {
	start, isCut, err := lines.ReadLine()
	line := strings.ToValidUTF8(string(start), "\uFFFD")

	for rest := err; isCut && rest == nil; {
		_, isCut, rest = lines.ReadLine()
	}

	return line, err
}

// selects applies the filter, which a leading "!" inverts.
func (r *logReading) selects(content string) bool {
	filter, inverted := strings.CutPrefix(r.query.Filter, "!")
	if !r.query.MatchCase {
		filter, content = strings.ToLower(filter), strings.ToLower(content)
	}

	return filter == "" || strings.Contains(content, filter) != inverted
}
