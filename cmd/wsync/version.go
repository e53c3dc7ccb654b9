package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/wsync-dev/wsync/internal/program/version"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Example: `  wsync version
  wsync version -o json`,
		Args: cobra.NoArgs,
	}
	output := outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if output.forScripts() {
			return output.encode(cmd.OutOrStdout(), map[string]string{
				"version": version.String(), "goVersion": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH,
			})
		}
		say(cmd.OutOrStdout(), "wsync %s", version.String())
		return nil
	}
	return cmd
}
