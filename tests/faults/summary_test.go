//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

func TestEachKindComesOnceBeforeAnyComesTwice(t *testing.T) {
	pack := catalog()
	dealt, again := schedule(pack, 2*len(pack)+1, dice(7, 0)), schedule(pack, 2*len(pack)+1, dice(7, 0))

	seen := map[string]int{}
	for i, f := range dealt {
		if seen[f.name]++; seen[f.name] != i/len(pack)+1 {
			t.Errorf("fault %d is %s, for time number %d", i+1, f.name, seen[f.name])
		}
		if again[i].name != f.name {
			t.Errorf("with the same seed, fault %d is %s and then %s", i+1, f.name, again[i].name)
		}
	}
}

func TestVerdict(t *testing.T) {
	took := func(of class, resumed time.Duration) []injected { return []injected{{fault{class: of}, resumed}} }

	for name, test := range map[string]struct {
		summary summary
		want    string
	}{
		"a quick recovery":        {summary{injected: took(serviceLost, 4*time.Second)}, ""},
		"a slow failover":         {summary{injected: took(postgresOut, time.Minute)}, ""},
		"slow without a service":  {summary{injected: took(serviceLost, 5*time.Second)}, "took 5.00 s to resume"},
		"slow without a node":     {summary{injected: took(nodeLost, 7*time.Second)}, "took 7.00 s to resume"},
		"a write that is missing": {summary{lost: 2}, "2 acknowledged writes are lost"},
	} {
		err := test.summary.verdict(5 * time.Second)
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
