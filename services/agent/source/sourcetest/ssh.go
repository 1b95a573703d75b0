package sourcetest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSH is how a repository is reached over SSH.
type SSH struct {
	URL        string
	PrivateKey string // the only one that is accepted
	KnownHosts string // names one of the server's two keys, and not the one that a client would prefer
}

// Command serves one SSH command.
type Command func(command string, in io.Reader, out, complaints io.Writer) error

// ServeSSH offers the repository over SSH too.
func (g *Git) ServeSSH() SSH {
	g.tb.Helper()

	server := NewSSH(g.tb, func(command string, in io.Reader, out, complaints io.Writer) error {
		if command != "git-upload-pack '/repository.git'" {
			_, err := io.WriteString(complaints, "no such repository\n")

			return err
		}

		return errors.Join(g.advertise(out), g.uploadPack(out, in))
	})
	server.URL += "/repository.git"

	return server
}

// NewSSH starts an SSH server for the user git. Its URL has no path.
func NewSSH(tb Owner, run Command) SSH {
	tb.Helper()

	test := Server{tb: tb}
	clientKey, client := test.newKey()
	_, host := test.newKey()

	preferredKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	test.check(err)
	preferred, err := ssh.NewSignerFromKey(preferredKey)
	test.check(err)

	config := &ssh.ServerConfig{PublicKeyCallback: func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if conn.User() != "git" || !bytes.Equal(key.Marshal(), client.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}

		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)
	config.AddHostKey(preferred)

	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	test.check(err)
	tb.Cleanup(func() { listener.Close() })

	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}

			go serveSSH(conn, config, run)
		}
	}()

	address := listener.Addr().String()

	return SSH{"ssh://git@" + address, clientKey, knownhosts.Line([]string{address}, host.PublicKey()) + "\n"}
}

func (s *Server) newKey() (string, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	s.check(err)
	signer, err := ssh.NewSignerFromKey(key)
	s.check(err)
	block, err := ssh.MarshalPrivateKey(key, "")
	s.check(err)

	return string(pem.EncodeToMemory(block)), signer
}

func serveSSH(conn net.Conn, config *ssh.ServerConfig, run Command) {
	defer conn.Close()

	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}

	go ssh.DiscardRequests(global)

	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}

		var exec struct{ Command string }

		request := <-requests
		if request != nil && ssh.Unmarshal(request.Payload, &exec) == nil && request.Reply(true, nil) == nil {
			_ = run(exec.Command, channel, channel, channel.Stderr()) // the client reports what it missed
		}

		channel.Close()
	}
}
