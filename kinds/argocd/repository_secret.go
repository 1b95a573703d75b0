package argocd

import (
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// storedFields yields the fields of a repository that its Secret holds, by their keys there. Those are their names in
// JSON, with few exceptions.
func (s Store) storedFields(repository *message.Repository) iter.Seq2[string, reflect.Value] {
	isTemplate := secretTypes[s.Type].isTemplate

	return func(yield func(string, reflect.Value) bool) {
		for field, value := range reflect.ValueOf(repository).Elem().Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			_, inTemplates := reflect.TypeFor[message.Credentials]().FieldByName(field.Name)

			switch {
			case key == "repo":
				key = urlKey
			case key == "connectionState" || key == "inheritedCreds" || isTemplate && !inTemplates:
				continue
			case isTemplate && strings.HasSuffix(key, "Id"):
				key = strings.TrimSuffix(key, "Id") + "ID"
			}

			if !yield(key, value) {
				return
			}
		}
	}
}

// readRepository returns what a Secret holds. A value that cannot be read is reported in the connection's state.
func (s Store) readRepository(secret *kinds.Record) (repository message.Repository) {
	for key, field := range s.storedFields(&repository) {
		switch text := valueOf(secret, key); {
		case text == "":
		case field.Kind() == reflect.String:
			field.SetString(text)
		case field.Kind() == reflect.Bool:
			flag, err := strconv.ParseBool(text)
			if field.SetBool(flag); err != nil {
				repository.ConnectionState = misconfigured(key + " must be true or false")
			}
		default:
			number, err := strconv.ParseInt(text, 10, 64)
			if field.SetInt(number); err != nil {
				repository.ConnectionState = misconfigured(key + " must be a whole number")
			}
		}
	}

	return repository
}

// repositoryValues has a value for every key, which is empty if the field is not set.
func (s Store) repositoryValues(repository *message.Repository) map[string]string {
	values := map[string]string{}

	for key, field := range s.storedFields(repository) {
		if values[key] = ""; !field.IsZero() {
			values[key] = fmt.Sprint(field.Interface())
		}
	}

	return values
}

// filledFrom returns a repository with a template's value in each field that it leaves unset.
func filledFrom(repository, template message.Repository) message.Repository {
	for field, value := range reflect.ValueOf(&repository).Elem().Fields() {
		if value.IsZero() {
			value.Set(reflect.ValueOf(template).FieldByIndex(field.Index))
		}
	}

	return repository
}
