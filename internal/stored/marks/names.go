package marks

import (
	"strings"

	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// Annotations on a copy.
const (
	// Warnings says where the copy does not do what its original asks for.
	Warnings = Prefix + "warnings"
	// Confined is "true" once the namespaces and addresses that a copy names have all been
	// checked. A copy without it is from a release that took them as written.
	Confined = Prefix + "confined"
)

// NamespaceLabelPrefix starts each key that NamespaceLabel returns.
const NamespaceLabelPrefix = Prefix + "label-"

// NamespaceLabel returns the key under which a mapped namespace has a label of the
// workspace's. Selectors can find it there, and it grants nothing in the cluster.
func NamespaceLabel(key string) string {
	readable := key[strings.LastIndex(key, "/")+1:]
	return NamespaceLabelPrefix + readable[:min(len(readable), 40)] + "-" + naming.Hash(key)
}
