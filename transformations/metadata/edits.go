package metadata

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// edits is what to do to labels, or to annotations.
type edits struct {
	Set  map[string]string `json:"set"`
	Drop []string          `json:"drop"`
}

// protected matches the keys by which wsync and Kubernetes' controllers know
// their objects.
var protected = []string{
	marks.Prefix + "*", "batch.kubernetes.io/*", "statefulset.kubernetes.io/*", "apps.kubernetes.io/*",
	"controller-uid", "job-name", "pod-template-hash", "pod-template-generation", "controller-revision-hash",
}

func (e edits) validate(checkValue func(string) []string) error {
	for _, key := range slices.Sorted(maps.Keys(e.Set)) {
		if problems := append(checkKey(key), checkValue(e.Set[key])...); len(problems) > 0 {
			return fmt.Errorf("set[%s]: %s", key, problems[0])
		}
	}
	for i, pattern := range e.Drop {
		problems := checkKey(pattern)
		if prefix, open := strings.CutSuffix(pattern, "*"); open {
			problems = checkKey(prefix + "x")
		}
		if len(problems) > 0 {
			return fmt.Errorf("drop[%d]: %s", i, problems[0])
		}
	}
	return nil
}

func checkKey(key string) []string {
	if naming.Matches(protected, key) {
		return []string{"the key belongs to wsync or to Kubernetes' controllers"}
	}
	return validation.IsQualifiedName(key)
}

func (e edits) drops(key string) bool {
	return naming.Matches(e.Drop, key) && !naming.Matches(protected, key)
}

// changes reports whether an existing entry would go or get another value.
func (e edits) changes(key string, value any) bool {
	if wanted, set := e.Set[key]; set {
		return value != wanted
	}
	return e.drops(key)
}

func (e edits) apply(obj fields.Map, field string) {
	if entries := fields.Object(obj, "metadata", field); len(entries) > 0 {
		maps.DeleteFunc(entries, func(key string, _ any) bool { return e.drops(key) })
		if len(entries) == 0 {
			fields.Remove(obj, "metadata", field)
		}
	}
	for key, value := range e.Set {
		fields.Set(obj, value, "metadata", field, key)
	}
}
