// Pruner deletes all but the newest finished Jobs in its own namespace. It is the least that a client of
// the workspace needs; `wsync prune` does more.
//
// Run from a synced CronJob, it finds the workspace where client-go looks for the cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/workspaces/prune"
)

func main() {
	limits := prune.Limits{Keep: 5}
	flag.Var(&limits.Keep, "keep", "how many finished Jobs to keep")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), limits); err != nil {
		fmt.Fprintln(os.Stderr, "pruner:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, limits prune.Limits) error {
	// With no kubeconfig to load, these rules fall back on the in-cluster configuration.
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err != nil {
		return err
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return err
	}
	client, err := kube.New(config)
	if err != nil {
		return err
	}
	return errors.Join(prune.Prune(ctx, prune.Request{
		Client:    client,
		Namespace: namespace,
		Resources: []schema.GroupResource{{Group: "batch", Resource: "jobs"}},
		Limits:    map[string]prune.Limits{namespace: limits},
		Deleted:   func(kind, namespace, name string) { fmt.Printf("deleted %s %s/%s\n", kind, namespace, name) },
	})...)
}
