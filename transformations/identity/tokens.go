package identity

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/transformations"
)

const (
	volumeName = naming.TokenVolume
	mountPath  = "/var/run/secrets/kubernetes.io/serviceaccount"
	// readable lets any user read a token. A kubelet hands its own tokens to the
	// pod's user, but leaves a Secret's files to root.
	readable = int64(0o644)
)

// provideTokens keeps the cluster's tokens out of the pod and puts the
// workspace's in their place.
func (p *identity) provideTokens(obj *transformations.Object, spec fields.Map, containers []fields.Map, mode string) error {
	automount, decided := spec["automountServiceAccountToken"].(bool)
	spec["automountServiceAccountToken"] = false
	name := cmp.Or(fields.String(spec, "serviceAccountName"), fields.String(spec, "serviceAccount"), "default")

	if err := p.replaceProjectedTokens(obj, spec, name, mode); err != nil {
		return err
	}
	account := obj.ServiceAccount(name)
	if account == nil {
		return fmt.Errorf("%w for ServiceAccount %q to exist in the workspace", transformations.ErrWaiting, name)
	}
	// The default account has no copy through which its pull secrets could apply.
	if secrets := fields.List(account.Object, "imagePullSecrets"); name == "default" && len(secrets) > 0 && spec["imagePullSecrets"] == nil {
		spec["imagePullSecrets"] = runtime.DeepCopyJSONValue(secrets)
	}
	if !decided {
		automount = account.Object["automountServiceAccountToken"] != false
	}
	if !automount || mode == modeNone {
		return nil
	}
	return mountToken(spec, containers, obj.NeedToken(transformations.Token{ServiceAccount: name, Seconds: p.TokenSeconds}))
}

func (p *identity) replaceProjectedTokens(obj *transformations.Object, spec fields.Map, account, mode string) error {
	for _, source := range fields.All(spec, "volumes", "projected", "sources") {
		projection := fields.Object(source, "serviceAccountToken")
		audience := fields.String(projection, "audience")
		if projection == nil || slices.Contains(p.ClusterAudiences, audience) {
			continue
		}
		if mode == modeNone {
			return fmt.Errorf("%s is %q, but a projected volume asks for a token", marks.Identity, mode)
		}
		if len(source) > 1 {
			return fmt.Errorf("a projected source with the token %q names a second kind of source", fields.String(projection, "path"))
		}
		secret := obj.NeedToken(transformations.Token{
			ServiceAccount: account,
			Audience:       audience,
			Seconds:        cmp.Or(fields.Int(projection, "expirationSeconds"), defaultTokenSeconds),
		})
		delete(source, "serviceAccountToken")
		source["secret"] = fields.Map{
			"name":  secret,
			"items": []any{fields.Map{"key": "token", "path": fields.String(projection, "path"), "mode": readable}},
		}
	}
	return nil
}

func mountToken(spec fields.Map, containers []fields.Map, secret string) error {
	if taken := fields.Find(spec, "name", volumeName, "volumes"); taken != nil {
		if !strings.HasPrefix(fields.String(taken, "secret", "secretName"), naming.TokenSecretPrefix) {
			return fmt.Errorf("the volume name %q is reserved for the workspace's token", volumeName)
		}
		fields.DeleteItems(spec, "volumes", func(volume fields.Map) bool { return fields.String(volume, "name") == volumeName })
	}
	fields.Append(spec, "volumes", fields.Map{
		"name":   volumeName,
		"secret": fields.Map{"secretName": secret, "defaultMode": readable},
	})
	mountAtTokenPath(containers, volumeName)
	return nil
}

// mountAtTokenPath adds the usual mount. As in Kubernetes, a container that has its
// own mount at that path keeps it.
func mountAtTokenPath(containers []fields.Map, volume string) {
	for _, container := range containers {
		if !slices.ContainsFunc(fields.Objects(container, "volumeMounts"), func(mount fields.Map) bool {
			return path.Clean(fields.String(mount, "mountPath")) == mountPath
		}) {
			fields.Append(container, "volumeMounts", fields.Map{"name": volume, "mountPath": mountPath, "readOnly": true})
		}
	}
}

// checkClusterAudiences is for a pod that has the cluster's identity for the sake
// of its controller. That gives it no tokens for others.
func (p *identity) checkClusterAudiences(spec fields.Map) error {
	for _, projection := range fields.All(spec, "volumes", "projected", "sources", "serviceAccountToken") {
		if audience := fields.String(projection, "audience"); audience != "" && !slices.Contains(p.ClusterAudiences, audience) {
			return fmt.Errorf("it asks for the cluster's token for %q, which the binding does not allow (clusterAudiences)", audience)
		}
	}
	return nil
}
