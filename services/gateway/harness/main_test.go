package harness_test

import (
	"testing"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m) }
