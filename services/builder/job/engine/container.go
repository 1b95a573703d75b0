package engine

import (
	"context"
	"fmt"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

const (
	cpuPeriod = 100_000 // microseconds
	// Socket is where a container that is given the engine's socket finds it.
	Socket = "/var/run/docker.sock"
)

// Box is what confines a build's containers.
type Box struct {
	Lease    Lease
	Network  string
	MilliCPU int64
	// Weight is the build's claim when processors are short, in thousandths of one. Zero is the engine's default.
	Weight    int64
	Memory    int64
	Processes int64
	// Disk bounds a container's files, with its image's.
	Disk int64
}

// The kernel takes no less than a millisecond, and no fewer than two shares.
func (b Box) quota() int64 { return max(b.MilliCPU*cpuPeriod/1000, 1000) }

func (b Box) shares() int64 {
	if b.Weight == 0 {
		return 0
	}

	return max(b.Weight*1024/1000, 2)
}

// Process is what a container runs. What is left out is as its image has it.
type Process struct {
	Image         string
	Command, Args []string
	Env           []string
	User          string
	Stdin         io.Reader
	// EngineSocket, a path on the engine's machine, gives the container all power over that machine.
	EngineSocket string
}

// Container lasts until its lease is released.
type Container struct {
	client *client.Client
	id     string
	box    Box
	stdin  io.Reader
}

// Create makes a container that cannot gain privileges. If its user is root, that has only the rights over files and
// users which installing software takes.
func (e Engine) Create(ctx context.Context, box Box, process Process) (*Container, error) {
	host := &container.HostConfig{
		NetworkMode: container.NetworkMode(box.Network), LogConfig: container.LogConfig{Type: "none"},
		SecurityOpt: []string{"no-new-privileges"}, CapDrop: []string{"ALL"},
		CapAdd: []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"},
		Resources: container.Resources{
			Memory: box.Memory, MemorySwap: box.Memory, PidsLimit: &box.Processes,
			CPUPeriod: cpuPeriod, CPUQuota: box.quota(), CPUShares: box.shares(),
		},
	}
	if process.EngineSocket != "" {
		host.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: process.EngineSocket, Target: Socket}}
	}

	// A request that is given up may still make a container, after the release has looked for it.
	settled, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
	defer cancel()

	created, err := e.Client.ContainerCreate(settled, client.ContainerCreateOptions{HostConfig: host, Config: &container.Config{
		Image: process.Image, Entrypoint: process.Command, Cmd: process.Args, Env: process.Env, User: process.User,
		OpenStdin: process.Stdin != nil, StdinOnce: process.Stdin != nil,
		Labels: map[string]string{LeaseLabel: string(box.Lease)},
	}})

	return &Container{e.Client, created.ID, box, process.Stdin}, err
}

// Put unpacks a tar archive at the container's root, and closes it.
func (c *Container) Put(ctx context.Context, archive io.ReadCloser) error {
	defer archive.Close()

	_, err := c.client.CopyToContainer(ctx, c.id, client.CopyToContainerOptions{DestinationPath: "/", Content: archive})

	return err
}

// Get returns a tar archive of a file or a folder, or of what is in a folder whose path ends with "/.".
func (c *Container) Get(ctx context.Context, path string) (io.ReadCloser, error) {
	reply, err := c.client.CopyFromContainer(ctx, c.id, client.CopyFromContainerOptions{SourcePath: path})

	return reply.Content, err
}

// ExitError is the end of a command that has failed.
type ExitError struct {
	Code        int
	OutOfMemory bool
}

func (e *ExitError) Error() string {
	switch {
	case e.OutOfMemory:
		return "it ran out of memory"
	case e.Code == 137:
		return "it was killed (exit status 137), as a command that passes the memory limit is"
	default:
		return fmt.Sprint("exit status ", e.Code)
	}
}

// Run runs the container to its end. If ctx ends first, the container runs on until its lease is released.
func (c *Container) Run(ctx context.Context, stdout, stderr io.Writer) error {
	ctx, watched := startWatch(ctx, c.client, c.box)
	defer watched.end(nil)

	watched.running.Store(&c.id)

	return causeOf(ctx, c.run(ctx, stdout, stderr))
}

func (c *Container) run(ctx context.Context, stdout, stderr io.Writer) error {
	streams, err := c.client.ContainerAttach(ctx, c.id, client.ContainerAttachOptions{
		Stream: true, Stdin: c.stdin != nil, Stdout: true, Stderr: true,
	})
	if err != nil {
		return err
	}
	defer streams.Close()
	defer context.AfterFunc(ctx, streams.Close)()

	if _, err := c.client.ContainerStart(ctx, c.id, client.ContainerStartOptions{}); err != nil {
		return err
	}

	if c.stdin != nil {
		go func() {
			_, _ = io.Copy(streams.Conn, c.stdin) // a command need not read it all
			_ = streams.CloseWrite()
		}()
	}

	if _, err := stdcopy.StdCopy(stdout, stderr, streams.Reader); err != nil {
		return err
	}

	return c.outcome(ctx)
}

func (c *Container) outcome(ctx context.Context) error {
	wait := c.client.ContainerWait(ctx, c.id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})

	select {
	case err := <-wait.Error:
		return err
	case ended := <-wait.Result:
		if ended.StatusCode == 0 {
			return nil
		}

		found, err := c.client.ContainerInspect(ctx, c.id, client.ContainerInspectOptions{})

		return &ExitError{Code: int(ended.StatusCode), OutOfMemory: err == nil && found.Container.State.OOMKilled}
	}
}

// Commit returns the id of an image of the container as it stands, with this user and these arguments.
func (c *Container) Commit(ctx context.Context, user string, args []string) (string, error) {
	committed, err := c.client.ContainerCommit(ctx, c.id, client.ContainerCommitOptions{
		Reference: c.box.Lease.Image(c.id), Config: &container.Config{User: user, Cmd: args},
	})

	return committed.ID, err
}
