package template

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func TestAnExpressionGeneratesWhatItDescribes(t *testing.T) {
	for text, want := range map[string]string{
		``:                     ``,
		`plain[a-z]{`:          `plain\[a-z\]\{`,
		`user[A-Z0-9]{3}`:      `user[A-Z0-9]{3}`,
		`0x[a-f\d]{4}-[\w]{2}`: `0x[a-f0-9]{4}-\w{2}`,
		`[\a]{255}é`:           `[a-zA-Z0-9]{255}é`,
		`[\A]{40}`:             `[[:punct:]]{40}`,
	} {
		parsed, err := parseExpression(text)
		if got := parsed.generate(seeded()); err != nil || !regexp.MustCompile("^"+want+"$").MatchString(got) {
			t.Errorf("%s gave %q, %v", text, got, err)
		}
	}
}

func TestARangeYieldsBothItsEnds(t *testing.T) {
	parsed, err := parseExpression(`[x-z8-9y-z]{255}`)
	if got := slices.Compact(slices.Sorted(slices.Values([]byte(parsed.generate(seeded()))))); err != nil || string(got) != "89xyz" {
		t.Errorf("got the characters %q, %v", got, err)
	}
}

func TestAMistakenExpressionIsRefused(t *testing.T) {
	for _, text := range []string{
		`[abc]{3}`, `[z-a]{3}`, `[A-z]{3}`, `[]{3}`, `[\x]{3}`, `[a-z!@]{8}`, `[a-]{3}`,
		`[a-z]{0}`, `[a-z]{256}`, `[a-z]{}`, `[a-z]{1,3}`, `[a-z]{99999999999999999999}`,
		strings.Repeat("x", maxExpressionBytes+1), strings.Repeat(`[\d]{255}`, 17),
	} {
		if _, err := parseExpression(text); err == nil {
			t.Errorf("%.40s was accepted", text)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{`user[A-Z0-9]{3}`, `[\w\A]{50}x`, `[[a-c]{2}]{3}`, `[9-0]{1}`, "[\xff-\xff]{1}"} {
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseExpression(text)
		if err != nil {
			return
		}

		generated := parsed.generate(seeded())
		if len(generated) > maxGeneratedBytes || !strings.Contains(text, "]{") && generated != text {
			t.Errorf("%q generated %q", text, generated)
		}
	})
}
