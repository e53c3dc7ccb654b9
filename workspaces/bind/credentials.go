package bind

import (
	"bytes"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/bindplan"
	"github.com/wsync-dev/wsync/internal/workspaces/connect"
)

// storedKubeconfig returns the agent's kubeconfig, if the cluster has a valid one.
func storedKubeconfig(ctx context.Context, plan *bindplan.Plan, cluster *side) ([]byte, *rest.Config) {
	if cluster == nil {
		return nil, nil
	}
	obj, err := cluster.Get(ctx, plan.SecretRef())
	if err != nil {
		return nil, nil
	}
	secret, err := kube.As[corev1.Secret](obj)
	if err != nil {
		return nil, nil
	}
	kubeconfig := secret.Data[plan.Binding.Spec.KubeconfigSecretRef.Key]
	stored, err := connect.Parse(kubeconfig)
	if err != nil {
		return nil, nil
	}
	return kubeconfig, stored
}

// usableKubeconfig returns the stored one if it is as good as a new one, so that
// binding again changes nothing.
func usableKubeconfig(ctx context.Context, plan *bindplan.Plan, config *rest.Config, cluster *side) []byte {
	kubeconfig, stored := storedKubeconfig(ctx, plan, cluster)
	if stored == nil || stored.Host != config.Host || stored.ServerName != config.ServerName || !bytes.Equal(stored.CAData, config.CAData) {
		return nil
	}
	claims, ok := connect.ReadClaims(stored.BearerToken)
	if !ok || time.Now().After(claims.RenewAt()) {
		return nil
	}
	// Servers cache the verdict on a token, so look at its account too.
	client, err := kube.New(stored)
	if err != nil {
		return nil
	}
	account, err := client.Get(ctx, kube.Ref{Resource: kube.ServiceAccounts, Namespace: naming.SystemNamespace, Name: naming.Agent(plan.Binding.Spec.SyncTarget)})
	if err != nil || account.GetUID() != claims.AccountUID {
		return nil
	}
	return kubeconfig
}
