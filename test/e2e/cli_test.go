package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/test/testbed/binaries"
)

// refusedService is an original that fails to sync.
func refusedService(name string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {ports: [{port: 80}], externalIPs: [192.0.2.1]}}"
}

// exits runs a command that must end with that code, and returns all that it printed.
func exits(t *testing.T, code int, args ...string) string {
	t.Helper()
	result := wsync(t, "", args...)
	if result.ExitCode != code {
		t.Fatalf("%q: exit code %d, want %d:\n%s%s", args, result.ExitCode, code, result.Stdout, result.Stderr)
	}
	return result.Stdout + result.Stderr
}

// completions returns what a shell would offer for the last of args.
func completions(t *testing.T, args ...string) (words []string) {
	t.Helper()
	for line := range strings.Lines(wsync(t, "", append([]string{"__complete"}, args...)...).Stdout) {
		if word, _, _ := strings.Cut(strings.TrimSpace(line), "\t"); !strings.HasPrefix(word, ":") {
			words = append(words, word)
		}
	}
	return words
}

func TestEveryHelpHasExamplesWithRealFlags(t *testing.T) {
	t.Parallel()
	commands := completions(t, "")
	if !slices.Contains(commands, "status") {
		t.Fatalf("the commands are %q", commands)
	}
	for _, command := range append(commands, "--help") {
		help := exits(t, 0, command, "--help")
		_, examples, found := strings.Cut(help, "\nExamples:\n")
		if !found {
			t.Errorf("%s has no examples", command)
		}
		examples = regexp.MustCompile(`(?s)\n\n\S.*`).ReplaceAllString(strings.ReplaceAll(examples, "\\\n", ""), "")
		for _, example := range regexp.MustCompile(`\bwsync (\w[^#|>)\n]*)`).FindAllStringSubmatch(examples, -1) {
			// Flags are parsed before --help takes effect.
			exits(t, 0, append(strings.Fields(example[1]), "--help")...)
		}
	}
}

func TestWrongCommandLinesExitWithTwo(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"stats":                            "status",
		"help stats":                       "unknown command",
		"status -o xml":                    "it must be json or yaml or wide",
		"status a b":                       "at most 1",
		"status --timeout soon":            "invalid duration",
		"unbind":                           "name one binding",
		"bind a --kubeconfig x":            "say --from-kubeconfig for the workspace, and --to-kubeconfig for the cluster",
		"bind a --print both":              "it must be workspace or cluster",
		"bind a --print cluster --wait":    "none of the others",
		"release a --delete -o json":       "none of the others",
		"prune --keep -1":                  "it must be a number",
		"prune --max-age 0":                "above zero",
		"prune -A -n a":                    "none of the others",
		"completion csh":                   "csh",
		"explain web":                      "KIND/NAME",
		"render":                           "filename",
		"agent --log-level loud":           "debug or info",
		"bind a --namespace-naming same":   "Hashed or Same",
		"version --no-such-flag\x1b[2Jxyz": "no-such-flag [2Jxyz",
	} {
		contains(t, exits(t, 2, strings.Fields(line)...), want, "--help")
	}
}

func TestKubectlFlagsAndCompletion(t *testing.T) {
	t.Parallel()
	tn := prepareTenant(t, setup{})
	tn.bind()
	cluster := "--kubeconfig=" + tn.c.Kubeconfig
	contains(t, exits(t, 0, "options"), "--as-group", "-s, --server", "--request-timeout")
	contains(t, exits(t, 1, "status", cluster, "--as", "nobody"), `User "nobody" cannot list`)
	contains(t, exits(t, 1, "status", cluster, "--token", "wrong"), "rejects the credentials")
	contains(t, exits(t, 1, "status", cluster, "--user", "nobody"), `"nobody" does not exist`)
	ca := writeFile(t, string(tn.c.Config.CAData))
	contains(t, exits(t, 0, "status", tn.name, "-s", tn.c.Config.Host, "--certificate-authority", ca, "--token", tn.c.Config.BearerToken, "--request-timeout=1m"), "Pending")

	context := strings.TrimSpace(tn.c.kubectl("config", "current-context"))
	for _, c := range []struct {
		args []string
		want []string
	}{
		{[]string{"status", cluster, tn.name}, []string{tn.name}},
		{[]string{"status", "--kubeconfig", tn.w.Kubeconfig, tn.name}, []string{tn.name}},
		{[]string{"unbind", "--to-kubeconfig", tn.c.Kubeconfig, tn.name}, []string{tn.name}},
		{[]string{"release", cluster, tn.name, ""}, nil},
		{[]string{"release", "--kubeconfig=" + filepath.Join(t.TempDir(), "none"), ""}, nil},
		{[]string{"explain", cluster, "--binding", tn.name}, []string{tn.name}},
		{[]string{"prune", "--kubeconfig", tn.w.Kubeconfig, "-n", tn.name}, []string{tn.name}},
		{[]string{"status", cluster, "--context", ""}, []string{context}},
		{[]string{"status", "-o", ""}, []string{"json", "wide", "yaml"}},
		{[]string{"bind", "--preset", "t"}, []string{"tekton"}},
		{[]string{"bind", "--to-kubeconfig", tn.c.Kubeconfig, "--resources", "pods,networkp"}, []string{"pods,networkpolicies.networking.k8s.io"}},
	} {
		if got := completions(t, c.args...); !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.args, got, c.want)
		}
	}

	// As a plugin of the real kubectl, which also shows that KUBECONFIG is followed.
	binary, err := binaries.Wsync(t.Context())
	check(t, err)
	kubectl, err := binaries.Kubectl(t.Context())
	check(t, err)
	plugins := t.TempDir()
	for _, name := range []string{"kubectl-wsync", "kubectl_complete-wsync"} {
		check(t, os.Symlink(binary, filepath.Join(plugins, name)))
	}
	for line, want := range map[string]string{
		"wsync status " + tn.name:            "Pending",
		"wsync status --help":                "\n  kubectl wsync status team-a --wait",
		"__complete wsync unbind " + tn.name: tn.name + "\n:4",
	} {
		cmd := exec.CommandContext(t.Context(), kubectl, strings.Fields(line)...)
		cmd.Env = []string{"PATH=" + plugins, "HOME=" + t.TempDir(), "KUBECONFIG=" + tn.c.Kubeconfig}
		out, err := cmd.Output()
		check(t, err)
		contains(t, string(out), want)
	}
}

func TestStatusFromEitherSide(t *testing.T) {
	t.Parallel()
	tn := prepareTenant(t, setup{spec: only("services", "persistentvolumeclaims")})
	sides := []string{"--kubeconfig=" + tn.c.Kubeconfig, "--kubeconfig=" + tn.w.Kubeconfig}
	tn.bind()
	waited := tn.tryBind("--wait", "--timeout=1ms")
	if contains(t, waited.Stderr, "gave up after 1ms: "+tn.name+" is Pending"); waited.ExitCode != 1 {
		t.Errorf("exit code %d", waited.ExitCode)
	}
	tn.startAgent()
	contains(t, tn.tryBind("--wait").Stdout, "It is ready.")
	tn.expectMapping(sides...)
	contains(t, exits(t, 0, "status", tn.name, "--kubeconfig", tn.w.allowed("synctargets.wsync.dev")),
		"Unknown", "warning: cannot read the heartbeat", "warning: cannot read the namespaces")

	tn.w.apply(refusedService("web"), claim("data"))
	tn.w.global().await(targets, tn.name, is(".status.counts.failing", "1"), is(".status.counts.synced", "1"))
	tn.awaitBinding(is(".status.counts.failing", "1"))
	for _, side := range sides {
		contains(t, exits(t, 0, "status", tn.name, side), "Failing", "failing: services "+tn.name+"/web")
		contains(t, exits(t, 1, "status", tn.name, side, "--wait", "--timeout=0"), "error: "+tn.name+" is Failing")
	}
	var explained struct {
		Synced    bool
		Copy      struct{ Namespace string }
		Obstacles []string
	}
	check(t, json.Unmarshal([]byte(tn.explained("svc/web", "-o", "json")), &explained))
	if explained.Synced || explained.Copy.Namespace != tn.mapped(tn.name) || len(explained.Obstacles) == 0 {
		t.Errorf("explain says %+v", explained)
	}

	tn.inLongOutage(func() {
		tn.w.delete(claims, "data")
		tn.w.awaitGone(claims, "data")
	})
	tn.w.global().await(targets, tn.name, condition("Held", "True"))
	contains(t, exits(t, 0, "status", tn.name, sides[1]), "Held", "held: persistentvolumeclaims "+tn.name+"/data")
	contains(t, tn.admin("release", "-o", "yaml"), "- name: data\n  namespace: "+tn.name+"\n  reason: Unwitnessed\n  resource: persistentvolumeclaims\n")

	check(t, tn.agent.Stop())
	tn.w.in("wsync-system").patch(leases, tn.name, "spec: {renewTime: '"+time.Now().Add(-time.Hour).UTC().Format(metav1.RFC3339Micro)+"'}")
	contains(t, exits(t, 0, "status", tn.name, sides[1]), "60m ago", "the heartbeat has stopped")
	contains(t, exits(t, 0, "status", tn.name, sides[1], "-o", "json"), `"state": "Unknown"`, `"ready": "Unknown"`)
}

func TestStatusMapsNamespacesOfKCP(t *testing.T) {
	t.Parallel()
	for _, pin := range []string{"", ", logicalCluster: earlier"} {
		tn := kcpTenant(t, setup{spec: only("configmaps") + pin})
		tn.expectMapping("--kubeconfig=" + tn.w.Kubeconfig)
	}
}

// expectMapping waits for a healthy status that names the tenant's one namespace as the cluster has it.
func (tn *tenant) expectMapping(servers ...string) {
	t, mapped := tn.t, tn.mapped(tn.name)
	t.Helper()
	for _, server := range servers {
		contains(t, exits(t, 0, "status", tn.name, server, "--wait"), "Healthy", "namespace "+tn.name+" is "+mapped+" in the cluster")
		var shown []struct{ Namespaces map[string]string }
		check(t, yaml.Unmarshal([]byte(exits(t, 0, "status", tn.name, server, "-o", "yaml")), &shown))
		if len(shown) != 1 || len(shown[0].Namespaces) != 1 || shown[0].Namespaces[mapped] != tn.name {
			t.Errorf("%s: got %v", server, shown)
		}
	}
}

// allowed returns a kubeconfig for a user who may only list one resource.
func (s side) allowed(resource string) string {
	s.t.Helper()
	name := uniqueName()
	s.apply(serviceAccount(name))
	s.kubectl("create", "clusterrole", name, "--verb=list", "--resource="+resource)
	s.kubectl("create", "clusterrolebinding", name, "--clusterrole="+name, "--serviceaccount="+s.namespace+":"+name)
	path, err := s.KubeconfigFor(strings.TrimSpace(s.kubectl("create", "token", name)))
	check(s.t, err)
	return path
}
