package artifact_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

var build = artifact.Owner{Key: events.Key{Resource: "builds", Namespace: "shop", Name: "web-1"}, UID: "first"}

type fixture struct {
	*artifact.Store

	t   *testing.T
	log *log.Log
}

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) fixture {
	t.Helper()

	url := localtest.Database(t)

	key, err := seal.Parse(seal.Generate())
	check(t, err)
	check(t, log.Migrate(t.Context(), url, key))

	record, err := log.Open(t.Context(), url, key)
	check(t, err)
	t.Cleanup(record.Close)

	return fixture{artifact.NewStore(record), t, record}
}

func (f fixture) exec(statement string) {
	f.t.Helper()

	_, err := f.log.Pool().Exec(f.t.Context(), statement)
	check(f.t, err)
}

func (f fixture) append(offset int64, text string, want error) {
	f.t.Helper()

	if _, err := f.Append(f.t.Context(), build, "log", offset, []byte(text)); !errors.Is(err, want) {
		f.t.Errorf("appending %.20q at %d: got %v, want %v", text, offset, err, want)
	}
}

func (f fixture) find() *artifact.Artifact {
	f.t.Helper()

	found, err := f.Find(f.t.Context(), build, "log")
	check(f.t, err)

	return found
}

func (f fixture) read(found *artifact.Artifact, from, to int64) (all []byte, err error) {
	for chunk, err := range found.Read(f.t.Context(), from, to) {
		if err != nil {
			return all, err
		}

		all = append(all, chunk.Data...)
	}

	return all, nil
}

func (f fixture) expect(want string) {
	f.t.Helper()

	found := f.find()
	if got, err := f.read(found, 0, found.Size); string(got) != want || err != nil {
		f.t.Errorf("read %.50q and %v, want %.50q", got, err, want)
	}
}

func TestOverlappingAppendsFromManyWritersStoreEachByteOnce(t *testing.T) {
	t.Parallel()

	f, whole := open(t), make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(whole)

	var writers sync.WaitGroup

	for seed := range uint64(4) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))

			for sent := 0; sent < len(whole); {
				from, to := max(sent-random.IntN(1000), 0), min(sent+1<<random.IntN(21), len(whole))
				f.append(int64(from), string(whole[from:to]), nil)
				sent = to
			}
		})
	}

	writers.Wait()
	f.expect(string(whole))

	for random, i := rand.New(rand.NewPCG(5, 0)), 0; i < 30; i++ {
		from := random.IntN(len(whole))
		to := min(from+1<<random.IntN(22), len(whole))

		if got, err := f.read(f.find(), int64(from), int64(to)); !bytes.Equal(got, whole[from:to]) || err != nil {
			t.Fatalf("bytes %d to %d: got %d others, and %v", from, to, len(got), err)
		}
	}
}

func TestARefusedAppendStoresNothing(t *testing.T) {
	t.Parallel()

	f := open(t)
	f.append(1, "late", artifact.ErrGap)

	if _, err := f.Find(t.Context(), build, "log"); !errors.Is(err, artifact.ErrNotFound) {
		t.Errorf("after a refused first append: got %v, want ErrNotFound", err)
	}

	f.append(0, "one\n", nil)
	f.append(5, "two\n", artifact.ErrGap)
	f.append(2, "ly one\n", artifact.ErrDiffers)
	f.exec(`update artifacts set chunks = 100000`)
	f.append(4, "two\n", artifact.ErrTooManyChunks)
	f.append(0, "one\n", nil)
	f.expect("one\n")
}

func TestAChunkOpensOnlyWhereItWasWritten(t *testing.T) {
	t.Parallel()

	for name, tampering := range map[string]string{
		"swapped": `update artifact_chunks c set body = (select body from artifact_chunks where finish <> c.finish)`,
		"missing": `delete from artifact_chunks where finish = 4`,
		"cut off": `delete from artifact_chunks where finish = 8`,
	} {
		f := open(t)
		f.append(0, "one\n", nil)
		f.append(4, "two\n", nil)
		f.exec(tampering)

		if got, err := f.read(f.find(), 0, 8); err == nil {
			t.Errorf("%s: read %q", name, got)
		}
	}

	f, elsewhere := open(t), build
	f.append(0, "one\n", nil)
	f.exec(`update artifacts set namespace = 'other'`)
	elsewhere.Namespace = "other"

	moved, err := f.Find(t.Context(), elsewhere, "log")
	check(t, err)

	if got, err := f.read(moved, 0, 4); !errors.Is(err, seal.ErrBroken) {
		t.Errorf("in another project: read %q and %v", got, err)
	}
}

func TestAStagedArtifactAppearsWholeOrIsAbandoned(t *testing.T) {
	t.Parallel()

	f, config := open(t), artifact.Owner{Key: events.Key{Resource: "configs", Namespace: "shop", Name: "web"}, UID: "config"}

	stage := func() *artifact.Artifact {
		staged, err := f.Stage(t.Context(), config)
		check(t, err)
		check(t, staged.Extend(t.Context(), []byte("one\n")))
		check(t, staged.Extend(t.Context(), []byte("two\n")))

		return staged
	}

	abandoned, kept := stage(), stage()
	check(t, kept.Assign(t.Context(), build, "log"))
	check(t, kept.Discard(t.Context()))
	f.exec(`update artifacts set created = created - interval '61 minutes'`)

	recent := stage()

	check(t, f.RemoveAbandoned(t.Context()))
	f.expect("one\ntwo\n")
	check(t, recent.Assign(t.Context(), build, "other"))

	if err := abandoned.Assign(t.Context(), build, "third"); !errors.Is(err, artifact.ErrNotFound) {
		t.Errorf("assigning what was abandoned: got %v, want ErrNotFound", err)
	}

	if owners, err := f.Owners(t.Context(), ""); len(owners) != 1 || owners[0] != build || err != nil {
		t.Errorf("the owners are %v (%v), want only the build", owners, err)
	}
}
