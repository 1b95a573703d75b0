package events

import (
	"crypto/sha256"
	"time"

	"github.com/google/uuid"
)

// ReceiptLifetime is how long the repeat of a request is told the outcome of the first.
const ReceiptLifetime = 24 * time.Hour

// Receipt ties together the commands of a request and of its repeats. The first to be decided leaves a copy of its
// outcome under the receipt's id, and the others are given that.
type Receipt struct {
	// ID is a hash of the client's key and of whose it is.
	ID uuid.UUID
	// Request is a digest of the request, by which a repeat is told from another use of the key.
	Request [sha256.Size]byte
}
