package servers

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"syscall"

	etcd "go.etcd.io/etcd/client/v3"
)

// putsPerTransaction is within etcd's limit of 128.
const putsPerTransaction = 100

// Store writes objects straight to etcd, many times faster than kube-apiserver would. Each is as kube-apiserver
// stores it, under a key such as GROUP/RESOURCE/NAMESPACE/NAME.
func (p *Peer) Store(ctx context.Context, objects iter.Seq2[string, []byte]) error {
	client, err := etcd.NewFromURL(p.etcdURL)
	if err != nil {
		return fmt.Errorf("connect to etcd: %w", err)
	}
	defer client.Close()

	var puts []etcd.Op
	for key, object := range objects {
		puts = append(puts, etcd.OpPut("/registry/"+key, string(object)))
	}
	for batch := range slices.Chunk(puts, putsPerTransaction) {
		if _, err := client.Txn(ctx).Then(batch...).Commit(); err != nil {
			return fmt.Errorf("write to etcd: %w", err)
		}
	}
	return nil
}

// Drain ends the peer and keeps its data. Only etcd has any, so only etcd is given time.
func (p *Peer) Drain() error {
	for _, process := range p.processes[1:] {
		process.Kill()
	}
	p.processes[0].Signal(syscall.SIGTERM)
	<-p.processes[0].Exited()
	return nil
}

// Restart starts the same processes on the same ports after Drain, and returns once the peer is ready.
func (p *Peer) Restart(ctx context.Context) error {
	for i, ended := range p.processes {
		started, err := startProcess(ctx, p.dir, ended.command.Path, ended.command.Args[1:]...)
		if err != nil {
			return err
		}
		p.processes[i] = started
	}
	return p.apiServer().Await(ctx, func(ctx context.Context) error { return p.Answers(ctx, "/readyz") })
}
