package harness

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const defaultPageSize, maxPageSize = 100, 1000

type page[T any] struct {
	Content       []T  `json:"content"`
	TotalPages    int  `json:"totalPages"`
	TotalItems    int  `json:"totalItems"`
	PageItemCount int  `json:"pageItemCount"`
	PageSize      int  `json:"pageSize"`
	PageIndex     int  `json:"pageIndex"`
	Empty         bool `json:"empty"`
}

// pageBounds checks which page is asked for, and fills in its size.
func pageBounds(index, size int) (checkedIndex, checkedSize int, err error) {
	if index < 0 || index > math.MaxInt32 || size < 0 || size > maxPageSize {
		return 0, 0, apierrors.NewBadRequest(fmt.Sprintf("pageIndex must not be negative, and pageSize at most %d", maxPageSize))
	}

	return index, cmp.Or(size, defaultPageSize), nil
}

// newPage returns one page of so many items in all.
func newPage[T any](content []T, total, index, size int) page[T] {
	if content == nil {
		content = []T{}
	}

	return page[T]{content, (total + size - 1) / size, total, len(content), size, index, len(content) == 0}
}

// pageOf cuts a page from all the items. One past the end is empty.
func pageOf[T any](items []T, index, size int) page[T] {
	return newPage(items[min(index*size, len(items)):min((index+1)*size, len(items))], len(items), index, size)
}

// search is what a list asks for.
type search struct {
	harness.Address

	Term      string `json:"searchTerm"`
	PageIndex int    `json:"pageIndex"`
	PageSize  int    `json:"pageSize"`
}

func searchOf(call *pipeline.Call) (*search, error) {
	index, badIndex := strconv.Atoi(cmp.Or(call.QueryParam("pageIndex"), "0"))
	size, badSize := strconv.Atoi(cmp.Or(call.QueryParam("pageSize"), "0"))

	if badIndex != nil || badSize != nil {
		return nil, apierrors.NewBadRequest("pageIndex and pageSize must be whole numbers")
	}

	return &search{addressOf(call), call.QueryParam("searchTerm"), index, size}, nil
}

// found returns the page of the entities that pass a filter and have the term in one of their words, the first of which is
// the name. An exact name comes first, since the provider looks at every other page only.
func found[Body, Reply any](
	call *pipeline.Call, asked *search, collection harness.Collection[Body],
	words func(*harness.Entity[Body]) []string, passes func(*harness.Entity[Body]) bool, show func(harness.Entity[Body]) Reply,
) (none page[Reply], err error) {
	index, size, err := pageBounds(asked.PageIndex, asked.PageSize)
	if err != nil {
		return none, err
	}

	listed, err := collection.List(call.Reader(), asked.Address)
	if err != nil {
		return none, err
	}

	type match struct {
		order  string
		entity harness.Entity[Body]
	}

	var matches []match

	term := strings.ToLower(asked.Term)
	hasTerm := func(word string) bool { return strings.Contains(strings.ToLower(word), term) }

	for _, entity := range listed {
		if all := append(words(&entity), entity.Identifier); passes(&entity) && slices.ContainsFunc(all, hasTerm) {
			matches = append(matches, match{strconv.FormatBool(all[0] != asked.Term) + strings.ToLower(all[0]), entity})
		}
	}

	slices.SortStableFunc(matches, func(a, b match) int { return strings.Compare(a.order, b.order) })

	var content []Reply
	for _, match := range pageOf(matches, index, size).Content {
		content = append(content, show(match.entity))
	}

	return newPage(content, len(matches), index, size), nil
}

func withTags(name string, tags map[string]string) []string {
	words := append(make([]string, 0, len(tags)+1), name)
	for key, value := range tags {
		words = append(words, key+":"+value)
	}

	return words
}
