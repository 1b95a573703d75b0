package log_test

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
)

var everything = log.Span{Through: math.MaxInt64}

func TestPagesAreBoundedAndCoverTheSpan(t *testing.T) {
	t.Parallel()

	for name, test := range map[string]struct {
		count, bodyBytes int
		wantPages        []int
	}{
		"by count":                    {2300, 10, []int{1000, 1000, 300}},
		"by bytes":                    {7, 3 << 19, []int{3, 3, 1}},
		"one event above a page size": {2, 5 << 20, []int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			db, written := newDatabase(t), make([]events.Event, test.count)
			for i := range written {
				written[i] = created(events.Position(3*i + 1))
				written[i].Body = incompressible(test.bodyBytes)
			}

			check(t, db.commit(t, entry(written...)))

			var (
				pages []int
				read  []events.Position
			)

			for span := everything; ; span.After = read[len(read)-1] {
				page, err := db.Page(t.Context(), span)
				if check(t, err); len(page) == 0 {
					break
				}

				pages, read = append(pages, len(page)), append(read, positionsOf(page)...)
			}

			if diff := cmp.Diff(test.wantPages, pages) + cmp.Diff(positionsOf(written), read); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestSpansSelectByScopeAndPosition(t *testing.T) {
	t.Parallel()

	var (
		db      = newDatabase(t)
		mapA    = events.Key{Resource: "configmaps", Namespace: "a", Name: "x"}
		mapB    = events.Key{Resource: "configmaps", Namespace: "b", Name: "x"}
		secretA = events.Key{Resource: "secrets", Namespace: "a", Name: "x"}
		latest  = map[events.Key]events.Position{}
	)

	for i, key := range []events.Key{mapA, mapB, secretA, mapA, mapA, mapB} {
		event := created(events.Position(i + 1))
		event.Key, event.Previous, latest[key] = key, latest[key], event.Position
		check(t, db.commit(t, entry(event)))
	}

	for _, test := range []struct {
		span       log.Span
		page       []events.Position
		superseded []events.Version
	}{
		{log.Span{After: 2, Through: 5}, []events.Position{3, 4, 5}, []events.Version{{Key: mapA, Position: 1}, {Key: secretA}}},
		{log.Span{Scope: events.Scope{Resource: "secrets"}, Through: 6}, []events.Position{3}, []events.Version{{Key: secretA}}},
		{
			log.Span{Scope: events.Scope{Namespace: "b"}, After: 2, Through: 6},
			[]events.Position{6},
			[]events.Version{{Key: mapB, Position: 2}},
		},
		{log.Span{After: 6, Through: 6}, nil, []events.Version{}},
	} {
		page, err := db.Page(t.Context(), test.span)
		check(t, err)

		superseded, err := db.Superseded(t.Context(), test.span)
		check(t, err)

		if diff := cmp.Diff(test.page, positionsOf(page)) + cmp.Diff(test.superseded, superseded); diff != "" {
			t.Errorf("%+v: -want +got:\n%s", test.span, diff)
		}
	}

	if found, err := db.At(t.Context(), 7, 6); err == nil {
		t.Errorf("At passed over a missing event, and gave %v", positionsOf(found))
	}
}

func TestHeadTellsARewindFromGrowth(t *testing.T) {
	t.Parallel()

	db, first := newDatabase(t), entry(created(1))
	check(t, db.commit(t, first, entry(created(5))))

	for name, test := range map[string]struct {
		known   log.Mark
		rewound bool
	}{
		"nothing read":          {log.Mark{}, false},
		"behind":                {log.Mark{Position: 1, Command: first.Outcome.Command}, false},
		"beyond the end":        {log.Mark{Position: 6, Command: uuid.New()}, true},
		"a position used again": {log.Mark{Position: 5, Command: uuid.New()}, true},
	} {
		turn, err := db.Begin(t.Context(), test.known, nil)
		check(t, err)
		turn.End(t.Context())

		want := log.Head{Position: 5, Rewound: test.rewound}
		if got := db.head(t, test.known); got != want || turn.Head != want {
			t.Errorf("%s: Head gave %+v and Begin %+v, want %+v", name, got, turn.Head, want)
		}
	}
}

func TestSealedBodyOpensOnlyInItsOwnRow(t *testing.T) {
	t.Parallel()

	db, plaintext := newDatabase(t), incompressible(32)

	for name, alteration := range map[string]string{
		"another row's body": `body = (select body from events where position = 1)`,
		"another position":   `position = 3`,
		"another resource":   `resource = 'leases'`,
		"another namespace":  `namespace = 'mine'`,
		"another name":       `name = 'mine'`,
		"another uid":        `uid = 'mine'`,
	} {
		first := created(1)
		first.Sealed, first.Body = true, plaintext
		second := first
		second.Position = 2

		db.exec(t, `delete from events`)
		check(t, db.commit(t, entry(first, second)))
		db.exec(t, `update events set `+alteration+` where position = 2`)

		if _, err := db.Page(t.Context(), everything); !errors.Is(err, seal.ErrBroken) {
			t.Errorf("%s: got %v, want ErrBroken", name, err)
		}
	}

	var stored []byte

	check(t, db.Pool().QueryRow(t.Context(), `select body from events where position = 1`).Scan(&stored))

	if bytes.Contains(stored, plaintext) {
		t.Error("a sealed body is readable in its row")
	}
}

func TestUnknownEncodingStopsAReader(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	check(t, db.commit(t, entry(created(1)), entry(created(2)), entry(created(3))))
	db.exec(t, `update events set encoding = 'later' where position = 2`)

	if page, err := db.Page(t.Context(), everything); !errors.Is(err, log.ErrUnknownEncoding) || len(page) > 0 {
		t.Errorf("got events %v and %v, want only ErrUnknownEncoding", positionsOf(page), err)
	}
}
