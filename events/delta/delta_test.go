package delta

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"pgregory.net/rapid"
)

// object has fields that compress badly or, if they are alike, very well.
type object struct {
	random *rand.Rand
	alike  bool
	values []string
	writes int
}

func newObject(size int, alike bool) *object {
	made := &object{random: rand.New(rand.NewPCG(1, 2)), alike: alike}
	for len(made.body()) < size {
		made.values = append(made.values, made.value())
	}

	return made
}

func (o *object) value() string {
	if o.alike {
		return fmt.Sprintf(`{"health":{"status":"Healthy"},"kind":"Service","name":"part-%d","version":"v1"}`, o.random.IntN(5000))
	}

	return fmt.Sprintf(`"%x%x"`, o.random.Uint64(), o.random.Uint64()>>o.random.IntN(32))
}

func (o *object) body() []byte {
	return fmt.Appendf(nil, `{"metadata":{"generation":%d,"managedFields":[{"manager":"kubectl","time":"%08d"}]},"data":[%s]}`,
		o.writes, o.writes*7, strings.Join(o.values, ","))
}

func (o *object) change(field int) []byte {
	o.values[field], o.writes = o.value(), o.writes+1

	return o.body()
}

func split(body []byte) Base { return Base{body[:min(len(body), 13)], body[min(len(body), 13):]} }

// history checks each version that it is given against what its chain makes.
type history struct {
	bodies          [][]byte
	chain           *Chain
	stored, deepest int
}

func (h *history) add(t rapid.TB, body []byte) {
	if last := len(h.bodies) - 1; last >= 0 {
		h.chain = h.chain.Extend(int64(last), split(h.bodies[last]), body)
	}

	h.bodies, h.deepest = append(h.bodies, body), max(h.deepest, h.chain.Depth())

	if h.chain == nil {
		h.stored += len(body)

		return
	}

	h.stored += len(h.chain.Delta)

	if made, err := h.chain.Delta.Apply(h.bodies[h.chain.Base], len(body)); err != nil || !bytes.Equal(made, body) {
		t.Fatalf("version %d: got %q, %v, want %q", len(h.bodies)-1, made, err, body)
	}

	for link := h.chain; link != nil; link = link.Earlier {
		if size := len(h.bodies[link.Base]); size > shrinkage*len(body) || h.deepest > MaxDepth {
			t.Fatalf("a body of %d bytes has a base of %d, and a depth of %d", len(body), size, h.deepest)
		}
	}
}

func TestAnyRunOfEditsReadsBack(t *testing.T) {
	t.Parallel()

	rapid.Check(t, func(t *rapid.T) {
		var past history

		body := newObject(rapid.IntRange(0, 4000).Draw(t, "size"), rapid.Bool().Draw(t, "alike")).body()

		for range rapid.IntRange(1, 60).Draw(t, "edits") {
			past.add(t, body)

			from := rapid.IntRange(0, len(body)).Draw(t, "from")
			to := rapid.IntRange(from, min(len(body), from+600)).Draw(t, "to")
			source := rapid.IntRange(0, len(body)).Draw(t, "source")
			copied := body[source:rapid.IntRange(source, min(len(body), source+600)).Draw(t, "end")]
			body = slices.Concat(body[:from], rapid.SliceOfN(rapid.Byte(), 0, 80).Draw(t, "text"), copied, body[to:])
		}
	})
}

func TestAChangeToOneFieldOf20KBCostsLittle(t *testing.T) {
	t.Parallel()

	const changes = 2000

	for _, c := range []struct {
		alike               bool
		fields, most, depth int
	}{
		{false, 1, 100, 1},
		{true, 1, 100, 1},
		{false, 200, 420, MaxDepth},
		{false, 550, 420, MaxDepth},
		{true, 200, 420, MaxDepth},
	} {
		var past history

		changing := newObject(20_000, c.alike)
		past.add(t, changing.body())

		for range changes {
			past.add(t, changing.change(len(changing.values)-5-changing.random.IntN(c.fields)))
		}

		if t.Logf("%+v: %d bytes each", c, past.stored/changes); past.stored/changes > c.most || past.deepest > c.depth {
			t.Errorf("%+v: a change took %d bytes, and the longest chain had %d deltas", c, past.stored/changes, past.deepest)
		}
	}
}

func TestWhatFollowsALongChangeIsFoundAgain(t *testing.T) {
	t.Parallel()

	for _, alike := range []bool{true, false} {
		changing := newObject(20_000, alike)
		before := changing.body()
		changing.values = slices.Concat(changing.values[:10], changing.values[100:], changing.values[40:70])

		if found := between(split(before), changing.change(0), 5000); found == nil || len(found) > 250 {
			t.Errorf("alike=%t: got %d bytes: %q", alike, len(found), found)
		}
	}
}

func TestTheFormatIsFrozen(t *testing.T) {
	t.Parallel()

	if made, err := Delta("\x07\x02\x04ab\x00\x03\x00\x00").Apply([]byte("01234"), 6); string(made) != "234ab0" {
		t.Errorf("got %q, %v", made, err)
	}

	for _, broken := range []string{"\x07\x03", "\x07", "\x06ab", "\x04ab", "\x80", "\xff\xff\xff\xff\x7f\x00"} {
		if made, err := Delta(broken).Apply([]byte("01234"), 3); err == nil {
			t.Errorf("%q made %q", broken, made)
		}
	}
}

func FuzzDeltas(f *testing.F) {
	f.Add([]byte(strings.Repeat("0123456789", 9)), []byte("\x07\x02\x04ab"), []byte(strings.Repeat("x0123456789", 9)))
	f.Add([]byte{}, []byte{}, []byte{0})

	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		if made, err := Delta(second).Apply(first, len(third)); err == nil && len(made) != len(third) {
			t.Errorf("got %d bytes, want %d", len(made), len(third))
		}

		const unlimited = 1 << 28

		both := between(split(first), second, unlimited).then(between(split(second), third, unlimited))
		if made, err := both.Apply(first, len(third)); err != nil || !bytes.Equal(made, third) {
			t.Errorf("got %q, %v", made, err)
		}
	})
}

// BenchmarkStoring compares the two ways in which the committing goroutine may encode a change.
func BenchmarkStoring(b *testing.B) {
	for _, size := range []int{2000, 20_000} {
		for _, alike := range []bool{true, false} {
			changing := newObject(size, alike)
			field := len(changing.values) / 2
			first, second, third := changing.body(), changing.change(field), changing.change(field)
			chain := (*Chain)(nil).Extend(1, split(first), second)

			b.Run(fmt.Sprintf("size=%d/alike=%t/delta", size, alike), func(b *testing.B) {
				for b.Loop() {
					chain.Extend(2, split(second), third)
				}
			})
			b.Run(fmt.Sprintf("size=%d/alike=%t/whole", size, alike), func(b *testing.B) {
				for b.Loop() {
					s2.EncodeSnappy(nil, third)
				}
			})
		}
	}
}
