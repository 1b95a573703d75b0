package changes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// maxErasedNamed keeps a refusal readable.
const maxErasedNamed = 10

// remains is what erasures have left of a past state. An object whose version is gone did exist, so whoever finds
// nothing under a key must look in erased before taking it for absent.
type remains struct {
	*state.Then

	// erased has those that have been looked for so far.
	erased map[events.Key]*events.ErasedError
}

// remains returns those of the moment that is being put back.
func (u *undoing) remains(ctx context.Context) remains {
	then := remains{u.Store.At(ctx, u.Snapshot, u.restoration.At), map[events.Key]*events.ErasedError{}}

	then.Overlook(func(erased *events.ErasedError) bool {
		then.erased[erased.Key] = erased

		return true
	})

	return then
}

// uidOf returns that of the object which a key held, erased or not, and is empty if it held none.
func (r remains) uidOf(key events.Key) string {
	if record := r.Get(key); record != nil {
		return record.UID
	}

	if erased := r.erased[key]; erased != nil {
		return erased.UID
	}

	return ""
}

// erasedIn returns, by name, the versions that a scan of a scope has had to leave out.
func (r remains) erasedIn(scope events.Scope) (found []*events.ErasedError) {
	for key, erased := range r.erased {
		if scope.Contains(key) {
			found = append(found, erased)
		}
	}

	slices.SortFunc(found, func(a, b *events.ErasedError) int { return strings.Compare(a.Key.Name, b.Key.Name) })

	return found
}

// leaveOutErased goes on without the objects that cannot be put back, but only if the caller has asked for that.
func (u *undoing) leaveOutErased(agreed bool) error {
	var named []string

	for _, erased := range u.lost {
		named = append(named, erased.Named())
		u.warnf("left as it is now: %s", erased.Named())
	}

	if len(u.lost) == 0 || agreed {
		return nil
	}

	if more := len(u.lost) - maxErasedNamed; more > 0 {
		named = append(named[:maxErasedNamed], fmt.Sprint("and so were ", more, " more"))
	}

	return apierrors.NewResourceExpired(
		strings.Join(named, "; ") + pipeline.NothingWritten + "; --skip-erased restores the rest")
}

// nameErased says which object stands in the way. By then the caller has been admitted to its past.
func nameErased(err error) error {
	if erased := events.AsErased(err); erased != nil {
		return apierrors.NewResourceExpired(erased.Named() + pipeline.NothingWritten)
	}

	return err
}
