package argocd

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds/argocd/message"
)

// requiresSignatures reports whether a project wants signed commits from any of some sources. Only git has those.
func requiresSignatures(project *message.Project, sources []message.Source) bool {
	return slices.ContainsFunc(sources, func(source message.Source) bool {
		return source.Chart == "" && !strings.HasPrefix(source.RepoURL, "oci://") && isSigned(&project.Spec, source.RepoURL)
	})
}

func isSigned(project *message.ProjectSpec, url string) bool {
	if integrity := project.SourceIntegrity; integrity != nil && integrity.Git != nil {
		return slices.ContainsFunc(integrity.Git.Policies, func(policy message.GitPolicy) bool {
			return policy.GPG != nil && policy.GPG.Mode != "none" && takesIn(policy.Repos, url)
		})
	}

	return len(project.SignatureKeys) > 0
}

// takesIn wants one rule to match, and no denial.
func takesIn(rules []message.GitPolicyRepository, url string) (taken bool) {
	for _, rule := range rules {
		if glob, denies := strings.CutPrefix(rule.URL, denyPrefix); Matches(glob, url) {
			if denies {
				return false
			}

			taken = true
		}
	}

	return taken
}
