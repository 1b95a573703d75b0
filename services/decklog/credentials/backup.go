package credentials

import (
	"errors"
	"io/fs"

	"github.com/decklog/decklog/events/seal"
)

// witnessFile is no credential, but must outlive the database as they do.
const witnessFile = "witness.json"

// WitnessPath is where what is known of the log is kept, outside the database.
func (d Dir) WitnessPath() string { return d.Path(witnessFile) }

// Witness reads that file, and returns nil if there is none.
func (d Dir) Witness() ([]byte, error) {
	content, err := d.read(witnessFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// WriteWitness replaces it.
func (d Dir) WriteWitness(content []byte) error { return d.replace(witnessFile, secretMode, content) }

// Keys returns, by name, the files that a recovery cannot make again: the sealing key and the authority.
func (d Dir) Keys() (map[string][]byte, error) {
	files, names := map[string][]byte{}, []string{sealKeyFile}
	if d.has(caKeyFile) {
		names = append(names, caKeyFile, caFile)
	}
	for _, name := range names {
		content, err := d.read(name)
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	return files, nil
}

// SealKeyOr reads the directory's sealing key or, if it has none, the one among what [Dir.Keys] returned.
func (d Dir) SealKeyOr(files map[string][]byte) (*seal.Key, error) {
	if content := files[sealKeyFile]; content != nil && !d.has(sealKeyFile) {
		return seal.Parse(content)
	}
	return d.SealKey()
}

// Adopt writes those of what [Dir.Keys] returned that the directory lacks. It replaces nothing.
func (d Dir) Adopt(files map[string][]byte) error {
	adopt := func(name string, mode fs.FileMode) error {
		if files[name] == nil {
			return nil
		}
		return d.writeOnce(name, mode, func() ([]byte, error) { return files[name], nil })
	}
	if err := adopt(sealKeyFile, secretMode); err != nil || d.has(caFile) {
		return err
	}
	if err := adopt(caKeyFile, secretMode); err != nil {
		return err
	}
	// The certificate is of use only beside its own key.
	if key, _ := d.read(caKeyFile); string(key) != string(files[caKeyFile]) {
		return nil
	}
	return adopt(caFile, publicMode)
}
