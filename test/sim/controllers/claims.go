package controllers

import (
	"slices"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
)

const claimProtection = "kubernetes.io/pvc-protection"

// ProtectClaim is the admission that keeps a new PVC for as long as a pod uses it.
func ProtectClaim(k key, old *object, content fields.Map) {
	if metadata := fields.Object(content, "metadata"); k.Resource == apiserver.Claims && old == nil && !slices.Contains(fields.List(metadata, "finalizers"), any(claimProtection)) {
		metadata["finalizers"] = append(slices.Clone(fields.List(metadata, "finalizers")), claimProtection)
	}
}

func claimsOf(pod *object) (claims []key) {
	for _, volume := range fields.Objects(pod.Content, "spec", "volumes") {
		if name := fields.String(volume, "persistentVolumeClaim", "claimName"); name != "" {
			claims = append(claims, key{Resource: apiserver.Claims, Namespace: pod.Namespace, Name: name})
		}
	}
	return claims
}

// Users returns the pods that keep a PVC from going.
func Users(server *apiserver.Server, claim *object) []*object {
	return slices.DeleteFunc(server.List(apiserver.Pods, claim.Namespace), func(pod *object) bool {
		return nodeOf(pod) == "" || !slices.Contains(claimsOf(pod), claim.Key)
	})
}

func (m *manager) releaseClaim(claim *object) error {
	if claim.Live() || !claim.HasFinalizer(claimProtection) || len(Users(m.Server, claim)) > 0 {
		return nil
	}
	return m.removeFinalizer(claim, claimProtection)
}

func (m *manager) bindClaim(claim *object) error {
	if claim.Live() && fields.String(claim.Content, "spec", "volumeName") == "" {
		_, err := m.Patch(claim.Key, fields.Map{"spec": fields.Map{"volumeName": "pvc-" + claim.UID}})
		return err
	}
	if claim.Live() {
		return m.setStatus(claim, fields.Map{"phase": "Bound"})
	}
	return m.releaseClaim(claim)
}
