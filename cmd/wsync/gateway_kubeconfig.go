package main

import (
	"github.com/spf13/cobra"

	"github.com/wsync-dev/wsync/workspaces/gateway"
)

func gatewayKubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig URL",
		Short: "Write a kubeconfig that reaches a workspace through the gateway",
		Long: `Write a kubeconfig with the workspace, namespace and user of yours, and the gateway at URL as
its server. It contacts no server.

The user needs a token, a token file or an exec plugin that gives a token. A client certificate
cannot pass through the gateway, where TLS ends.`,
		Example: `  wsync gateway kubeconfig https://gateway.example.com --from-kubeconfig workspace.yaml -o gateway.yaml
  kubectl --kubeconfig gateway.yaml logs deployment/web`,
		Args: cobra.ExactArgs(1),
	}
	workspace := workspaceFlags(cmd)
	caFile := cmd.Flags().String("gateway-ca-file", "", "CA that verifies the gateway (default the system's roots)")
	output := cmd.Flags().StringP("output", "o", "-", "file to write, or - for standard output")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ca, err := readCA("--gateway-ca-file", *caFile)
		if err != nil {
			return err
		}
		direct, err := workspace.config()
		if err != nil {
			return err
		}
		namespace, err := workspace.namespace()
		if err != nil {
			return err
		}
		kubeconfig, warnings, err := gateway.Kubeconfig(direct, gateway.KubeconfigOptions{URL: args[0], CA: ca, Namespace: namespace})
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			say(cmd.ErrOrStderr(), "warning: %s", warning)
		}
		if *output != "-" {
			return writePrivate(*output, kubeconfig)
		}
		_, err = cmd.OutOrStdout().Write(kubeconfig)
		return err
	}
	return cmd
}
