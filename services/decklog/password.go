package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxPasswordInput stops a wrong redirection from being read to its end.
const maxPasswordInput = 8 << 10

// passwordInput reads passwords from a terminal or a pipe. No flag takes one, since other users can see arguments.
type passwordInput struct {
	fromStdin bool
}

func (p *passwordInput) addFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&p.fromStdin, "password-stdin", false, "read the password from standard input, and do not prompt")
}

// passwords is what a person gave. current may be empty.
type passwords struct {
	current, chosen string
}

// read prompts for the current password only if askCurrent is set. A pipe gives it by having two lines.
func (p *passwordInput) read(ctx context.Context, askCurrent bool) (passwords, error) {
	switch {
	case term.IsTerminal(int(os.Stdin.Fd())):
		// Even with --password-stdin, what is typed must not be echoed.
		return promptPasswords(ctx, askCurrent)
	case p.fromStdin:
		input, err := untilInterrupted(ctx, func() ([]byte, error) {
			return io.ReadAll(io.LimitReader(os.Stdin, maxPasswordInput+1))
		})
		if err != nil {
			return passwords{}, fmt.Errorf("read standard input: %w", err)
		}
		return parsePasswords(input)
	default:
		return passwords{}, errors.New("there is no terminal to prompt on; pipe the password in, and pass --password-stdin")
	}
}

// parsePasswords drops what editors add: a byte order mark, and line endings. Spaces are part of a password.
func parsePasswords(input []byte) (passwords, error) {
	if len(input) > maxPasswordInput {
		return passwords{}, errors.New("standard input is too long to be a password")
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(input))
	if err != nil {
		return passwords{}, fmt.Errorf("decode standard input: %w", err)
	}
	var given passwords
	switch lines := strings.Split(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\r\n"), "\n"); len(lines) {
	case 1:
		given.chosen = lines[0]
	case 2:
		given.current, given.chosen = lines[0], lines[1]
	default:
		return given, errors.New("standard input has too many lines; a password is one line")
	}
	return given, given.check()
}

func (p passwords) check() error {
	switch {
	case p.chosen == "":
		return errors.New("the password is empty")
	case !utf8.ValidString(p.current) || !utf8.ValidString(p.chosen):
		// JSON would replace the bytes, and so set a password that nobody can type.
		return errors.New("the password is not UTF-8")
	default:
		return nil
	}
}

func promptPasswords(ctx context.Context, askCurrent bool) (given passwords, err error) {
	if askCurrent {
		if given.current, err = prompt(ctx, "Current password: "); err != nil {
			return given, err
		}
	}
	if given.chosen, err = prompt(ctx, "New password: "); err != nil {
		return given, err
	}
	if err := given.check(); err != nil {
		return given, err
	}
	repeated, err := prompt(ctx, "New password again: ")
	if err == nil && repeated != given.chosen {
		err = errors.New("the two passwords differ")
	}
	return given, err
}

func prompt(ctx context.Context, question string) (string, error) {
	terminal := int(os.Stdin.Fd())
	echoing, err := term.GetState(terminal)
	if err != nil {
		return "", fmt.Errorf("use the terminal: %w", err)
	}
	fmt.Fprint(os.Stderr, question)
	answer, err := untilInterrupted(ctx, func() ([]byte, error) { return term.ReadPassword(terminal) })
	fmt.Fprintln(os.Stderr)
	// After Ctrl-C the read is still waiting, and has not turned the echo back on.
	if err := errors.Join(err, term.Restore(terminal, echoing)); err != nil {
		return "", fmt.Errorf("read the password: %w", err)
	}
	return string(answer), nil
}

// untilInterrupted abandons a read that cannot be cancelled. The process is about to end by then.
func untilInterrupted(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var (
		input []byte
		err   error
		done  = make(chan struct{})
	)
	go func() {
		defer close(done)
		input, err = read()
	}()
	select {
	case <-done:
		return input, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
