package delta

// MaxDepth is the most deltas that lie between a body and one that is stored whole. Readers refuse more.
const MaxDepth = 4

const (
	// Two deltas become one if that is no more than growth times the later, or is trifling anyway.
	growth, trifling = 3, 96
	// A delta may have up to a share of its body's size. That bounds the memory of the chains of live objects.
	share = 4
	// No base is over shrinkage times as large as the body, so a bound on what is read is one on its bases too.
	shrinkage = 2
)

// Chain is how a body is stored: as a delta from an earlier version, which may have a chain of its own. A body that is
// stored whole has none. It is never changed, so it can be shared.
//
// A new delta swallows those before it that are not much larger, as the levels of a log-structured tree do. With a
// letter for each field that changes:
//
//	version  changes   is stored as
//	1                  whole
//	2        a         1 + a
//	3        a         1 + a            a field that keeps changing never lengthens the chain
//	4        b to k    1 + a…k
//	5        a         4 + a            nor is a large change written again with each small one
//	6        l to z    1 + a…z          or whole, if that is over a quarter of the body
//
//nolint:dupword // The table repeats a field from row to row.
type Chain struct {
	Delta Delta
	// Base is the position of the version that Delta applies to, and BaseSize the size of its body.
	Base     int64
	BaseSize int
	// Earlier is the chain of that version.
	Earlier *Chain
}

// Depth returns the number of deltas.
func (c *Chain) Depth() (depth int) {
	for ; c != nil; c = c.Earlier {
		depth++
	}

	return depth
}

// Extend returns the chain of the body that follows the one with this chain, which is previous, at a position. It returns
// nil if that body is better stored whole.
func (c *Chain) Extend(position int64, previous Base, body []byte) *Chain {
	limit := len(body) / share

	next := &Chain{Base: position, BaseSize: len(previous.Head) + len(previous.Rest), Earlier: c}
	if next.Delta = between(previous, body, limit); next.Delta == nil {
		return nil
	}

	for earlier := c; earlier != nil; earlier = earlier.Earlier {
		merged := earlier.Delta.then(next.Delta)
		if len(merged) > max(growth*len(next.Delta), trifling) && next.Depth() <= MaxDepth {
			break
		}

		*next = Chain{Delta: merged, Base: earlier.Base, BaseSize: earlier.BaseSize, Earlier: earlier.Earlier}
	}

	for link := next; link != nil; link = link.Earlier {
		if len(link.Delta) > limit || link.BaseSize > shrinkage*len(body) {
			return nil
		}
	}

	return next
}
