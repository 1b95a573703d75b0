package source

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

func TestTheCacheKeepsToItsBudgetAndSparesWhatIsOpen(t *testing.T) {
	git, f := sourcetest.NewGit(t), newFetcher(t)
	f.cache.budget = 20 * blockSize

	opened, err := f.Open(t.Context(), at(git.URL), whole, git.Commit(files{"a": "open"}))
	check(t, err)

	for i := range 30 {
		git.Commit(files{"a": strconv.Itoa(i)})
		holds(t, f, at(git.URL), whole, "", files{"a": strconv.Itoa(i)})
	}

	var size int64

	check(t, filepath.Walk(f.cache.dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += blockSize
		}

		return err
	}))

	if size > f.cache.budget+blockSize {
		t.Errorf("the cache takes %d bytes", size)
	}

	content, err := os.ReadFile(filepath.Join(opened.Dir, "a"))
	check(t, err)
	same(t, string(content), "open")
	opened.Close()
}

func TestTheCacheSurvivesACrash(t *testing.T) {
	git, dir, want := sourcetest.NewGit(t), t.TempDir(), files{"a": "1", "dir/b": "2"}
	commit := git.Commit(want)

	restart := func(damaged string) {
		t.Helper()

		f := fetcherIn(t, dir)
		holds(t, f, at(git.URL), whole, commit, want)
		check(t, f.Close())

		found, err := filepath.Glob(filepath.Join(f.cache.dir, damaged))
		check(t, err)
		same(t, len(found), 1)
		check(t, os.Truncate(found[0], 0))
	}

	restart("files-*/a")
	restart("git-*/*/" + blob([]byte("2")).String()[2:])
	same(t, git.Fetches(), 1)
	restart("git-*/*/" + commit[2:])
	restart("git-*/snapshots")
	same(t, git.Fetches(), 3)
}

func TestTwoFetchersInOneFolderKeepApart(t *testing.T) {
	git, dir := sourcetest.NewGit(t), t.TempDir()

	opened, err := fetcherIn(t, dir).Open(t.Context(), at(git.URL), whole, git.Commit(files{"a": "1"}))
	check(t, err)
	holds(t, fetcherIn(t, dir), at(git.URL), whole, "", files{"a": "1"})

	_, err = os.Stat(filepath.Join(opened.Dir, "a"))
	check(t, err)
}

func TestListingsAreSharedButNeverTooOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := newFetcher(t).remote(at("https://example.com/a"), gitProtocol)
		check(t, err)

		loads, failing := 0, error(nil)
		ask := func(ctx context.Context, notBefore time.Time) (text, error) {
			return remember(ctx, r, "topic", notBefore, func(context.Context, *connection) (text, error) {
				loads++
				time.Sleep(10 * time.Second)

				return text(strconv.Itoa(loads)), failing
			})
		}
		expect := func(notBefore time.Time, want text) {
			got, _ := ask(t.Context(), notBefore)
			same(t, got, want)
		}

		// Whoever starts a listing may leave, and those who come too late for it share the next.
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		_, err = ask(impatient, time.Now())
		is(t, err, context.DeadlineExceeded)

		go expect(time.Time{}, "1")

		for range 3 {
			time.Sleep(time.Second)

			go expect(time.Now(), "2")
		}

		expect(time.Now(), "2")
		synctest.Wait()
		expect(time.Time{}, "2")

		// A failure is believed only briefly.
		failing = errors.New("down")
		expect(time.Now(), "")
		failing = nil
		expect(time.Time{}, "")
		time.Sleep(brief)
		expect(time.Time{}, "4")
	})
}

func TestOnlyOneCallerWaitsForARepositoryThatHasStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := newFetcher(t).remote(at("https://example.com/a"), gitProtocol)
		check(t, err)

		failing := errors.New("no answer")
		ask := func(want error, wait time.Duration) {
			began := time.Now()
			_, err := remember(t.Context(), r, "topic", began, func(context.Context, *connection) (text, error) {
				time.Sleep(stall)

				return "", failing
			})
			same(t, []bool{err == nil, time.Since(began) == wait}, []bool{want == nil, true})
		}

		stalled := failing
		ask(stalled, stall)

		failing = nil

		go ask(nil, stall)

		time.Sleep(time.Second)
		ask(stalled, 0)
		time.Sleep(stall)
		ask(nil, stall)
	})
}

func TestListingsKeepToTheirBudget(t *testing.T) {
	f, large := newFetcher(t), text(strings.Repeat("a", listingsBudget/4))
	r, err := f.remote(at("https://example.com/a"), gitProtocol)
	check(t, err)

	for i := range 20 {
		_, err := remember(t.Context(), r, strconv.Itoa(i), time.Time{}, func(context.Context, *connection) (text, error) { return large, nil })
		check(t, err)
	}

	same(t, len(f.listings.byKey), 4)
}
