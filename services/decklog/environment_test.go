package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

func TestFlagsComeFromTheCommandLineThenTheEnvironment(t *testing.T) {
	file := filepath.Join(t.TempDir(), "url")
	check(t, os.WriteFile(file, []byte("nats://from-file\n"), 0o600))
	t.Setenv("DECKLOG_LISTEN", "from-variable:1")
	t.Setenv("DECKLOG_TLS_SAN", "a.example,b.example")
	t.Setenv("DECKLOG_NATS_URL_FILE", file)
	t.Setenv("DECKLOG_DATA_DIR", "/from-variable")

	var got options
	command := &cobra.Command{Run: func(*cobra.Command, []string) {}}
	got.addService(command.Flags())
	got.addListen(command.Flags())
	bindEnvironment(command)
	command.SetArgs([]string{"--listen", "from-flag:1"})
	check(t, command.Execute())

	want := options{
		dataDir: "/from-variable", natsURL: "nats://from-file", listen: "from-flag:1",
		tlsSANs: []string{"a.example", "b.example"},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(options{}, natsFiles{})); diff != "" {
		t.Errorf("options (-want +got):\n%s", diff)
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	site.with("DECKLOG_STATE=soon").refuse(t, "DECKLOG_STATE", "replay")
	site.with("DECKLOG_STATE_FILE="+filepath.Join(site.dir, "absent")).refuse(t, "DECKLOG_STATE_FILE", "replay")
	site.with("DECKLOG_STATE_FILE="+os.DevNull).refuse(t, "is empty", "replay")
	site.with("DECKLOG_STATE=1", "DECKLOG_STATE_FILE="+os.DevNull).refuse(t, "unset one", "replay")
}

func TestEveryFlagHasAVariableAndIsInTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/running.md")
	check(t, err)
	for pending := slices.Clone(rootCommand().Commands()); len(pending) > 0; pending = pending[1:] {
		command := pending[0]
		pending = append(pending, command.Commands()...)
		if !strings.Contains(string(manual), command.CommandPath()) {
			t.Errorf("the manual lacks %s", command.CommandPath())
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			row := "| `--" + flag.Name + "` | none |"
			if hasVariable(flag) {
				row = "| `--" + flag.Name + "` | `" + variableFor(flag) + "` |"
			}
			if strings.Contains(flag.Usage, variableFor(flag)) != hasVariable(flag) {
				t.Errorf("the help of %s --%s is wrong about its variable", command.Name(), flag.Name)
			}
			if !strings.Contains(string(manual), row) {
				t.Errorf("the manual lacks %s", row)
			}
		})
	}
}

func TestPasswordsAreNeverPrinted(t *testing.T) {
	t.Parallel()
	const secretURL = "postgres://decklog:hunter2@127.0.0.1/decklog"
	site := newInstallation(t)
	help := site.with("DECKLOG_DATABASE_URL="+secretURL).start(t, "up", "--nats-url", secretURL, "--help")
	help.await("Usage:")
	help.wait()
	for _, p := range []*process{
		help,
		site.refuse(t, "takes flags only", "init", secretURL),
		site.refuse(t, "unknown shorthand", "init", "-database-url="+secretURL),
		site.refuse(t, "malformed", "init", "--database-url", "postgres://decklog:hunter2/x@127.0.0.1:port"),
		site.refuse(t, "malformed", "up", "--database-url", localtest.Database(t),
			"--nats-url", "nats://decklog:hunter2/ x@127.0.0.1"),
	} {
		if printed := p.stdout.String() + p.stderr.String(); strings.Contains(printed, "hunter2") {
			t.Errorf("the password is in:\n%s", printed)
		}
	}
}

func TestVersionIsPrinted(t *testing.T) {
	t.Parallel()
	if printed := newInstallation(t).run(t, "version"); !strings.HasPrefix(printed, "decklog v") {
		t.Errorf("got %q", printed)
	}
}
