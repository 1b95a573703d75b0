package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/services/agent/redact"
	"github.com/decklog/decklog/services/builder/registry"
)

const (
	// Hiding a shorter value would garble the log, and give the value away by what is missing.
	minHidden = 6
	// maxLine is how much is held back for want of a line's end.
	maxLine    = 64 << 10
	maxMessage = 1000

	fullNotice = "\nThe log has reached its limit. The build goes on, and the rest of its output is dropped.\n"
)

// buildLog hides the values of a build's Secrets, a line at a time, and drops what is beyond its limit. That guards
// against accidents: a step that can read a value can also encode it.
type buildLog struct {
	out    io.Writer
	hider  *strings.Replacer
	hidden []string

	mutex   sync.Mutex
	pending []byte
	room    int64 // negative once the log is full
}

func newLog(input *Input, limit int64) *buildLog {
	hidden := secretsOf(input)

	// At any place the replacer takes the first that fits, and a value may begin with another.
	slices.SortFunc(hidden, func(a, b string) int { return cmp.Compare(len(b), len(a)) })

	pairs := make([]string, 0, 2*len(hidden))
	for _, value := range hidden {
		pairs = append(pairs, value, "***")
	}

	return &buildLog{out: cmp.Or(input.Log, io.Discard), hider: strings.NewReplacer(pairs...), hidden: hidden, room: limit}
}

func secretsOf(input *Input) (lines []string) {
	values := input.Keys.Values()

	for _, secret := range input.Secrets {
		keys, _ := registry.KeysOf(secret)
		values = append(values, keys.Values()...)

		for key, value := range secret.Data {
			if key != "username" { // which is as a rule also in the repository's URL
				values = append(values, string(value))
			}
		}
	}

	git := ptr.Deref(input.Build.Spec.Source.Git, buildv1.GitBuildSource{})
	for _, address := range []string{git.URI, ptr.Deref(git.HTTPProxy, ""), ptr.Deref(git.HTTPSProxy, "")} {
		if parsed, err := url.Parse(address); err == nil {
			password, _ := parsed.User.Password()
			values = append(values, password)
		}
	}

	for line := range strings.Lines(strings.Join(values, "\n")) {
		if line = strings.TrimSpace(line); len(line) >= minHidden {
			lines = append(lines, line)
		}
	}

	return lines
}

// Write never fails: a build does not depend on its log.
func (l *buildLog) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	if l.room < 0 {
		return len(text), nil
	}

	if end := bytes.LastIndexAny(text, "\r\n") + 1; end > 0 {
		l.pass(append(l.pending, text[:end]...))
		l.pending = append(l.pending[:0], text[end:]...)
	} else if l.pending = append(l.pending, text...); len(l.pending) > maxLine {
		l.passLong()
	}

	return len(text), nil
}

// passLong sends most of a line that has no end yet. It keeps what could be the start of a value, and cuts through none.
func (l *buildLog) passLong() {
	cut := len(l.pending) - maxLine/2

	for _, value := range l.hidden {
		from := max(0, cut-len(value)+1)
		if at := bytes.Index(l.pending[from:min(len(l.pending), cut+len(value)-1)], []byte(value)); at >= 0 {
			cut = from + at + len(value)
		}
	}

	l.pass(l.pending[:cut])
	l.pending = append(l.pending[:0], l.pending[cut:]...)
}

func (l *buildLog) pass(lines []byte) {
	text := l.hider.Replace(string(lines))

	if l.room -= int64(len(text)); l.room < 0 {
		text = text[:int64(len(text))+l.room] + fullNotice
	}

	_, _ = io.WriteString(l.out, text)
}

// sayf writes a line of the builder's own, even to a log that is full.
func (l *buildLog) sayf(format string, args ...any) {
	l.endLine()

	l.mutex.Lock()
	defer l.mutex.Unlock()

	_, _ = io.WriteString(l.out, l.hider.Replace(fmt.Sprintf(format, args...))+"\n")
}

func (l *buildLog) endLine() {
	l.mutex.Lock()
	unfinished := len(l.pending) > 0
	l.mutex.Unlock()

	if unfinished {
		_, _ = l.Write([]byte("\n"))
	}
}

// conclude ends the log, and makes the failure, if there is one, fit to be stored.
func (l *buildLog) conclude(err error) error {
	l.endLine()

	failure, found := errors.AsType[*Error](err)
	if !found {
		return err
	}

	message := redact.Shorten(redact.Users(l.hider.Replace(failure.Message)), maxMessage)

	return &Error{failure.Reason, message}
}
