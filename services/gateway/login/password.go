package login

import (
	"context"
	"fmt"
	"time"

	"github.com/alexedwards/argon2id"
	"github.com/labstack/echo/v4"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

const (
	minPasswordBytes = 8
	maxPasswordBytes = 1024

	maxHasherWait = 5 * time.Second
)

// hashCost is OWASP's first choice for Argon2id. A hash states its own cost, so this can be raised later.
var hashCost = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// hashing keeps a flood of logins from taking all the memory and every core.
var hashing = semaphore.NewWeighted(1)

var errHasherBusy = apierrors.NewTooManyRequests("too many passwords are being checked; try again", 1)

// withHasher runs hash when it is its turn, unless that takes too long.
func withHasher[Result any](ctx context.Context, hash func() (Result, error)) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxHasherWait)
	defer cancel()

	if hashing.Acquire(ctx, 1) != nil {
		return result, errHasherBusy
	}
	defer hashing.Release(1)

	if result, err = hash(); err != nil {
		return result, fmt.Errorf("hash a password: %w", err)
	}

	return result, nil
}

func hashPassword(ctx context.Context, password string) (string, error) {
	return withHasher(ctx, func() (string, error) { return argon2id.CreateHash(password, hashCost) })
}

func checkLength(password string) error {
	if len(password) < minPasswordBytes || len(password) > maxPasswordBytes {
		return apierrors.NewBadRequest(fmt.Sprintf("a password must be %d to %d bytes long", minPasswordBytes, maxPasswordBytes))
	}

	return nil
}

// checkPassword returns what a password matched, or a 401. An unknown user costs the same and is throttled the
// same, so neither tells which users exist.
func (s *Server) checkPassword(c echo.Context, view kinds.View, name, password string) (*oauth.PasswordProof, error) {
	proof := oauth.ProofOf(view, name)

	isRight, err := s.throttle.attempt(c.Request().Context(), c.Request().RemoteAddr, name,
		func(ctx context.Context) (bool, error) {
			if proof == nil {
				_, err := hashPassword(ctx, password)

				return false, err
			}

			return withHasher(ctx, func() (bool, error) { return argon2id.ComparePasswordAndHash(password, proof.Hash) })
		})

	switch {
	case err != nil:
		return nil, err
	case isRight:
		return proof, nil
	case view.Get(events.Key{Resource: rbac.Users, Name: name}) == nil:
		logFailure(c, "unknown user") // whose name may be a password, typed in the wrong field
	default:
		logFailure(c, "wrong password", "user", name)
	}

	return nil, rbac.ErrUnauthenticated
}
