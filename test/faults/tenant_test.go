package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/faults/inject"
	"github.com/wsync-dev/wsync/test/faults/traffic"
	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Each user of a seed has a stream of its own, so that one's draws do not shift another's.
const (
	trafficStream = iota
	faultStream
	planStream
	serverStream
)

// patience bounds each wait for the agent. It is well above the agent's longest backoff.
const patience = 2 * time.Minute

// tenant is one seed: a binding under faults and a bystander, served by one agent.
type tenant struct {
	batch *batch
	seed  int
	// prefix starts the name of all that is this tenant's on the shared servers.
	prefix, dir string

	history  *history.History
	traffic  *traffic.Traffic
	injector *inject.Injector
	log      *log.Logger
	cleanups []func()
	// err is what cut the run short.
	err error
}

func newTenant(b *batch, seed int) *tenant {
	prefix := fmt.Sprintf("s%d-", seed)
	tn := &tenant{batch: b, seed: seed, prefix: prefix, dir: filepath.Join(b.dir, fmt.Sprint("seed-", seed))}
	tn.log = log.New(os.Stderr, "", log.Ltime|log.Lmicroseconds|log.LUTC)
	// The limit is low, so that a few objects can pass it.
	tn.history = &history.History{
		Binding: prefix + "main", Bystander: prefix + "bystander", ElectionNamespace: prefix + "replicas",
		Namespaces: map[string]history.Mapping{}, MassDeletion: 4,
		Move: history.Move{Namespace: prefix + "moving", To: history.Mapping{Binding: prefix + "bystander"}},
	}
	tn.traffic = &traffic.Traffic{
		Servers: history.Servers{Workspace: b.workspace, Cluster: b.cluster.Endpoint}, History: tn.history,
		Main: prefix + "main", Spare: prefix + "spare", Rand: tn.stream(trafficStream), Log: tn.log, Done: map[string]int{},
	}
	tn.injector = &inject.Injector{Proxies: map[history.Side]*testbed.Proxy{}, Rand: tn.stream(faultStream), Log: tn.log, History: tn.history}
	return tn
}

func (tn *tenant) stream(n uint64) *rand.Rand { return rand.New(rand.NewPCG(uint64(tn.seed), n)) }

func (tn *tenant) setUp(ctx context.Context) error {
	if err := os.Mkdir(tn.dir, 0o700); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(tn.dir, "traffic.log"))
	if err != nil {
		return err
	}
	tn.log.SetOutput(file)
	tn.cleanups = append(tn.cleanups, func() { file.Close() })
	for side, server := range map[history.Side]*testbed.Endpoint{history.Workspace: tn.traffic.Workspace, history.Cluster: tn.traffic.Cluster} {
		proxy, err := server.StartProxy()
		if err != nil {
			return err
		}
		tn.injector.Proxies[side], tn.cleanups = proxy, append(tn.cleanups, proxy.Stop)
	}
	h := tn.history
	if err := tn.makeNamespaces(ctx); err != nil {
		return err
	}
	if err := tn.bind(ctx, h.Binding, tn.injector.Proxies[history.Workspace].Kubeconfig, history.Synced); err != nil {
		return err
	}
	if err := tn.bind(ctx, h.Bystander, tn.traffic.Workspace.Kubeconfig, history.SyncedByBystander); err != nil {
		return err
	}
	if err := tn.startAgent(ctx); err != nil {
		return err
	}
	if err := testbed.Eventually(ctx, patience, tn.findNamespaces); err != nil {
		return err
	}
	return tn.traffic.Plant(ctx)
}

// makeNamespaces labels each with the names of the targets that are to select it.
func (tn *tenant) makeNamespaces(ctx context.Context) error {
	h := tn.history
	for name, targets := range map[string][]string{
		tn.traffic.Main: {h.Binding}, tn.traffic.Spare: {h.Binding}, h.Bystander: {h.Bystander}, h.Move.Namespace: {h.Binding, h.Bystander},
	} {
		h.Namespaces[name] = history.Mapping{Binding: targets[0]}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
		for _, target := range targets {
			namespace.Labels[target] = "selects"
		}
		if len(targets) > 1 {
			namespace.Annotations = map[string]string{history.Home: targets[0]}
		}
		if _, err := tn.traffic.Workspace.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (tn *tenant) bind(ctx context.Context, name, kubeconfig string, resources []string) error {
	if err := wsync(ctx, "bind", name, "--from-kubeconfig", kubeconfig, "--to-kubeconfig", tn.traffic.Cluster.Kubeconfig,
		"--sync-target-name", name, "--namespace-selector", name+"=selects"); err != nil {
		return err
	}
	var names []string
	for _, resource := range resources {
		names = append(names, history.API(resource).GroupResource().String())
	}
	list, err := json.Marshal(names)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {"seed": "%d"}}, "spec": {"resources": %s, "massDeletion": {"count": %d, "percent": 10}}}`,
		tn.seed, list, tn.history.MassDeletion)
	_, err = tn.traffic.Cluster.Dynamic.Resource(v1alpha1.WorkspaceBindings).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// startAgent gives the agent an account of its own, so that the audit log tells its writes from those
// of the other seeds' agents, wherever they land.
func (tn *tenant) startAgent(ctx context.Context) error {
	cluster, account := tn.traffic.Cluster, tn.prefix+"agent"
	if err := cluster.Apply(ctx, fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
 roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]}`, account)); err != nil {
		return err
	}
	// Its own too, since a replica clears away the Lease of any other that has gone silent.
	if err := cluster.CreateNamespace(ctx, tn.history.ElectionNamespace); err != nil {
		return err
	}
	token, err := cluster.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).CreateToken(ctx, account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	kubeconfig, err := cluster.KubeconfigFor(token.Status.Token)
	if err != nil {
		return err
	}
	if kubeconfig, err = tn.injector.Proxies[history.Cluster].Reroute(kubeconfig); err != nil {
		return err
	}
	now := time.Now()
	// Only some hold Leases and write behind the fence, as each kill then costs a quarter of a minute.
	agent, err := testbed.StartAgent(ctx, tn.dir, kubeconfig, fmt.Sprint("--binding-selector=seed=", tn.seed), "--heartbeat-interval=1s", "--log-level=debug",
		fmt.Sprint("--leader-elect=", tn.seed%5 == 0), "--leader-election-namespace="+tn.history.ElectionNamespace)
	if err != nil {
		return err
	}
	tn.injector.Agent = inject.Supervise(ctx, agent, now)
	tn.cleanups = append(tn.cleanups, func() { tn.err = errors.Join(tn.err, tn.injector.Agent.Stop(tn.history)) })
	return nil
}

// findNamespaces learns the mapped namespaces' names, and fails until the APIs are in the workspace too.
func (tn *tenant) findNamespaces(ctx context.Context) (err error) {
	for name, mapping := range tn.history.Namespaces {
		if mapping.Cluster != "" {
			continue
		}
		if mapping.Cluster, err = tn.traffic.FindMapped(ctx, mapping.Binding, name); err != nil {
			return err
		}
		tn.history.Namespaces[name] = mapping
	}
	_, err = tn.traffic.ReadState(ctx, tn.history)
	return err
}

func (tn *tenant) tearDown() {
	for _, cleanup := range slices.Backward(tn.cleanups) {
		cleanup()
	}
}

func wsync(ctx context.Context, args ...string) error {
	result, err := testbed.Wsync(ctx, "", args...)
	return errors.Join(err, result.Err())
}
