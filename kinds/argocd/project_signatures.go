package argocd

import (
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds/argocd/message"
)

// RequiresSignatures reports whether a project wants signed commits from any of some sources.
func RequiresSignatures(project *message.Project, sources []message.Source) bool {
	return slices.ContainsFunc(sources, func(source message.Source) bool { return SigningRules(project, &source) != nil })
}

// SigningRules returns the rules that a source's commit must all meet. Only git has signatures.
func SigningRules(project *message.Project, source *message.Source) (rules []message.GitPolicyGPG) {
	if source.Chart != "" || strings.HasPrefix(source.RepoURL, "oci://") {
		return nil
	}

	if integrity := project.Spec.SourceIntegrity; integrity != nil && integrity.Git != nil {
		for _, policy := range integrity.Git.Policies {
			if policy.GPG != nil && policy.GPG.Mode != "none" && takesIn(policy.Repos, source.RepoURL) {
				rules = append(rules, *policy.GPG)
			}
		}

		return rules
	}

	if len(project.Spec.SignatureKeys) == 0 {
		return nil
	}

	rule := message.GitPolicyGPG{Mode: "head"}
	for _, key := range project.Spec.SignatureKeys {
		rule.Keys = append(rule.Keys, key.KeyID)
	}

	return []message.GitPolicyGPG{rule}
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
