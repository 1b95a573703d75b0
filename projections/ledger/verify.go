package ledger

import (
	"fmt"
	"path"

	"github.com/decklog/decklog/events"
)

// Verifier recomputes the tree from the lines of an export, keeping none of them, and holds it to the checkpoints
// among them and to one that was kept elsewhere. It trusts the public key and nothing else.
type Verifier struct {
	key    PublicKey
	kept   *Checkpoint
	report func(problem string)

	edge frontier
	// position is that of the last line, and index is the leaf that the stored tree should give for the next.
	position events.Position
	index    int64
	// signed is how many events a checkpoint has been compared with.
	signed int64
	// unlisted is the run of events, up to the last line, for which the stored tree has no leaf.
	unlisted struct {
		first events.Position
		count int64
	}
	// erased counts the lines without a body, and claims holds them by the event that has yet to account for them.
	erased       int64
	claims       map[events.Position]map[events.Key]claim
	destructions []Destruction
	successions  []Succession
	// expired and lapses are the same for bodies that went for their age.
	expired int64
	lapses  map[events.Key]lapse
}

// NewVerifier returns a verifier that calls report for each thing that is wrong. kept may be nil.
func NewVerifier(key PublicKey, kept *Checkpoint, report func(problem string)) *Verifier {
	return &Verifier{
		key: key, kept: kept, report: report,
		claims: map[events.Position]map[events.Key]claim{}, lapses: map[events.Key]lapse{},
	}
}

// Progress returns how many events have been added, and the position of the last.
func (v *Verifier) Progress() (int64, events.Position) { return v.edge.size, v.position }

// Erased returns how many of them have lost their bodies to erasures.
func (v *Verifier) Erased() int64 { return v.erased }

func (v *Verifier) reportf(format string, arguments ...any) {
	v.report(fmt.Sprintf(format, arguments...))
}

// Add takes the next line.
func (v *Verifier) Add(line *Line) {
	hash := line.hash()

	if line.Leaf != nil && line.Leaf.Hash != hash {
		v.reportf("event %d is not as it was recorded; it now reads %s %s by %s",
			line.Position, line.Type, path.Join(line.Resource, line.Namespace, line.Name), line.Actor.Name)
	}

	v.checkPlace(line)
	v.checkErasure(line)
	v.checkExpiry(line)
	v.checkRecovery(line)
	v.edge.add(hash)
	v.position = line.Position

	if v.kept != nil && v.kept.N == v.edge.size {
		v.compare("the checkpoint that you kept", *v.kept)
	}

	if line.Checkpoint == "" {
		return
	}

	name := fmt.Sprintf("the checkpoint at event %d", line.Position)

	if checkpoint, err := v.key.Open([]byte(line.Checkpoint)); err != nil {
		v.reportf("%s: %v", name, err)
	} else {
		v.compare(name, checkpoint)
	}
}

// checkPlace names the events that were removed, moved or put in, going by the stored tree.
func (v *Verifier) checkPlace(line *Line) {
	if line.Leaf == nil {
		if v.unlisted.count++; v.unlisted.count == 1 {
			v.unlisted.first = line.Position
		}

		return
	}

	// Events without a leaf may have lost it rather than have been put in, and then they fill the gap.
	missing := line.Leaf.Index - v.index - v.unlisted.count
	v.endUnlisted()

	switch {
	case line.Leaf.Index < v.index:
		v.reportf("event %d is out of order, or repeated: it follows event %d", line.Position, v.position)
	case missing > 0 && v.edge.size == 0:
		v.reportf("%s missing before event %d, where the log should begin", count(missing), line.Position)
	case missing > 0:
		v.reportf("%s missing between events %d and %d", count(missing), v.position, line.Position)
	}

	v.index = max(v.index, line.Leaf.Index+1)
}

func (v *Verifier) endUnlisted() {
	if v.unlisted.count > 0 {
		v.reportf("%s not in the ledger, from position %d to %d", count(v.unlisted.count), v.unlisted.first, v.position)
	}

	v.unlisted.count = 0
}

func (v *Verifier) compare(name string, checkpoint Checkpoint) {
	v.signed = v.edge.size

	switch tree := v.edge.tree(); {
	case checkpoint.N != tree.N:
		v.reportf("%s covers %d events, but there are %d", name, checkpoint.N, tree.N)
	case checkpoint.Hash != tree.Hash:
		v.reportf("the first %d events are not those that %s covers: their root is %s, and it has %s",
			tree.N, name, tree.Hash, checkpoint.Hash)
	}
}

// Finish must follow the last line.
func (v *Verifier) Finish() {
	v.endUnlisted()
	v.endClaims()
	v.endLapses()

	switch {
	case v.edge.size == 0:
		v.report("there are no events")
	case v.signed < v.edge.size:
		v.reportf("%s covered by no checkpoint, up to position %d: what followed was cut off, or nothing more was signed",
			count(v.edge.size-v.signed), v.position)
	}

	if v.kept != nil && v.kept.N > v.edge.size {
		v.reportf("the checkpoint that you kept covers %d events, but there are only %d, up to position %d",
			v.kept.N, v.edge.size, v.position)
	}
}

func count(n int64) string {
	if n == 1 {
		return "1 event is"
	}

	return fmt.Sprintf("%d events are", n)
}
