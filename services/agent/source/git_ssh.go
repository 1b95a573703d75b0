package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"
)

// overSSH runs git-upload-pack on the server, and lets talk use its input and output.
func (c *connection) overSSH(ctx context.Context, talk func(in io.Writer, out io.Reader) error) error {
	// The path is an argument of a command over there.
	path := c.url.Path
	if strings.HasPrefix(path, "-") {
		return errors.New("the path may not begin with a dash")
	} else if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}

	config, err := c.sshConfig()
	if err != nil {
		return err
	}

	conn, err := c.dialSSH(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	secured, channels, requests, err := ssh.NewClientConn(conn, hostAndPort(c.url), config)
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") { // it has no type
		return fmt.Errorf("%w: the server does not accept this sshPrivateKey for the user %q", ErrDenied, config.User)
	} else if err != nil {
		return err
	}

	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return err
	}

	return converse(session, uploadPack+" '"+strings.ReplaceAll(path, "'", `'\''`)+"'", talk)
}

// converse adds to a failure what the command complained of, such as that there is no such repository.
func converse(session *ssh.Session, command string, talk func(in io.Writer, out io.Reader) error) error {
	in, inErr := session.StdinPipe()
	out, outErr := session.StdoutPipe()
	complaints, complaintsErr := session.StderrPipe()

	if err := errors.Join(inErr, outErr, complaintsErr, session.Start(command)); err != nil {
		return err
	}

	err := talk(in, out)
	_ = session.Close()

	if err != nil {
		if said, _ := io.ReadAll(io.LimitReader(complaints, maxErrorLength)); len(said) > 0 {
			return fmt.Errorf("the server said %q: %w", strings.TrimSpace(string(said)), err)
		}
	}

	return err
}

func (c *connection) dialSSH(ctx context.Context) (net.Conn, error) {
	var (
		through *url.URL
		err     error
	)

	// The proxies of the environment are for HTTP.
	if c.Repository.Proxy != "" {
		if through, err = c.proxyFor(ctx, &url.URL{Scheme: "https", Host: hostAndPort(c.url)}); err != nil {
			return nil, err
		}
	}

	if through == nil {
		return c.network.DialContext(ctx, "tcp", hostAndPort(c.url))
	}

	dialer, _ := proxy.FromURL(through, c.network)

	socks, supported := dialer.(proxy.ContextDialer)
	if !supported {
		return nil, errors.New("the proxy of an SSH repository must be a socks5:// one")
	}

	return socks.DialContext(ctx, "tcp", hostAndPort(c.url))
}

func (c *connection) sshConfig() (*ssh.ClientConfig, error) {
	settings := &c.Repository

	signer, err := ssh.ParsePrivateKey([]byte(settings.SSHPrivateKey))
	if err != nil {
		return nil, errors.New("sshPrivateKey is not a private key in PEM without a passphrase")
	}

	config := &ssh.ClientConfig{User: settings.Username, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}

	if settings.Insecure || settings.InsecureIgnoreHostKey {
		config.HostKeyCallback = ssh.InsecureIgnoreHostKey() //nolint:gosec // the repository's owner asked for it

		return config, nil
	}

	known, err := c.knownHosts()
	if err != nil {
		return nil, fmt.Errorf("reading the known hosts: %w", err)
	}

	place := cmp.Or(c.KnownHostsPlace, "the ConfigMap argocd-ssh-known-hosts-cm")

	// A server has several keys, and must be asked for one that we know.
	config.HostKeyAlgorithms = known.HostKeyAlgorithms(hostAndPort(c.url))
	config.HostKeyCallback = func(host string, address net.Addr, key ssh.PublicKey) error {
		err := known.HostKeyCallback()(host, address, key)
		shown := fmt.Sprintf("the host key of %s (%s %s)", knownhosts.Normalize(host), key.Type(), ssh.FingerprintSHA256(key))

		switch {
		case knownhosts.IsHostUnknown(err):
			return fmt.Errorf("%s is not known: add it to %s", shown, place)
		case knownhosts.IsHostKeyChanged(err):
			return fmt.Errorf("%s differs from the one in %s", shown, place)
		default:
			return err
		}
	}

	return config, nil
}

// knownHosts passes over malformed lines, as OpenSSH does. The library reads only files.
func (c *connection) knownHosts() (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp(c.cache.dir, "known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())

	var sound strings.Builder

	for line := range strings.Lines(c.KnownHosts) {
		if _, _, key, _, _, _ := ssh.ParseKnownHosts([]byte(line)); key != nil {
			sound.WriteString(line)
		}
	}

	_, err = file.WriteString(sound.String())
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}

	return knownhosts.NewDB(file.Name())
}
