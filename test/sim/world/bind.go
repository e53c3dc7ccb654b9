package world

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"math/big"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/sim/apiserver"
	"github.com/wsync-dev/wsync/test/sim/controllers"
)

// This file makes what `wsync bind` and the servers' admission would.

func (w *World) newCluster(name string, resources []string) *Cluster {
	c := &Cluster{Name: name, Admin: apiserver.New(name).As(apiserver.User{Name: "admin"})}
	c.Admin.Admit = admitToCluster
	w.follow(name, c.Admin.Server)
	controllers.StartCluster(w.Scheduler, c.Admin.Server)
	c.Agent = newAgent(w, c)

	var listed []any
	for _, resource := range resources {
		listed = append(listed, apiserver.Named(resource).GroupResource().String())
	}
	w.create(w.Tenant, c.targetKey(), fields.Map{"spec": fields.Map{"namespaceSelector": fields.Map{"matchLabels": fields.Map{name: "selects"}}}})
	w.create(c.Admin, namespaceKey(naming.SystemNamespace), fields.Map{})
	w.create(c.Admin, In(naming.SystemNamespace, apiserver.Secrets, name), fields.Map{"data": fields.Map{"kubeconfig": kubeconfig()}})
	// With the CRD's defaults, which the simulated server does not know.
	w.create(c.Admin, c.bindingKey(), fields.Map{"spec": fields.Map{
		"kubeconfigSecretRef": fields.Map{"namespace": naming.SystemNamespace, "name": name, "key": "kubeconfig"},
		"syncTarget":          name, "resources": listed, "namespaceNaming": "Hashed", "namespaces": fields.Map{"podSecurity": "baseline"},
		"massDeletion": fields.Map{"count": int64(MassDeletionCount), "percent": int64(MassDeletionPercent)},
	}})
	return c
}

func (c *Cluster) targetKey() apiserver.Key  { return In("", apiserver.Targets, c.Name) }
func (c *Cluster) bindingKey() apiserver.Key { return In("", apiserver.Bindings, c.Name) }

// kubeconfig is in base64. Its certificate verifies nothing, and is the same in every process.
var kubeconfig = sync.OnceValue(func() string {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	must(err)
	file, err := connect.Kubeconfig(&clientcmdapi.Cluster{
		Server: "https://" + workspaceHost, CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
	}, &clientcmdapi.AuthInfo{Token: "simulated"}, "")
	must(err)
	return base64.StdEncoding.EncodeToString(file)
})

func forbidden(key apiserver.Key, why string) error {
	return apierrors.NewForbidden(apiserver.Named(key.Resource).GroupResource(), key.Name, errors.New(why))
}

// admitToWorkspace has as much of the write fence as the agent tries.
func admitToWorkspace(user apiserver.User, key apiserver.Key, old *apiserver.Object, content fields.Map) error {
	if user.IsAgent() && fields.Get(content, "metadata", "labels", history.Mark+"probe") != nil {
		return forbidden(key, guards.FenceMessage("not label a namespace"))
	}
	controllers.ProtectClaim(key, old, content)
	return nil
}

func admitToCluster(_ apiserver.User, key apiserver.Key, old *apiserver.Object, content fields.Map) error {
	if key.Resource == apiserver.Pods && slices.ContainsFunc(fields.Objects(content, "spec", "containers"), func(container fields.Map) bool {
		return fields.Bool(container, "securityContext", "privileged")
	}) {
		return forbidden(key, `violates PodSecurity "baseline:latest": privileged`)
	}
	controllers.ProtectClaim(key, old, content)
	return nil
}
