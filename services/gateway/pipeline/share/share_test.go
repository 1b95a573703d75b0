package share_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/decklog/decklog/services/gateway/pipeline/share"
)

// takeAll asks for one unit after another until it is refused.
func takeAll(pool *share.Pool, holder string) (holds []share.Hold) {
	for {
		var hold share.Hold
		if !hold.Cover(pool, holder, 1) {
			return holds
		}

		holds = append(holds, hold)
	}
}

func TestEachNewcomerGetsThreeQuartersOfWhatIsLeft(t *testing.T) {
	t.Parallel()

	pool := share.NewPool(1024)

	for i, want := range []int{768, 192, 48, 12, 3} {
		if got := len(takeAll(pool, strconv.Itoa(i))); got != want {
			t.Errorf("holder %d got %d, want %d", i, got, want)
		}
	}
}

func TestGreedyHoldersSettleAtEqualShares(t *testing.T) {
	t.Parallel()

	pool, random := share.NewPool(1000), rand.New(rand.NewPCG(1, 2))
	holds := make([][]share.Hold, 3)

	for range 20_000 {
		for _, i := range random.Perm(len(holds)) {
			holds[i] = append(holds[i], takeAll(pool, strconv.Itoa(i))...)
		}

		if i := random.IntN(len(holds)); len(holds[i]) > 0 {
			holds[i][0].Release()
			holds[i] = slices.Delete(holds[i], 0, 1)
		}
	}

	for i, held := range holds {
		if len(held) < 295 || len(held) > 305 {
			t.Errorf("holder %d has %d, want about 300", i, len(held))
		}
	}
}

func TestAHoldGrowsAndIsGivenBackWhole(t *testing.T) {
	t.Parallel()

	var (
		pool = share.NewPool(100)
		hold share.Hold
	)

	for _, units := range []int{10, 5, 20, 1 << 30} {
		if !hold.Cover(pool, "a", units) {
			t.Fatalf("%d units were refused", units)
		}
	}

	others := takeAll(pool, "a")
	if len(others) != 50 {
		t.Errorf("got %d more beside a quarter, want 50", len(others))
	}

	hold.Release()
	hold.Release()

	if got := len(takeAll(pool, "a")); got != 25 {
		t.Errorf("the release made room for %d, want 25", got)
	}
}

func TestHoldingAllocatesNothing(t *testing.T) { //nolint:paralleltest // it counts the allocations of the process
	pool := share.NewPool(100)

	if count := testing.AllocsPerRun(1000, func() {
		var hold share.Hold

		hold.Cover(pool, "a", 1)
		hold.Release()
	}); count != 0 {
		t.Errorf("got %v allocations", count)
	}
}
