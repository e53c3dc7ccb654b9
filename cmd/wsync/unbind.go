package main

import (
	"github.com/spf13/cobra"

	"github.com/wsync-dev/wsync/cmd/internal/admin"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func unbindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unbind NAME",
		Short: "Remove a binding and what it made in the cluster",
		Long: `Remove a binding and what it made in the cluster. No original is touched. It needs neither
the agent nor the workspace, and also cleans up after a binding that was deleted by hand.
Given the workspace too, it removes the target and the agent's account there.`,
		Example: `  wsync unbind team-a --kubeconfig cluster.yaml --from-kubeconfig workspace.yaml
  wsync unbind team-a --keep-workloads --yes`,
		Args: oneBinding,
	}
	cluster, workspace := serverFlags(cmd, "", "cluster"), workspaceFlags(cmd)
	acceptBindSpelling(cmd)
	keep := cmd.Flags().Bool("keep-workloads", false, "leave the copies running")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	completeName(cmd, cluster.names(v1alpha1.WorkspaceBindings))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		client, err := cluster.client()
		if err != nil {
			return err
		}
		var workspaceClient *kube.Client
		if workspace.given() {
			if workspaceClient, err = workspace.client(); err != nil {
				return err
			}
		}
		done := working(cmd, "Finding what the binding made")
		unbinding, err := admin.PlanUnbind(ctx, client, args[0])
		done()
		if err != nil {
			return err
		}
		made := count(len(unbinding.Made.Copies), "copy", "copies") + " in " + count(len(unbinding.Made.Namespaces), "namespace", "namespaces")
		if *keep {
			say(out, "This removes the binding %q from %s, and leaves its %s running. Their pods' workspace tokens will expire,\n"+
				"and the agent's webhook, if it is on, will refuse operators' new pods there.", args[0], client.Host, made)
		} else {
			say(out, "This removes the binding %q from %s, and DELETES its %s, claims and their data included.", args[0], client.Host, made)
		}
		if err := confirm(cmd, *yes); err != nil {
			return err
		}
		var warnings []string
		done = working(cmd, "Unbinding "+made)
		if *keep {
			err = unbinding.Detach(ctx)
		} else {
			warnings, err = unbinding.Remove(ctx)
		}
		done()
		if err != nil {
			return err
		}
		if workspaceClient == nil {
			say(out, "The target and the agent's account stay in the workspace, which was not given (--from-kubeconfig).")
		} else if err := unbinding.LeaveWorkspace(ctx, workspaceClient); err != nil {
			warnings = append(warnings, "not all of the target and the agent's account is removed from the workspace: "+err.Error())
		}
		for _, warning := range warnings {
			say(cmd.ErrOrStderr(), "warning: %s", warning)
		}
		if err := unbinding.Finish(ctx); err != nil {
			return err
		}
		say(out, "Unbound %q.", args[0])
		return nil
	}
	return cmd
}
