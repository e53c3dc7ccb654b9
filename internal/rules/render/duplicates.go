package render

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// mergeRepeats removes the repeated list items that a plain create accepts and a
// server-side apply does not, wherever that leaves the pod's meaning as it is.
func mergeRepeats(spec fields.Map) error {
	dropIdentical(spec, "imagePullSecrets")
	dropIdentical(spec, "hostAliases")
	for _, container := range fields.Containers(spec) {
		dropIdentical(container, "ports")
		if err := keepLastVariables(container); err != nil {
			return err
		}
	}
	return nil
}

func dropIdentical(parent fields.Map, list string) {
	var seen []fields.Map
	fields.DeleteItems(parent, list, func(item fields.Map) bool {
		repeated := slices.ContainsFunc(seen, func(earlier fields.Map) bool { return reflect.DeepEqual(earlier, item) })
		seen = append(seen, item)
		return repeated
	})
}

// keepLastVariables drops each variable that a later one of its name overrides.
func keepLastVariables(container fields.Map) error {
	env := fields.Objects(container, "env")
	last := lastIndexes(env)
	for i, entry := range env {
		name := fields.String(entry, "name")
		for _, between := range env[i+1 : last[name]+1] {
			if strings.Contains(fields.String(between, "value"), "$("+name+")") {
				return fmt.Errorf("container %q sets the variable %s twice and uses its first value; give one of them another name", fields.String(container, "name"), name)
			}
		}
	}
	dropOverridden(container)
	return nil
}

func lastIndexes(env []fields.Map) map[string]int {
	last := map[string]int{}
	for i, entry := range env {
		last[fields.String(entry, "name")] = i
	}
	return last
}

func dropOverridden(container fields.Map) {
	last, index := lastIndexes(fields.Objects(container, "env")), -1
	fields.DeleteItems(container, "env", func(entry fields.Map) bool {
		index++
		return last[fields.String(entry, "name")] != index
	})
}
