package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func TestWaysOutAreRefused(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{spec: `transformations: [{name: confine, config: {ingressHosts: ["*.a.example.com"]}}]`})
	tn.w.apply(deployment("web"))
	token := tn.c.get(secrets, tn.tokenSecret("web"))
	var manyTokens []string
	for i := range 17 {
		manyTokens = append(manyTokens, fmt.Sprintf("{serviceAccountToken: {path: t%d, audience: a%[1]d}}", i))
	}
	attempts := []struct {
		resource             resource
		name, manifest, want string
	}{
		{pods, "nfs", pod("nfs", oneContainer+", volumes: [{name: v, nfs: {server: files, path: /}}]"), "allowVolumeTypes"},
		{deployments, "csi", workload("Deployment", "csi", oneContainer+", volumes: [{name: v, csi: {driver: example.com}}]"), "allowCSIDrivers"},
		{serviceAccounts, "role", withMeta(serviceAccount("role"), "annotations: {eks.amazonaws.com/role-arn: admin}"), "allowCloudRoles"},
		{services, "ips", service("ips", "externalIPs: [192.0.2.7], ports: [{port: 53}]"), "allowExternalIPs"},
		{claims, "theirs", withSpec(claim("theirs"), "volumeName: somebody-elses"), "allowNamedVolumes"},
		{ingresses, "bank", "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: bank}, spec: {rules: [{host: bank.example.com}]}}", "ingressHosts"},
		{pods, "repel", pod("repel", oneContainer+`, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: zone, labelSelector: {}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]}}`), "allowCrossNamespaceAffinity"},
		{pods, "tokens", pod("tokens", oneContainer+", volumes: [{name: v, projected: {sources: ["+strings.Join(manyTokens, ",")+"]}}]"), "the limit is 16"},
		{secrets, "wsync-token-next", "{apiVersion: v1, kind: Secret, metadata: {name: wsync-token-next}}", "reserved"},
	}
	for _, a := range attempts {
		tn.w.apply(a.manifest)
		tn.w.awaitWarning(a.name, "Refused", a.want)
		tn.c.absent(a.resource, a.name)
	}

	// Originals named like the agent's own objects neither replace nor remove them.
	ca := tn.c.get(configMaps, "wsync-root-ca.crt")
	tn.w.apply(configMap(ca.GetName(), "forged"), fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {token: forged}}", token.GetName()))
	tn.w.awaitWarning(ca.GetName(), "Refused", "reserved")
	tn.w.awaitWarning(token.GetName(), "Refused", "reserved")
	tn.w.delete(configMaps, ca.GetName())
	tn.w.delete(secrets, token.GetName())
	tn.awaitBinding(is(".status.counts.failing", fmt.Sprint(len(attempts))))
	tn.c.get(configMaps, ca.GetName(), is(".metadata.resourceVersion", ca.GetResourceVersion()))
	tn.c.get(secrets, token.GetName(), is(".metadata.resourceVersion", token.GetResourceVersion()))

	tn.configure("transformations: [{name: confine, config: {allowVolumeTypes: [nfs]}}]")
	tn.c.await(pods, "nfs")
	tn.c.absent(deployments, "csi")
}

func TestForgedMarksDoNotTravel(t *testing.T) {
	t.Parallel()
	tn, victim := newTenant(t, setup{}), newTenant(t, setup{})
	victim.w.apply(job("run", "hold"))
	run := victim.w.await(jobs, "run", is(".status.ready", "1"))
	forged := fmt.Sprintf(`finalizers: [example.com/never], labels: {wsync.dev/binding: %s, wsync.dev/held: Unwitnessed, app: web},
  annotations: {wsync.dev/namespace: %[1]s, wsync.dev/original: jobs.batch/run, wsync.dev/original-uid: %s, wsync.dev/release: delete}`, victim.name, run.GetUID())
	writes := victim.watchWrites()
	tn.w.apply(withMeta(job("run", "succeed"), forged),
		fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {%s}, spec: {%s}}}}", forged, oneContainer))
	own := tn.w.await(jobs, "run", condition("Complete", "True"))
	tn.c.get(jobs, "run", is(`.metadata.labels.wsync\.dev/binding`, tn.name), heldFor(""),
		is(`.metadata.annotations.wsync\.dev/original-uid`, string(own.GetUID())), is(`.metadata.annotations.wsync\.dev/release`, ""))
	tn.c.awaitCount(pods, "app=web,!wsync.dev/binding", 1)
	tn.w.delete(deployments, "web")
	tn.c.awaitCount(pods, "app=web", 0)
	tn.w.patch(jobs, "run", "metadata: {finalizers: null}")
	tn.c.delete(jobs, "run")
	tn.w.awaitGone(jobs, "run")
	victim.settle()
	victim.w.get(jobs, "run", untouched(run), is(".status.active", "1"))
	none(t, writes().Where(on(jobs, "")))
}

func TestOneAgentCannotGetAnothersToken(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { expectAgentsApart(newTenant(t, setup{})) })
	t.Run("kcp", func(t *testing.T) {
		expectAgentsApart(kcpTenant(t, setup{spec: only("configmaps", "serviceaccounts")}))
	})
}

func expectAgentsApart(tn *tenant) {
	t := tn.t
	other := prepareTenant(t, setup{workspace: tn.w.Endpoint})
	other.bind()
	tn.configure("mirrors: {allow: [secrets]}")
	tn.bind("--resources=secrets")
	tn.w.global().apply("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}")
	tn.w.in("kube-system").await(serviceAccounts, "default")
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(decoded(t, tn.c.in("wsync-system").get(secrets, tn.name), "kubeconfig")))
	check(t, err)
	agent, err := kubernetes.NewForConfig(config)
	check(t, err)
	request := func(namespace, name string) error {
		_, err := agent.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		return err
	}
	refused := func(err error) error {
		if !apierrors.IsForbidden(err) {
			return fmt.Errorf("want a refusal, got: %w", err)
		}
		return nil
	}
	// A new policy takes a moment to come into force.
	eventually(t, func(context.Context) error { return refused(request("wsync-system", "wsync-agent-"+other.name)) })
	check(t, refused(request("kube-system", "default")))
	check(t, refused(agent.CoreV1().ServiceAccounts("wsync-system").Delete(t.Context(), "wsync-agent-"+other.name, metav1.DeleteOptions{})))
	tokenSecret := func(namespace, account string) error {
		name := "wsync-agent-" + tn.name
		_, err := agent.CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{Type: corev1.SecretTypeServiceAccountToken, ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: account, "wsync.dev/mirror": tn.name + "/" + namespace + "/" + name},
		}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	eventually(t, func(context.Context) error { return tokenSecret(tn.name, "default") })
	check(t, refused(tokenSecret("wsync-system", "wsync-agent-"+other.name)))
	check(t, refused(tokenSecret("kube-system", "default")))
	check(t, request("wsync-system", "wsync-agent-"+tn.name))
	check(t, request(tn.name, "default"))
}
