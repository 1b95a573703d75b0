//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"slices"
)

// class groups the faults whose times are reported together.
type class string

const (
	serviceLost class = "A service is lost"
	nodeLost    class = "A NATS node is lost"
	natsWiped   class = "All NATS data is lost"
	network     class = "Connections are cut or delayed"
	postgresOut class = "Postgres crashes, hangs or fails over"
	diskFull    class = "The disk is full"
	routine     class = "Rebuild, restart, stalled watcher, panic"
)

var classes = []class{serviceLost, nodeLost, natsWiped, network, postgresOut, diskFull, routine}

// isBounded reports whether the class comes with a promise of how soon writes resume.
func (c class) isBounded() bool { return c == serviceLost || c == nodeLost }

// injection breaks something, measures how long writes take to resume, and mends it.
type injection func(*trial, context.Context) error

type fault struct {
	name   string
	class  class
	inject injection
}

// failpoints are those of events/failpoint at which each service is killed and paused.
var failpoints = map[role][]string{
	handler:    {"locked", "before-commit", "after-commit", "before-reply", "before-ack", "after-ack"},
	gateway:    {"sent", "answered"},
	controller: {"sent", "answered"},
	projector:  {"before-projection", "before-signing"},
}

func catalog() []fault {
	var faults []fault
	for _, as := range roles {
		for _, point := range append([]string{""}, failpoints[as]...) {
			name := string(as)
			if point != "" {
				name += "-" + point
			}
			faults = append(faults,
				fault{"kill-" + name, serviceLost, strikeAt(as, point, (*trial).kill)},
				fault{"pause-" + name, serviceLost, strikeAt(as, point, (*trial).freeze)})
		}
	}
	return append(faults,
		fault{"pause-handler-past-redelivery", serviceLost, strikeAt(handler, "before-commit", (*trial).freezeLong)},
		fault{"isolate-handler", serviceLost, strikeAt(handler, "locked", (*trial).isolate)},
		fault{"kill-nats-node", nodeLost, (*trial).killNode},
		fault{"kill-nats-leader", nodeLost, (*trial).killLeader},
		fault{"pause-nats-node", nodeLost, (*trial).pauseNode},
		fault{"wipe-nats", natsWiped, (*trial).wipeNATS},
		fault{"cut-nats", network, cutting(toNATS)},
		fault{"cut-postgres", network, cutting(toPostgres)},
		fault{"delay-nats", network, delaying(toNATS)},
		fault{"delay-postgres", network, delaying(toPostgres)},
		fault{"cut-before-commit", network, strikeAt(handler, "before-commit", (*trial).disconnect)},
		fault{"cut-during-commit", network, (*trial).loseCommitReply},
		fault{"crash-postgres", postgresOut, (*trial).crashPrimary},
		fault{"crash-standby", postgresOut, (*trial).crashStandby},
		fault{"hang-postgres", postgresOut, (*trial).hangPostgres},
		fault{"promote-standby", postgresOut, (*trial).promoteBehind},
		fault{"promote-in-silence", postgresOut, (*trial).promoteInSilence},
		fault{"fill-disk", diskFull, (*trial).fillDisk},
		fault{"rebuild", routine, (*trial).rebuild},
		fault{"rolling-restart", routine, (*trial).restartInTurn},
		fault{"stall-watcher", routine, (*trial).stallWatcher},
		fault{"panic", routine, strikeAt(handler, "decided", (*trial).panicInCommand)},
	)
}

// schedule deals from one shuffled pack after another, so that no fault comes twice before each has come once.
func schedule(pack []fault, count int, random *rand.Rand) (dealt []fault) {
	for len(dealt) < count {
		shuffled := slices.Clone(pack)
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		dealt = append(dealt, shuffled...)
	}
	return dealt[:count]
}
