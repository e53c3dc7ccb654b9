package kinds

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// Mirroring says whether a kind's objects are shown in the workspace.
type Mirroring int

// The choices.
const (
	Mirrored Mirroring = iota
	// MirroredIfAllowed kinds hold secrets, or would take effect in the workspace.
	MirroredIfAllowed
	// NeverMirrored kinds would grant rights in the workspace.
	NeverMirrored
)

// Revision describes a kind whose objects each keep one version of their owner's
// pod template.
type Revision struct {
	// Annotation numbers the versions, and HashLabel is added to the template.
	Annotation, HashLabel string
}

// showPod removes what a workspace would refuse or act on. Without a node, a Pod
// is deleted at once; with one it would wait for a kubelet.
func showPod(body fields.Map) error {
	spec := fields.Object(body, "spec")
	for _, field := range []string{"nodeName", "ephemeralContainers", "priorityClassName", "runtimeClassName", "schedulingGates"} {
		delete(spec, field)
	}
	fields.Set(body, false, "spec", "automountServiceAccountToken")
	return preparePod(body, nil)
}

// showJob keeps the selector that the mirrors of the Job's pods match.
func showJob(body fields.Map) error {
	fields.Set(body, true, "spec", "manualSelector")
	return nil
}

func showService(body fields.Map) error { return prepareService(body, &unstructured.Unstructured{}) }

func showing(removed ...string) func(fields.Map) error {
	return func(body fields.Map) error {
		for _, field := range removed {
			delete(body, field)
		}
		return nil
	}
}

// isAccountSecret reports whether a Secret is a credential of one of the cluster's
// ServiceAccounts: its token, or a pull secret that a distribution made of that.
func isAccountSecret(secret *unstructured.Unstructured) bool {
	for _, owner := range secret.GetOwnerReferences() {
		if owner.Kind == "ServiceAccount" {
			return true
		}
	}
	return fields.String(secret.Object, "type") == string(corev1.SecretTypeServiceAccountToken) || marks.Annotation(secret, corev1.ServiceAccountNameKey) != ""
}

func decidedForService(service fields.Map) map[string]string {
	var addresses, ports []string
	for _, item := range fields.List(service, "spec", "clusterIPs") {
		if address, _ := item.(string); address != corev1.ClusterIPNone {
			addresses = append(addresses, address)
		}
	}
	for _, port := range fields.Objects(service, "spec", "ports") {
		if nodePort := fields.Int(port, "nodePort"); nodePort != 0 {
			ports = append(ports, fmt.Sprintf("%d:%d/%s", fields.Int(port, "port"), nodePort, fields.String(port, "protocol")))
		}
	}
	decided := map[string]string{marks.ClusterIPs: strings.Join(addresses, ","), marks.NodePorts: strings.Join(ports, ",")}
	if port := fields.Int(service, "spec", "healthCheckNodePort"); port != 0 {
		decided[marks.HealthCheckNodePort] = strconv.FormatInt(port, 10)
	}
	return decided
}

func decidedForClaim(claim fields.Map) map[string]string {
	return map[string]string{marks.Volume: fields.String(claim, "spec", "volumeName"), marks.StorageClass: fields.String(claim, "spec", "storageClassName")}
}

func decidedForPod(pod fields.Map) map[string]string {
	return map[string]string{marks.Node: fields.String(pod, "spec", "nodeName")}
}
