package dockerfile_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/decklog/decklog/services/builder/job/dockerfile"
)

var errDenied = errors.New("denied")

var inputs = dockerfile.Inputs{
	Image: func(name string) (dockerfile.Base, error) {
		base := dockerfile.Base{Name: "loaded/" + regexp.MustCompile(`\W`).ReplaceAllString(name, "-")}

		switch name {
		case "private":
			return base, errDenied
		case "mirrored":
			base.Env = []string{"MIRROR=https://mirror.example"}
		case "onbuild":
			base.Triggers = []string{"COPY --from=tools /a /a", "RUN make"}
		case "restarting":
			base.Triggers = []string{"RUN true\nFROM private"}
		}

		return base, nil
	},
	Download: func(url string) (string, error) { return "got-" + url[strings.LastIndex(url, "/")+1:], nil },
}

var rewrites = []struct {
	name, text string
	options    dockerfile.Options
	want       string
}{
	{
		"continuations and comments", "# syntax=other\nfrom base\n# why\nrun a \\\n# more\n && b\nHEALTHCHECK --interval=5s CMD ok",
		dockerfile.Options{},
		"FROM loaded/base AS stage0\nrun a  && b\nHEALTHCHECK --interval=5s CMD ok",
	},
	{
		"stages", "FROM a AS One\nFROM one AS two\nFROM --platform=$BUILDPLATFORM scratch\nCOPY --from=ONE /x /x\nCOPY --from=1 --link /y /y",
		dockerfile.Options{Platform: "linux/amd64"},
		"FROM loaded/a AS stage0\nFROM stage0 AS stage1\nFROM loaded/scratch AS stage2\n" +
			`COPY --from=0 ["/x","/x"]` + "\n" + `COPY --from=1 ["/y","/y"]`,
	},
	{
		"a name that only looks like one of the plan's", "FROM a\nFROM stage0",
		dockerfile.Options{},
		"FROM loaded/a AS stage0\nFROM loaded/stage0 AS stage1",
	},
	{
		"arguments", "ARG A=x B=${A}y\nFROM $B:${C:-z}\nARG A\nCOPY --from=$A /x /x",
		dockerfile.Options{Args: map[string]string{"A": "given", "C": "undeclared"}},
		"ARG A=x B=${A}y\nFROM loaded/giveny-z AS stage0\nARG A\n" + `COPY --from=loaded/given ["/x","/x"]`,
	},
	{
		"from, aliases and env", "FROM a\nFROM private",
		dockerfile.Options{From: "chosen", Aliases: map[string]string{"a": "b"}, Env: []string{`V=$a "b" \`}},
		"FROM loaded/b AS stage0\n" + `ENV "V"="\$a \"b\" \\"` + "\nFROM loaded/chosen AS stage1\n" + `ENV "V"="\$a \"b\" \\"`,
	},
	{
		"triggers", "FROM onbuild AS a\nONBUILD COPY x /\nFROM a\nONBUILD COPY --from=private y /",
		dockerfile.Options{},
		"FROM loaded/onbuild AS stage0\n" + `COPY --from=loaded/tools ["/a","/a"]` + "\nRUN make\nFROM stage0 AS stage1\n" +
			`COPY ["context/x","/"]` + "\nONBUILD COPY --from=private y /",
	},
	{
		"sources", "FROM mirrored\nENV URL $MIRROR/a.tgz\nADD --chown=1:0 $URL ${JAR} /opt/\nCOPY [\"a b\", \"/c\"]",
		dockerfile.Options{},
		"FROM loaded/mirrored AS stage0\nENV URL $MIRROR/a.tgz\n" + `COPY --chown=1:0 ["got-a.tgz/*","/opt/"]` + "\n" +
			`ADD --chown=1:0 ["context/${JAR}","/opt/"]` + "\n" + `COPY ["context/a b","/c"]`,
	},
}

func TestRewrite(t *testing.T) {
	for _, c := range rewrites {
		plan, err := dockerfile.Rewrite(c.text, c.options, inputs)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if diff := cmp.Diff("# escape=\\\n"+c.want+"\n", plan.Text); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}

var refusals = map[string]string{
	"":                                        "cannot be read",
	"ARG A":                                   "has no FROM",
	"RUN a\nFROM a":                           "line 1 of the Dockerfile: only ARG",
	"FROM a b":                                "FROM takes an image",
	"FROM $UNSET":                             "name is empty",
	"FROM a\n\nFETCH b":                       `line 3 of the Dockerfile: "FETCH" is not an instruction`,
	"FROM --platform=linux/s390x a":           "only for linux/amd64",
	"FROM a\nRUN <<EOF\nb\nEOF":               "here-documents",
	"FROM a\nRUN --network=host b":            "--network is not supported",
	"FROM a\nRUN --mount=from=private b":      "--mount is not supported",
	"FROM a\nADD --from=private b c":          "--from is not supported",
	"FROM a\nCOPY --from=a --from=b c d":      "--from is not supported",
	"FROM a\nCOPY --fr\"om\"=private b c":     "denied",
	"FROM a\nCOPY --chown=\"1 --from=b\" c d": "--chown takes",
	"FROM a\nCOPY --from=0 b c":               "not an earlier stage",
	"FROM a\nCOPY b":                          "a source and a destination",
	"FROM a\nRUN b \\\\\nFROM c":              "nor end with",
	"FROM restarting":                         "FROM cannot be a trigger",
	"FROM a\nENV b=${c//d/$c}":                "needs BuildKit",
	"FROM a\nENV b=c" + strings.Repeat("\nENV b=$b$b", 60): "expand to more than",
	"FROM a" + strings.Repeat("\nRUN b", 1000):             "more than 1000 instructions",
}

func TestRefusals(t *testing.T) {
	for text, want := range refusals {
		_, err := dockerfile.Rewrite(text, dockerfile.Options{Platform: "linux/amd64"}, inputs)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}

	if _, err := dockerfile.Rewrite("FROM private", dockerfile.Options{}, inputs); !errors.Is(err, errDenied) {
		t.Errorf("the cause is lost in %v", err)
	}

	_, err := dockerfile.Rewrite("FROM a", dockerfile.Options{Env: []string{"A=b\nFROM private"}}, inputs)
	if err == nil || strings.Contains(err.Error(), "private") {
		t.Errorf("a value with a line break gave %v", err)
	}
}

// FuzzRewrite reads each plan back, and checks what the package promises of it.
func FuzzRewrite(f *testing.F) {
	for _, c := range rewrites {
		f.Add(c.text, "A=b")
	}

	for text := range refusals {
		f.Add(text, `A"=\`)
	}

	f.Add("# escape=`\nFROM a\nRUN b `\n c\\\nCOPY d\\e f", "A=`")
	f.Fuzz(func(t *testing.T, text, variable string) {
		plan, err := dockerfile.Rewrite(text, dockerfile.Options{Env: []string{variable}}, inputs)
		if err != nil {
			return
		}

		parsed, err := parser.Parse(strings.NewReader(plan.Text))
		if err != nil {
			return // and neither would the engine run it
		}

		if len(parsed.AST.Children) != len(plan.Steps) {
			t.Fatalf("%d steps in:\n%s", len(plan.Steps), plan.Text)
		}

		hasTrigger := false

		for _, node := range parsed.AST.Children {
			keyword := strings.ToLower(node.Value)
			if hasTrigger = hasTrigger || keyword == "onbuild"; !isSafe(keyword, node) || hasTrigger && keyword == "from" {
				t.Errorf("the plan has %s", node.Original)
			}
		}
	})
}

func isSafe(keyword string, node *parser.Node) bool {
	switch flags := fmt.Sprint(node.Flags); {
	case keyword == "from":
		return regexp.MustCompile(`^(loaded/[\w-]+|stage\d+)$`).MatchString(node.Next.Value)
	case keyword == "copy" && strings.Contains(flags, "--from"):
		return strings.Count(flags, "--from=") == 1 && regexp.MustCompile(`--from=(loaded/[\w-]+|\d+)[ \]]`).MatchString(flags)
	case keyword == "add":
		for source := node.Next; source.Next != nil; source = source.Next {
			if !strings.HasPrefix(source.Value, dockerfile.ContextDir+"/") {
				return false
			}
		}

		return true
	default:
		return keyword == "copy" || keyword == "healthcheck" || len(node.Flags) == 0
	}
}
