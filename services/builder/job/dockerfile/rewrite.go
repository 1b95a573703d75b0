// Package dockerfile rewrites a user's Dockerfile into one that is safe on an engine that others use too.
//
// The engine would look any name up in its own store, and fetch URLs from its machine's network. So what it is given
// has one instruction to a line, and in it:
//
//   - FROM and COPY --from name only an earlier stage, or an image that [Inputs] has supplied, with no variable;
//   - no image that is built upon has an ONBUILD trigger: those are written out, and rewritten like the rest;
//   - every source of COPY and ADD begins with a folder's name, so that no variable can make it a URL.
//
// None of that depends on this package and the engine expanding variables alike.
package dockerfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

const (
	// ContextDir is where, in what the engine is sent, a [Plan] expects the user's files.
	ContextDir = "context"
	// Scratch is the name of the empty image. [Inputs] supplies that too.
	Scratch = "scratch"

	maxSteps = 1000
)

// Inputs supplies what a Dockerfile names outside itself.
type Inputs struct {
	Image func(name string) (Base, error)
	// Download fetches a URL into a folder of its own beside [ContextDir], and returns that folder.
	Download func(url string) (string, error)
}

// Base is an image on the engine.
type Base struct {
	Name     string
	Env      []string
	Triggers []string // its ONBUILD instructions, which the engine's copy lacks
}

// Options are what a Build changes in its Dockerfile.
type Options struct {
	// From, if it is set, replaces the base of the last stage.
	From string
	// Aliases are images to use in place of others, by the name that the Dockerfile has.
	Aliases map[string]string
	// Env is set at the start of each stage, as NAME=value.
	Env  []string
	Args map[string]string
	// Platform is the engine's, such as linux/amd64.
	Platform string
}

// Plan is a Dockerfile for the engine.
type Plan struct {
	Text string
	// Steps has each of its instructions as the user would recognise it.
	Steps []string
	// Args are the Build's, and those about the platform that a stage declares, which only BuildKit would set.
	Args map[string]string
}

type rewriter struct {
	Options
	Inputs
	*expander

	text   strings.Builder
	steps  []string
	global variables // the arguments before the first stage
	stages []*stage
	total  int // of stages
}

type stage struct {
	name      string
	env, args variables
	triggers  []string
}

// Rewrite returns the plan for a Dockerfile. An error of inputs is wrapped.
func Rewrite(text string, options Options, inputs Inputs) (*Plan, error) {
	parsed, err := parser.Parse(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("the Dockerfile cannot be read: %w", err)
	}

	r := &rewriter{
		Options: options, Inputs: inputs, expander: newExpander(parsed.EscapeToken), global: platformArgs(options.Platform),
	}
	r.Args = variables{}
	maps.Copy(r.Args, options.Args)
	fmt.Fprintf(&r.text, "# escape=%c\n", parsed.EscapeToken)

	for _, node := range parsed.AST.Children {
		if strings.ToLower(node.Value) == command.From {
			r.total++
		}
	}

	if r.total == 0 {
		return nil, errors.New("the Dockerfile has no FROM")
	}

	for _, node := range parsed.AST.Children {
		if err := r.rewrite(node); err != nil {
			return nil, fmt.Errorf("line %d of the Dockerfile: %w", node.StartLine, err)
		}
	}

	return &Plan{r.text.String(), r.steps, r.Args}, nil
}

func (r *rewriter) rewrite(node *parser.Node) error {
	keyword, line := strings.ToLower(node.Value), strings.TrimSpace(node.Original)
	_, known := command.Commands[keyword]

	switch {
	case !known:
		return fmt.Errorf("%q is not an instruction", node.Value)
	case len(node.Heredocs) > 0:
		return errors.New("here-documents need BuildKit, which this builder does not use")
	case keyword == command.From:
		return r.from(node)
	case keyword == command.Arg:
		return errors.Join(r.declare(wordsOf(node)), r.emit(line, line))
	case len(r.stages) == 0:
		return errors.New("only ARG may come before the first FROM")
	case keyword == command.Copy || keyword == command.Add:
		return r.copy(keyword, node)
	case len(node.Flags) > 0 && keyword != command.Healthcheck:
		return unsupported(node.Flags[0])
	case keyword == command.Env:
		return errors.Join(r.assign(wordsOf(node)), r.emit(line, line))
	case keyword == command.Onbuild && len(r.stages) < r.total:
		r.current().triggers = append(r.current().triggers, line[len(node.Value):])

		return nil
	default:
		return r.emit(line, line)
	}
}

func unsupported(flag string) error {
	name, _, _ := strings.Cut(flag, "=")

	return fmt.Errorf("the option %s is not supported here: this builder does not use BuildKit", name)
}

func wordsOf(node *parser.Node) (words []string) {
	for word := node.Next; word != nil; word = word.Next {
		words = append(words, word.Value)
	}

	return words
}

func (r *rewriter) current() *stage { return r.stages[len(r.stages)-1] }

// emit writes a line that the engine can take only for one whole instruction.
func (r *rewriter) emit(line, shown string) error {
	switch {
	case strings.ContainsAny(line, "\r\n") || strings.HasSuffix(line, string(r.escape)):
		return fmt.Errorf("an instruction may neither hold a line break nor end with %c", r.escape)
	case len(r.steps) == maxSteps:
		return fmt.Errorf("there are more than %d instructions", maxSteps)
	}

	r.text.WriteString(line + "\n")
	r.steps = append(r.steps, shown)

	return nil
}

func (r *rewriter) from(node *parser.Node) error {
	words := wordsOf(node)
	if len(words) != 1 && (len(words) != 3 || !strings.EqualFold(words[1], "as")) {
		return errors.New("FROM takes an image, and then at most AS and a name")
	}

	if err := r.checkPlatform(node.Flags); err != nil {
		return err
	}

	name, base, err := r.base(words[0])
	if err != nil {
		return err
	}

	begun := &stage{env: variablesOf(base.Env), args: variables{}}
	if len(words) == 3 {
		begun.name = words[2]
	}

	words[0] = name
	line := fmt.Sprintf("FROM %s AS %s", base.Name, stageName(len(r.stages)))
	r.stages = append(r.stages, begun)

	if err := errors.Join(r.emit(line, "FROM "+strings.Join(words, " ")), r.setEnv()); err != nil {
		return err
	}

	for _, trigger := range base.Triggers {
		if err := r.fire(trigger); err != nil {
			return fmt.Errorf("an ONBUILD instruction of %s: %w", name, err)
		}
	}

	return nil
}

func stageName(index int) string { return fmt.Sprint("stage", index) }

func (r *rewriter) checkPlatform(flags []string) error {
	for _, flag := range flags {
		word, isPlatform := strings.CutPrefix(flag, "--platform=")
		if !isPlatform {
			return unsupported(flag)
		}

		if platform, err := r.expand(word, r.global); err != nil {
			return err
		} else if platform != "" && !strings.HasPrefix(platform+"/", r.Platform+"/") {
			return fmt.Errorf("this builder builds only for %s", r.Platform)
		}
	}

	return nil
}

// base returns what the next stage starts from, and its name for the log.
func (r *rewriter) base(word string) (name string, base Base, err error) {
	if r.From != "" && len(r.stages) == r.total-1 {
		base, err = r.Image(r.From)

		return r.From, base, err
	}

	if name, err = r.expand(word, r.global); err != nil {
		return "", base, err
	}

	if index := indexOf(r.stages, name); index >= 0 {
		earlier := r.stages[index]
		for _, key := range slices.Sorted(maps.Keys(earlier.env)) {
			base.Env = append(base.Env, key+"="+earlier.env[key])
		}

		return name, Base{stageName(index), base.Env, earlier.triggers}, nil
	}

	base, err = r.image(name)

	return name, base, err
}

func indexOf(stages []*stage, name string) int {
	return slices.IndexFunc(stages, func(s *stage) bool { return name != "" && strings.EqualFold(s.name, name) })
}

func (r *rewriter) image(name string) (Base, error) {
	if name == "" {
		return Base{}, errors.New("the image's name is empty")
	}

	return r.Image(cmp.Or(r.Aliases[name], name))
}

// fire writes a trigger out.
func (r *rewriter) fire(trigger string) error {
	parsed, err := parser.Parse(strings.NewReader(trigger))
	if err != nil {
		return err
	}

	for _, node := range parsed.AST.Children {
		if keyword := strings.ToLower(node.Value); keyword == command.From || keyword == command.Onbuild {
			return fmt.Errorf("%s cannot be a trigger", node.Value)
		}

		if err := r.rewrite(node); err != nil {
			return err
		}
	}

	return nil
}
