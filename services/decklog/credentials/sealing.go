package credentials

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/decklog/decklog/events/seal"
)

// AddSealKey puts a new key last in seal.key, unless that has several already. It returns the file's keys.
func (d Dir) AddSealKey() (keys *seal.Key, added bool, err error) {
	err = d.exclusively(func() error {
		lines, err := d.sealKeyLines()
		if added = len(lines) == 1; !added {
			return err
		}
		return d.replace(sealKeyFile, secretMode, slices.Concat(lines[0].text, seal.Generate()))
	})
	if err != nil {
		return nil, false, err
	}
	keys, err = d.SealKey()
	return keys, added, err
}

// RetireSealKeys leaves seal.key with only its last key, which must have the given fingerprint. Each of the others
// moves to a file of its own, for the sake of older backups. It returns the paths of those.
func (d Dir) RetireSealKeys(keep string) (retired []string, err error) {
	err = d.exclusively(func() error {
		lines, err := d.sealKeyLines()
		if err != nil {
			return err
		}
		last := lines[len(lines)-1]
		if last.fingerprint != keep {
			return fmt.Errorf("the database seals with key %s, and the last in %s is %s; run `decklog keys switch` first",
				keep, d.Path(sealKeyFile), last.fingerprint)
		}
		for _, line := range lines {
			if line.fingerprint == keep {
				continue
			}
			name := "retired-" + line.fingerprint + ".key"
			if err := d.replace(name, secretMode, line.text); err != nil {
				return err
			}
			retired = append(retired, d.Path(name))
		}
		return d.replace(sealKeyFile, secretMode, last.text)
	})
	return retired, err
}

type sealKeyLine struct {
	text        []byte
	fingerprint string
}

// sealKeyLines returns at least one line, or an error.
func (d Dir) sealKeyLines() ([]sealKeyLine, error) {
	content, err := d.read(sealKeyFile)
	if err != nil {
		return nil, err
	}
	var lines []sealKeyLine
	for digits := range bytes.FieldsSeq(content) {
		key, err := seal.Parse(digits)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", d.Path(sealKeyFile), err)
		}
		lines = append(lines, sealKeyLine{slices.Concat(digits, []byte("\n")), key.Fingerprint()})
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s is empty", d.Path(sealKeyFile))
	}
	return lines, nil
}
