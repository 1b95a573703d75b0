package source

import (
	"cmp"
	"iter"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// rangeOf returns the range that a revision stands for, or nil if it is one version or no version at all.
func rangeOf(revision string) *semver.Constraints {
	allowed, err := semver.NewConstraint(revision)
	if err != nil || isVersion(revision) {
		return nil
	}

	return allowed
}

func isVersion(revision string) bool {
	_, err := semver.NewVersion(revision)

	return err == nil
}

// highest returns the name with the highest allowed version after the prefix.
func highest(names iter.Seq[string], prefix string, allowed *semver.Constraints) (string, bool) {
	var best *semver.Version

	for name := range names {
		text, prefixed := strings.CutPrefix(name, prefix)
		if !prefixed {
			continue
		}

		version, err := semver.NewVersion(text)
		if err != nil || !allowed.Check(version) {
			continue
		}

		// The spelling decides between equals such as 1.0.0 and v1.0.0, so that the order of names does not.
		if best == nil || cmp.Or(version.Compare(best), strings.Compare(text, best.Original())) > 0 {
			best = version
		}
	}

	if best == nil {
		return "", false
	}

	return prefix + best.Original(), true
}

// chartVersion picks a version as Helm does: by its name, or else as a range, in which 1.2 means 1.2.x.
func chartVersion(versions iter.Seq[string], revision string) (string, bool) {
	for version := range versions {
		if version == revision {
			return version, true
		}
	}

	allowed, err := semver.NewConstraint(cmp.Or(revision, "*"))
	if err != nil {
		return "", false
	}

	return highest(versions, "", allowed)
}
