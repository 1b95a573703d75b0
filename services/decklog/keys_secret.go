package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/decklog/decklog/services/decklog/credentials"
)

// keysSecret keeps the files of a data directory in a Kubernetes Secret, which the services mount. The Secret has no
// owner, so that it outlives the release that made it.
type keysSecret struct {
	client *rest.RESTClient
	// stored has no resourceVersion until the Secret exists.
	stored corev1.Secret
	// dir is a working copy. It is always a new directory, so no key is ever overwritten by the Secret's.
	dir credentials.Dir
}

// openKeysSecret copies the Secret, if there is one, into an empty directory. It finds the cluster and the namespace
// as kubectl would: those of the kubeconfig, or else those of the pod.
func openKeysSecret(ctx context.Context, name string, dir credentials.Dir) (*keysSecret, error) {
	secret := &keysSecret{dir: dir}
	secret.stored.Name = name
	if err := secret.connect(); err != nil {
		return nil, fmt.Errorf("find the cluster of --keys-secret: %w", err)
	}

	err := secret.at(secret.client.Get()).Name(name).Do(ctx).Into(&secret.stored)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read %s: %w", secret, err)
	}
	for file, content := range secret.stored.Data {
		if err := os.WriteFile(dir.Path(file), content, 0o600); err != nil {
			return nil, fmt.Errorf("copy %s: %w", secret, err)
		}
	}
	return secret, nil
}

func (s *keysSecret) connect() (err error) {
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
	if s.stored.Namespace, _, err = loaded.Namespace(); err != nil {
		return err
	}
	config, err := loaded.ClientConfig()
	if err != nil {
		return err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	s.client, err = rest.RESTClientFor(config)
	return err
}

func (s *keysSecret) String() string { return "the Secret " + s.stored.Namespace + "/" + s.stored.Name }

func (s *keysSecret) at(request *rest.Request) *rest.Request {
	return request.Namespace(s.stored.Namespace).Resource("secrets")
}

// save stores the working copy. Of two processes that race, the second fails here, before it has used its keys.
func (s *keysSecret) save(ctx context.Context) error {
	entries, err := os.ReadDir(string(s.dir))
	if err != nil {
		return fmt.Errorf("list the keys: %w", err)
	}
	next := s.stored.DeepCopy()
	next.Data = map[string][]byte{}
	for _, entry := range entries {
		if next.Data[entry.Name()], err = os.ReadFile(s.dir.Path(entry.Name())); err != nil {
			return fmt.Errorf("read the keys: %w", err)
		}
	}
	if maps.EqualFunc(next.Data, s.stored.Data, slices.Equal) {
		return nil
	}

	request := s.at(s.client.Post())
	if next.ResourceVersion != "" {
		request = s.at(s.client.Put()).Name(next.Name)
	}
	if err := request.Body(next).Do(ctx).Into(&s.stored); err != nil {
		return fmt.Errorf("write %s: %w", s, err)
	}
	return nil
}
