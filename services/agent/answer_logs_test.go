package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/kinds/argocd/message"
)

func TestPagesOfALogHoldEachLineOnce(t *testing.T) {
	t.Parallel()

	var (
		log       strings.Builder
		want, got []string
		after     time.Time
		start     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	)

	// Three lines share each time, and every other is filtered out.
	for i := range 3000 {
		content := fmt.Sprint([]string{"Keep ", "DROP "}[i%2], i, strings.Repeat("x", 1000))
		fmt.Fprintln(&log, start.Add(time.Duration(i/3)).Format(time.RFC3339Nano), content)

		if i%2 == 0 && i/3 <= 900 {
			want = append(want, content)
		}
	}

	pages := 0

	for more := true; more; pages++ {
		reading := logReading{query: &message.LogsQuery{Filter: "!drop"}, after: after, until: start.Add(900)}
		if err := reading.scan(strings.NewReader(log.String())); err != nil {
			t.Fatal(err)
		}

		for _, entry := range reading.entries {
			got = append(got, entry.Content)
		}

		after, more = reading.after, reading.more
	}

	if pages < 2 || !slices.Equal(got, want) {
		t.Errorf("%d pages held %d lines, want the %d on several", pages, len(got), len(want))
	}
}

func TestALongLineOfALogIsCut(t *testing.T) {
	t.Parallel()

	reading := logReading{query: &message.LogsQuery{}, until: time.Now()}
	text := "2020-01-01T00:00:00Z " + strings.Repeat("x", 3*logLineBytes) + "\n2020-01-01T00:00:01Z \xffend"

	if err := reading.scan(strings.NewReader(text)); err != nil || len(reading.entries) != 2 ||
		len(reading.entries[0].Content) > logLineBytes || reading.entries[1].Content != "\uFFFDend" {
		t.Errorf("got %d lines and %v", len(reading.entries), err)
	}
}
