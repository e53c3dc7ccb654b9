package confine

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

var budgets = schema.GroupResource{Group: "policy", Resource: "poddisruptionbudgets"}

// checkBudget refuses a PodDisruptionBudget that can allow no eviction while all its pods
// are healthy. Any minAvailable but zero can, as the tenant chooses the number of pods.
func (c *confine) checkBudget(spec fields.Map) error {
	const setting = "allowBlockingBudgets"
	switch least, most := spec["minAvailable"], spec["maxUnavailable"]; {
	case c.AllowBlockingBudgets, most != nil && !isZero(most), most == nil && isZero(least):
		return nil
	case most == nil && least != nil:
		return refuse("it sets minAvailable in place of maxUnavailable, and so can block a node's drain", setting)
	}
	return refuse("it needs a maxUnavailable above zero, or it blocks a node's drain", setting)
}

// isZero takes a number or a percentage.
func isZero(amount any) bool {
	if percentage, isText := amount.(string); isText {
		number, err := strconv.Atoi(strings.TrimSuffix(percentage, "%"))
		return err == nil && number == 0
	}
	return amount != nil && fields.Empty(amount)
}
