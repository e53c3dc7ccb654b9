package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/wsync-dev/wsync/cmd/internal/admin"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// onTarget completes a command that acts on one of a workspace's targets.
func onTarget(cmd *cobra.Command, act func(ctx context.Context, workspace *kube.Client, target string) error) *cobra.Command {
	workspace := serverFlags(cmd, "", "workspace")
	completeName(cmd, workspace.names(v1alpha1.SyncTargets))
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return errors.New("name one target; `wsync status` lists those of a workspace")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := workspace.client()
		if err != nil {
			return err
		}
		return act(cmd.Context(), client, args[0])
	}
	return cmd
}

func cordonCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cordon TARGET", Short: "Keep a target from taking new namespaces", Example: "  wsync cordon east --kubeconfig workspace.yaml"}
	return onTarget(cmd, func(ctx context.Context, workspace *kube.Client, target string) error {
		err := admin.Cordon(ctx, workspace, target)
		if err == nil {
			say(cmd.OutOrStdout(), "Cordoned %q.", target)
		}
		return err
	})
}

func uncordonCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "uncordon TARGET", Short: "End a target's cordon or drain", Example: "  wsync uncordon east --kubeconfig workspace.yaml"}
	return onTarget(cmd, func(ctx context.Context, workspace *kube.Client, target string) error {
		err := admin.Uncordon(ctx, workspace, target)
		if err == nil {
			say(cmd.OutOrStdout(), "Uncordoned %q.", target)
		}
		return err
	})
}

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain TARGET",
		Short: "Move a target's namespaces to other targets",
		Long: `Cordon a target, and have it start no new runs, wait for the running ones, and hand its
namespaces to other targets. Data does not move: a namespace gets new, empty claims, and the old
ones stay in the cluster. The drain goes on if this command is stopped; uncordon ends it.`,
		Example: `  wsync drain east --kubeconfig workspace.yaml
  wsync drain east --delete-claims --timeout 1h`,
	}
	deleteClaims := cmd.Flags().Bool("delete-claims", false, "delete the claims, and their data, in the drained cluster")
	wait := cmd.Flags().Bool("wait", true, "wait until every namespace has been handed over")
	timeout := cmd.Flags().Duration("timeout", 0, "how long to wait; 0 is for ever")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before deleting claims")
	return onTarget(cmd, func(ctx context.Context, workspace *kube.Client, target string) error {
		how := v1alpha1.DrainKeepClaims
		if *deleteClaims {
			how = v1alpha1.DrainDeleteClaims
			say(cmd.OutOrStdout(), "This DELETES the claims, and their data, that the cluster of %q has for the namespaces that it hands over.", target)
			if err := confirm(cmd, *yes); err != nil {
				return err
			}
		}
		if err := admin.Drain(ctx, workspace, target, how); err != nil {
			return err
		}
		if !*wait {
			say(cmd.OutOrStdout(), "Draining %q.", target)
			return nil
		}
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, *timeout, errors.New("gave up after "+timeout.Round(time.Millisecond).String()))
			defer cancel()
		}
		if err := admin.AwaitDrained(ctx, workspace, target, sayWaiting(cmd)); err != nil {
			return err
		}
		say(cmd.OutOrStdout(), "Drained %q.", target)
		return nil
	})
}
