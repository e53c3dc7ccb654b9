// Package podtokens has the empty Secrets in a workspace to which pods' tokens are bound, one
// for each target and ServiceAccount. Deleting such a Secret revokes its tokens.
package podtokens

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Lifetime is that of a bound token, and of the one that Kubernetes gives a pod.
const Lifetime = 365 * 24 * time.Hour

// Separator stands between the target and the account in a bound Secret's marks.Mirror. No
// target has such a name, so every release takes the Secret for another target's mirror, and leaves it alone.
const Separator = ":"

// Secret returns an account's bound Secret. It goes with its target.
func Secret(target string, targetUID types.UID, namespace, account string) *unstructured.Unstructured {
	name := naming.BoundSecret(account, target)
	return kube.Manifest(corev1.SchemeGroupVersion, "Secret", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name,
		Labels:          map[string]string{marks.Target: target},
		Annotations:     map[string]string{marks.Mirror: marks.MirrorRef(target+Separator+account, namespace, name)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SyncTarget", Name: target, UID: targetUID}},
	}})
}

// Account returns the ServiceAccount of a target's bound Secret, and "" for any other Secret or nil.
func Account(secret *unstructured.Unstructured, target string) string {
	account, found := strings.CutPrefix(marks.MirrorTarget(secret), target+Separator)
	if !found || secret.GetName() != naming.BoundSecret(account, target) {
		return ""
	}
	return account
}
