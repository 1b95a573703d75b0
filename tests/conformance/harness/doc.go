// Package harness replays the recorded requests of Harness's Terraform provider against a running decklog, and checks
// the values in the replies. The provider reports no reply that it cannot decode, so a status proves little.
//
// It needs bin/decklog. Pass -count=1 to go test, which cannot tell that the binary has changed.
package harness
