package dockerfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// maxExpanded bounds all that variables put into a Dockerfile: ENV a=$a$a doubles with each line.
const maxExpanded = 4 << 20

// replacement is ${name/old/new}, whose result has no bound that can be known beforehand.
var replacement = regexp.MustCompile(`\$\{[^}/$:+?#%-]*:?/`)

type variables map[string]string

func variablesOf(env []string) variables {
	made := variables{}

	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		made[name] = value
	}

	return made
}

func platformArgs(platform string) variables {
	system, architecture, _ := strings.Cut(platform, "/")

	return variables{
		"BUILDPLATFORM": platform, "BUILDOS": system, "BUILDARCH": architecture,
		"TARGETPLATFORM": platform, "TARGETOS": system, "TARGETARCH": architecture,
	}
}

// expander undoes quotes and puts in variables.
type expander struct {
	escape   rune
	lexer    *shell.Lex
	scopes   []variables
	expanded int
}

func newExpander(escape rune) *expander {
	return &expander{escape: escape, lexer: shell.NewLex(escape)}
}

// expand takes each variable from the first scope that has it.
func (e *expander) expand(word string, scopes ...variables) (string, error) {
	if replacement.MatchString(word) {
		return "", errors.New("${name/old/new} needs BuildKit, which this builder does not use")
	}

	e.scopes = scopes

	word, _, err := e.lexer.ProcessWord(word, e)
	if e.expanded > maxExpanded {
		return "", fmt.Errorf("its variables expand to more than %d bytes", maxExpanded)
	}

	return word, err
}

// Get is for the lexer.
func (e *expander) Get(name string) (string, bool) {
	for _, scope := range e.scopes {
		if value, found := scope[name]; found {
			e.expanded += len(value)
			if e.expanded > maxExpanded {
				break
			}

			return value, true
		}
	}

	return "", false
}

// Keys is for the lexer's hints, which nobody is shown.
func (*expander) Keys() []string { return nil }

// declare follows ARG.
func (r *rewriter) declare(words []string) error {
	into, scopes := r.global, []variables{r.global}
	if len(r.stages) > 0 {
		into, scopes = r.current().args, []variables{r.current().env, r.current().args}
	}

	for _, word := range words {
		name, fallback, hasFallback := strings.Cut(word, "=")

		value, err := r.expand(fallback, scopes...)
		if err != nil {
			return err
		}

		if given, found := r.Args[name]; found {
			into[name] = given
		} else if hasFallback {
			into[name] = value
		} else if inherited, found := r.global[name]; found {
			if into[name] = inherited; inherited != "" && platformArgs(r.Platform)[name] == inherited {
				r.Args[name] = inherited
			}
		}
	}

	return nil
}

// assign follows ENV, which the parser gives as a name, a value and a separator each. No value sees another of the line.
func (r *rewriter) assign(words []string) error {
	at, assigned := r.current(), variables{}

	for ; len(words) >= 3; words = words[3:] {
		value, err := r.expand(words[1], at.env, at.args)
		if err != nil {
			return err
		}

		assigned[words[0]] = value
	}

	maps.Copy(at.env, assigned)

	return nil
}

// setEnv writes the Build's variables. The log gets only their names, as a value may be a Secret's.
func (r *rewriter) setEnv() error {
	if len(r.Env) == 0 {
		return nil
	}

	escape := string(r.escape)
	quote := strings.NewReplacer(escape, escape+escape, `"`, escape+`"`, "$", escape+"$")
	line, shown := []string{"ENV"}, []string{"ENV"}

	for _, pair := range r.Env {
		name, value, _ := strings.Cut(pair, "=")
		if strings.ContainsAny(pair, "\r\n") {
			return fmt.Errorf("the variable %q has a line break, which a Dockerfile cannot hold", name)
		}

		r.current().env[name] = value
		line, shown = append(line, `"`+quote.Replace(name)+`"="`+quote.Replace(value)+`"`), append(shown, name+"=...")
	}

	return r.emit(strings.Join(line, " "), strings.Join(shown, " "))
}
