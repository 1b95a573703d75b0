package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// findPlugin returns the plugin that the source names, or else the first that recognises it, if any does.
func (b *build) findPlugin(ctx context.Context, files *tree) (*Plugin, error) {
	name := cmp.Or(b.job.Source.Plugin, &message.Plugin{}).Name

	for i := range b.config.Plugins {
		plugin := &b.config.Plugins[i]
		if name != "" && name != plugin.Name() {
			continue
		}

		switch applies, err := b.discover(ctx, plugin, files, name != ""); {
		case err != nil:
			return nil, fmt.Errorf("plugin %s: discover: %w", plugin.Name(), err)
		case applies:
			return plugin, nil
		case name != "":
			return nil, fmt.Errorf("the discover rule of plugin %s does not match %s", name, b.job.Folder)
		}
	}

	switch {
	case name != "":
		return nil, fmt.Errorf("the agent's operator has not declared the plugin %q", name)
	case b.job.Source.Plugin != nil:
		return nil, fmt.Errorf("no plugin that the agent's operator has declared recognises %s", b.job.Folder)
	default:
		return nil, nil //nolint:nilnil // the source is for another tool
	}
}

// discover applies a plugin's rule. One without a rule is for the sources that name it.
func (b *build) discover(ctx context.Context, plugin *Plugin, files *tree, named bool) (bool, error) {
	rule := plugin.Spec.Discover

	if pattern := cmp.Or(rule.FileName, rule.Find.Glob); pattern != "" {
		matches, err := files.glob(b.job.Folder, pattern)

		return len(matches) > 0, err
	}

	if len(rule.Find.Command) == 0 {
		return named, nil
	}

	printed, err := b.runPlugin(ctx, plugin, files, Command{rule.Find.Command, rule.Find.Args})
	if _, saidNo := errors.AsType[*exec.ExitError](err); saidNo {
		return false, nil
	}

	return len(bytes.TrimSpace(printed)) > 0, err
}

func (b *build) generate(ctx context.Context, plugin *Plugin, files *tree) ([]byte, error) {
	out := &output{limits: b.limits}

	printed, err := b.runPlugin(ctx, plugin, files, plugin.Spec.Init, plugin.Spec.Generate)
	if err == nil {
		printed, err = document.ToUTF8(printed)
	}

	if err == nil {
		err = b.timed(ctx, func(ctx context.Context) error { return out.addAll(ctx, printed) })
	}

	if err != nil {
		return nil, fmt.Errorf("plugin %s: %w", plugin.Name(), err)
	}

	return out.manifests, nil
}

// runPlugin runs commands in one copy of the repository, and returns what the last of them printed.
func (b *build) runPlugin(
	ctx context.Context, plugin *Plugin, files *tree, commands ...Command,
) (printed []byte, err error) {
	select {
	case b.pluginSlots <- struct{}{}:
		defer func() { <-b.pluginSlots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	home, err := os.MkdirTemp("", "decklog-plugin-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)

	variables, err := b.pluginEnvironment(home)
	if err != nil {
		return nil, err
	}

	copied := filepath.Join(home, "repository")
	if err := copyTree(files, copied, plugin.Spec.PreserveFileMode); err != nil {
		return nil, fmt.Errorf("copying the repository: %w", withoutPath(err))
	}

	for _, command := range commands {
		if len(command.Command) > 0 && err == nil {
			err = b.timed(ctx, func(ctx context.Context) (err error) {
				printed, err = command.run(ctx, filepath.Join(copied, b.job.Folder), variables, b.limits)

				return err
			})
		}
	}

	return printed, err
}

func copyTree(files *tree, to string, executables bool) error {
	if err := os.CopyFS(to, files.FS()); err != nil || executables {
		return err
	}

	copied, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer copied.Close()

	return fs.WalkDir(copied.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}

		return copied.Chmod(name, 0o600)
	})
}

func (c Command) run(ctx context.Context, dir string, variables []string, limits limits) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	overflow := func() { stop(limits.tooLarge()) }
	stdout, stderr := &capture{room: limits.Output, overflow: overflow}, &capture{room: limits.Output, overflow: overflow}

	process := exec.CommandContext(ctx, c.Command[0], slices.Concat(c.Command[1:], c.Args)...) //nolint:gosec // declared
	process.Dir, process.Env, process.SysProcAttr = dir, variables, ownGroup()
	process.Stdout, process.Stderr, process.WaitDelay = stdout, stderr, 5*time.Second
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }

	if err := process.Start(); err != nil {
		return nil, err
	}

	limitMemory(process.Process.Pid, limits.Memory)

	err := process.Wait()
	_ = process.Cancel() // for whatever it left running, if anything

	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		said := bytes.TrimSpace(stderr.data)
		last := discreet(string(said[bytes.LastIndexByte(said, '\n')+1:]))

		return nil, fmt.Errorf("%s: %w: %s", path.Base(c.Command[0]), err, cmp.Or(last, "it printed no reason"))
	default:
		return stdout.data, nil
	}
}

// capture keeps what a process prints, up to a limit.
type capture struct {
	data     []byte
	room     int
	overflow func()
}

func (c *capture) Write(data []byte) (int, error) {
	if c.room -= len(data); c.room < 0 {
		c.overflow()
	} else {
		c.data = append(c.data, data...)
	}

	return len(data), nil
}
