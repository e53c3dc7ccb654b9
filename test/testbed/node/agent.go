package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/binaries"
)

// The agent's Helm release, which is also its Deployment's name, and its namespace.
const (
	Release        = "wsync"
	AgentNamespace = "wsync-system"
)

// Webhook is the Deployment of the webhook's own pods.
const Webhook = "wsync-webhook"

// AgentPods selects the pods of the agent and of the webhook, and SyncingPods only the agent's.
const (
	AgentPods   = "app.kubernetes.io/component in (agent,webhook)"
	SyncingPods = "app.kubernetes.io/component=agent"
)

// InstallAgent installs or upgrades the chart with helm, for the image wsync:TAG and with values in YAML.
// It returns once the agent's pods are all ready.
func (n *Node) InstallAgent(ctx context.Context, tag, values string) error {
	root, err := binaries.Root()
	if err != nil {
		return err
	}
	file := filepath.Join(n.dir, "values.yaml")
	if err := os.WriteFile(file, []byte(values), 0o600); err != nil {
		return err
	}
	if _, err := n.Helm(ctx, "upgrade", "--install", Release, filepath.Join(root, "contrib", "chart"),
		"--namespace", AgentNamespace, "--create-namespace", "--values", file, "--set-string", "image.tag="+tag,
		"--wait", "--timeout", patience.String(),
	); err != nil {
		return fmt.Errorf("%w\n%s", err, n.Describe(ctx, AgentNamespace))
	}
	return nil
}

// RestartAgent replaces the agent's pods in a rollout, and returns once the old ones are gone.
func (n *Node) RestartAgent(ctx context.Context) error {
	for _, verb := range []string{"restart", "status"} {
		if _, err := n.Kubectl(ctx, "", "rollout", verb, "deployment", Release, "--namespace", AgentNamespace); err != nil {
			return err
		}
	}
	return n.AwaitOldAgents(ctx)
}

// AwaitOldAgents waits for the pods that a rollout has replaced, one of which may still be the leader.
func (n *Node) AwaitOldAgents(ctx context.Context) error {
	return testbed.Eventually(ctx, patience, func(ctx context.Context) error {
		pods, err := n.Client.CoreV1().Pods(AgentNamespace).List(ctx, metav1.ListOptions{LabelSelector: AgentPods})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp != nil {
				return fmt.Errorf("the agent's pod %s is still there", pod.Name)
			}
		}
		return nil
	})
}
