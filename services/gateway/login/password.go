package login

import (
	"context"
	"fmt"

	"github.com/alexedwards/argon2id"
	"golang.org/x/sync/semaphore"
)

// hashCost is OWASP's first choice for Argon2id. A hash states its own cost, so this can be raised later.
var hashCost = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// hashing keeps a flood of logins from taking all the memory and every core.
var hashing = semaphore.NewWeighted(1)

func hashPassword(ctx context.Context, password string) (string, error) {
	if err := hashing.Acquire(ctx, 1); err != nil {
		return "", fmt.Errorf("wait to hash a password: %w", err)
	}
	defer hashing.Release(1)

	return argon2id.CreateHash(password, hashCost)
}
