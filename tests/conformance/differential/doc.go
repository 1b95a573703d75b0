// Package differential sends the same random operations to decklog and to kube-apiserver, and
// compares the replies: codes, reasons, the fields of causes, warnings, and whole bodies.
//
// An episode is a run of operations on a few objects of one kind, in a namespace of its own. Its
// operations depend only on the seed, the kind and its number, so it can be repeated alone:
//
//	CONFORMANCE_SEED=7 go test -count=1 ./tests/conformance/differential -run 'TestSameReplies/Service/3$'
//
// CONFORMANCE_SEED=random picks a new seed, and CONFORMANCE_EPISODES sets the episodes for each
// kind. With CONFORMANCE_SERVER=peer, one kube-apiserver is compared with another; a difference
// then is a fault of this test.
//
// To cover another kind, describe it in a file of testdata/kinds.
package differential
