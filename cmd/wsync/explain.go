package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/cmd/internal/explain"
	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

func explainCommand() *cobra.Command {
	var request explain.Request
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Show where an object's copy is, what changed it, and why it is not synced",
		Long: `Show where the copy of an object in a workspace is, what each plugin changed, and why it is
not synced, if so. The workspace is read with the binding's credentials, unless --from-* gives others.`,
		Example: `  wsync explain deploy/web -n shop --kubeconfig cluster.yaml
  wsync explain pipelineruns.tekton.dev/build-7 -n ci --binding team-a -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			parts := strings.Split(strings.Join(args, "/"), "/")
			if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
				return fmt.Errorf("name one object as KIND/NAME, such as deploy/web, not %q", strings.Join(args, " "))
			}
			request.Kind, request.Name = parts[0], parts[1]
			return nil
		},
	}
	cluster, workspace := serverFlags(cmd, "", "cluster"), workspaceFlags(cmd)
	acceptBindSpelling(cmd)
	cmd.Flags().StringVarP(&request.Namespace, "namespace", "n", "", `the object's namespace in the workspace (default that of the --from-* context, or "default")`)
	cmd.Flags().StringVar(&request.Binding, "binding", "", "name of the binding (default the only one that maps the namespace)")
	output := outputFlag(cmd)
	completeFlag(cmd, "namespace", cluster.mappedNamespaces())
	completeFlag(cmd, "binding", cluster.names(v1alpha1.WorkspaceBindings))

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if request.Cluster, err = cluster.client(); err != nil {
			return err
		}
		if workspace.given() {
			if request.Workspace, err = workspace.client(); err != nil {
				return err
			}
			if request.Namespace == "" {
				if request.Namespace, err = workspace.namespace(); err != nil {
					return err
				}
			}
		}
		request.Namespace = cmp.Or(request.Namespace, metav1.NamespaceDefault)
		done := working(cmd, "Reading")
		report, err := explain.Object(cmd.Context(), request)
		done()
		if err != nil {
			return err
		}
		if output.forScripts() {
			return output.encode(cmd.OutOrStdout(), reportData(report))
		}
		for _, note := range report.Notes {
			say(cmd.ErrOrStderr(), "note: %s", note)
		}
		printReport(cmd.OutOrStdout(), report)
		return nil
	}
	return cmd
}

// objectData names an object in JSON and YAML.
type objectData struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refData(ref kube.Ref) objectData {
	return objectData{ref.Resource.GroupResource().String(), ref.Namespace, ref.Name}
}

type explanation struct {
	Binding    string           `json:"binding"`
	Original   objectData       `json:"original"`
	Copy       objectData       `json:"copy"`
	CopyExists bool             `json:"copyExists"`
	Synced     bool             `json:"synced"`
	Obstacles  []string         `json:"obstacles,omitempty"`
	Notes      []string         `json:"notes,omitempty"`
	Changes    []explain.Change `json:"changes,omitempty"`
}

func reportData(r explain.Report) explanation {
	return explanation{r.Binding, refData(r.Original), refData(r.Copy), r.CopyExists, len(r.Obstacles) == 0, r.Obstacles, r.Notes, r.Changes}
}

func printReport(w io.Writer, report explain.Report) {
	say(w, "Original: %s", report.Original)
	say(w, "Binding:  %s", report.Binding)
	if report.CopyExists {
		say(w, "Copy:     %s", report.Copy)
	} else {
		say(w, "Copy:     none; it would be %s", report.Copy)
	}
	if len(report.Obstacles) == 0 {
		say(w, "State:    synced")
	} else {
		say(w, "State:    not synced")
	}
	for _, obstacle := range report.Obstacles {
		say(w, "  - %s", obstacle)
	}
	switch wait := report.Order; {
	case wait == nil:
	case wait.Over():
		say(w, "Order:    all that comes before it is healthy")
	case wait.Fault != "":
		say(w, "Order:    %s", wait.Fault)
	default:
		say(w, "Order:    a write of the copy waits for")
		for _, step := range wait.Steps() {
			say(w, "  - %s", step)
		}
	}
	for _, change := range report.Changes {
		say(w, "")
		if change.Diff == "" {
			say(w, "Plugin %s changed nothing.", change.Plugin)
			continue
		}
		say(w, "Plugin %s:", change.Plugin)
		for line := range strings.Lines(change.Diff) {
			say(w, "%s", strings.TrimSuffix(line, "\n"))
		}
	}
}
