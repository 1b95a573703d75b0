package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/decklog/decklog/services/builder"
	"github.com/decklog/decklog/services/builder/registry"
)

// registryAccess says how a builder reaches registries. It never turns to ~/.docker, which has its operator's logins.
type registryAccess struct {
	authFile, registryCAFile string
	insecure                 []string
}

func (a *registryAccess) addRegistries(flags *pflag.FlagSet) {
	flags.StringVar(&a.authFile, "registry-auth-file", "", "config.json `file` with a login for the installation's registry")
	flags.StringVar(&a.registryCAFile, "registry-ca-file", "", "PEM `file` of registries' authorities; the system's if unset")
	flags.StringSliceVar(&a.insecure, "insecure-registry", nil,
		"`hosts` that may speak plain HTTP or show any certificate, each with its port, separated by commas")
}

func (a *registryAccess) configureRegistries(config *builder.Config) (err error) {
	reach := registry.Config{Insecure: a.insecure}
	if a.registryCAFile != "" {
		if reach.Authorities, err = cert.NewPool(a.registryCAFile); err != nil {
			return fmt.Errorf("--registry-ca-file: %w", err)
		}
	}
	if config.Registries = registry.New(reach); a.authFile != "" {
		config.Logins = a.logins
		_, err = a.logins()
	}
	return err
}

// logins reads the file for each build, so that it can be replaced.
func (a *registryAccess) logins() (registry.Keychain, error) {
	content, err := os.ReadFile(a.authFile)
	if err != nil {
		return nil, fmt.Errorf("--registry-auth-file: %w", err)
	}
	keys, err := registry.KeysOf(&corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: content}})
	if err != nil || len(keys.Values()) == 0 {
		return nil, errors.New(`--registry-auth-file must be JSON with a login under "auths"; credential helpers are not run`)
	}
	return keys, nil
}
