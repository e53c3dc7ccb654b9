package classes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

var quotas = schema.GroupResource{Resource: "resourcequotas"}

// perClass follows the class in a quota's keys for one storage class.
const perClass = ".storageclass.storage.k8s.io/"

// applyToQuota has a limit follow its class. Of two that meet in one class, the lower holds.
func (m mapping) applyToQuota(hard fields.Map) {
	for _, key := range slices.Sorted(maps.Keys(hard)) {
		class, limited, isPerClass := strings.Cut(key, perClass)
		mapped, found := m.Map[class]
		if !isPerClass || !found || mapped == class {
			continue
		}
		mappedKey := mapped + perClass + limited
		if other, taken := hard[mappedKey]; !taken || isLower(hard[key], other) {
			hard[mappedKey] = hard[key]
		}
		delete(hard, key)
	}
}

func isLower(a, b any) bool {
	first, errFirst := resource.ParseQuantity(fmt.Sprint(a))
	second, errSecond := resource.ParseQuantity(fmt.Sprint(b))
	return errFirst == nil && errSecond == nil && first.Cmp(second) < 0
}
