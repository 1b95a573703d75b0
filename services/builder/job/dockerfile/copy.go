package dockerfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// chown admits nothing that could end the option and begin another.
var chown = regexp.MustCompile(`^--chown=[\w$:{}.-]+$`)

// copy rewrites COPY and ADD.
func (r *rewriter) copy(keyword string, node *parser.Node) error {
	words, shown := wordsOf(node), strings.TrimSpace(node.Original)
	if len(words) < 2 {
		return fmt.Errorf("%s takes a source and a destination", node.Value)
	}

	flags, fromImage, err := r.copyFlags(keyword, node.Flags)
	if err != nil {
		return err
	}

	if fromImage {
		return r.emit(copyLine(keyword, flags, words), shown)
	}

	var own []string

	sources, destination := words[:len(words)-1], words[len(words)-1]

	for _, source := range sources {
		url, err := r.expand(source, r.current().env, r.current().args)
		if err != nil {
			return err
		}

		if keyword == command.Copy || !strings.HasPrefix(url, "http://") && !strings.HasPrefix(url, "https://") {
			own = append(own, ContextDir+"/"+source)

			continue
		}

		folder, err := r.Download(url)
		if err != nil {
			return err
		}

		// ADD does not unpack what it downloads, and neither does COPY.
		if err := r.emit(copyLine(command.Copy, flags, []string{folder + "/*", destination}), shown); err != nil {
			return err
		}
	}

	if len(own) == 0 {
		return nil
	}

	return r.emit(copyLine(keyword, flags, append(own, destination)), shown)
}

func copyLine(keyword string, flags, words []string) string {
	list, _ := json.Marshal(words) //nolint:errchkjson // they are strings

	return strings.Join(append(append([]string{strings.ToUpper(keyword)}, flags...), string(list)), " ")
}

func (r *rewriter) copyFlags(keyword string, given []string) (flags []string, fromImage bool, err error) {
	for _, flag := range given {
		switch word, isFrom := strings.CutPrefix(flag, "--from="); {
		case isFrom && keyword == command.Copy && !fromImage:
			origin, err := r.origin(word)
			if err != nil {
				return nil, false, err
			}

			flags, fromImage = append(flags, "--from="+origin), true
		case chown.MatchString(flag):
			flags = append(flags, flag)
		case strings.HasPrefix(flag, "--chown"):
			return nil, false, errors.New("--chown takes USER or USER:GROUP")
		case flag == "--link": // only a matter of caching
		default:
			return nil, false, unsupported(flag)
		}
	}

	return flags, fromImage, nil
}

// origin names a stage by its number, which the engine never takes for an image.
func (r *rewriter) origin(word string) (string, error) {
	name, err := r.expand(word, r.current().env, r.current().args, r.global)
	if err != nil {
		return "", err
	}

	index, err := strconv.Atoi(name)
	if err != nil {
		if index = indexOf(r.stages, name); index < 0 {
			base, err := r.image(name)

			return base.Name, err
		}
	}

	if index < 0 || index >= len(r.stages)-1 {
		return "", fmt.Errorf("--from=%s is not an earlier stage", name)
	}

	return strconv.Itoa(index), nil
}
