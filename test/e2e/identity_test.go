package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	testpod "github.com/wsync-dev/wsync/test/testbed/pod"
)

// container gives what the first container of a Deployment's copy starts with.
func (tn *tenant) container(name string) *testpod.Container {
	tn.t.Helper()
	tn.w.await(deployments, name, observed, is(".status.readyReplicas", "1"))
	made, err := tn.c.Client.AppsV1().Deployments(tn.c.namespace).Get(tn.t.Context(), name, metav1.GetOptions{})
	check(tn.t, err)
	container, err := testpod.Template{Client: tn.c.Client, Namespace: tn.c.namespace, Pod: made.Spec.Template}.Materialise(tn.t.Context(), tn.t.TempDir())
	check(tn.t, err)
	return container
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// whoIs returns the user that a server takes a token for, or "".
func (s side) whoIs(token string, audiences ...string) string {
	s.t.Helper()
	review, err := s.Client.AuthenticationV1().TokenReviews().Create(s.t.Context(),
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}}, metav1.CreateOptions{})
	check(s.t, err)
	return review.Status.User.Username
}

func (tn *tenant) expectWorkspaceToken(token, account string, audiences ...string) {
	tn.t.Helper()
	if got, want := tn.w.whoIs(token, audiences...), "system:serviceaccount:"+tn.name+":"+account; got != want {
		tn.t.Fatalf("the workspace takes the token for %q, want %q", got, want)
	}
	if got := tn.c.whoIs(token, audiences...); got != "" {
		tn.t.Fatalf("the cluster takes the token for %q", got)
	}
}

func decoded(t *testing.T, secret *unstructured.Unstructured, key string) string {
	t.Helper()
	value, err := base64.StdEncoding.DecodeString(field(secret, ".data."+key))
	check(t, err)
	return string(value)
}

// tokenSecret returns the name of the Secret that a Deployment's copy mounts.
func (tn *tenant) tokenSecret(name string) string {
	tn.t.Helper()
	return field(tn.c.await(deployments, name), `.spec.template.spec.volumes[?(@.name=="wsync-identity")].secret.secretName`)
}

func TestPodsGetTheWorkspacesIdentity(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(serviceAccount("app"), workload("Deployment", "web", `serviceAccount: app,
  containers: [{name: main, image: app:1, volumeMounts: [{name: extra, mountPath: /extra}], env: [
    {name: KUBERNETES_SERVICE_HOST, valueFrom: {fieldRef: {fieldPath: status.hostIP}}},
    {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]},
    {name: own-mount, image: app:1, volumeMounts: [{name: extra, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]}],
  volumes: [{name: extra, projected: {sources: [
    {serviceAccountToken: {path: vault, audience: vault, expirationSeconds: 600}},
    {configMap: {name: kube-root-ca.crt}},
    {downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}}]}}]`))
	c := tn.container("web")
	for what, pair := range map[string][2]string{
		"address":            {"https://" + c.Env["KUBERNETES_SERVICE_HOST"] + ":" + c.Env["KUBERNETES_SERVICE_PORT"], tn.w.Config.Host},
		"NAMESPACE":          {c.Env["NAMESPACE"], tn.name},
		"namespace file":     {read(t, c.Path(testpod.ServiceAccountDir, "namespace")), tn.name},
		"downward namespace": {read(t, c.Path("/extra/namespace")), tn.name},
		"ca.crt":             {read(t, c.Path(testpod.ServiceAccountDir, "ca.crt")), string(tn.w.Config.CAData)},
		"kube-root-ca.crt":   {read(t, c.Path("/extra/ca.crt")), string(tn.w.Config.CAData)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s is %q, want %q", what, pair[0], pair[1])
		}
	}
	tn.expectWorkspaceToken(read(t, c.Path(testpod.ServiceAccountDir, "token")), "app")
	contains(t, tn.w.kubectl("--kubeconfig", c.Path(testpod.ServiceAccountDir, "kubeconfig"), "auth", "whoami"), tn.name+":app")

	vault := read(t, c.Path("/extra/vault"))
	tn.expectWorkspaceToken(vault, "app", "vault")
	if claims := claimsOf(t, vault); claims.Exp-claims.Iat != 600 || !slices.Equal(claims.Aud, []string{"vault"}) {
		t.Fatalf("the projected token has the claims %+v", claims)
	}
	for _, running := range tn.c.list(pods, "") {
		if volumes := field(&running, ".spec.volumes"); strings.Contains(volumes, "serviceAccountToken") {
			t.Fatalf("a pod has a token of the cluster: %s", volumes)
		}
	}
}

type tokenClaims struct {
	Iat, Exp int64
	Aud      []string
}

func claimsOf(t *testing.T, token string) (claims tokenClaims) {
	t.Helper()
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	check(t, err)
	check(t, json.Unmarshal(payload, &claims))
	return claims
}

func TestTokenIsRenewedInPlace(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(serviceAccount("app"), workload("Deployment", "web", "serviceAccountName: app, "+oneContainer+
		", volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t, audience: vault, expirationSeconds: 600}}]}}]"))
	name := field(tn.c.await(deployments, "web"), ".spec.template.spec.volumes[0].projected.sources[0].secret.name")
	secret := tn.c.get(secrets, name)
	var schedule map[string]any
	check(t, json.Unmarshal([]byte(secret.GetAnnotations()["wsync.dev/token"]), &schedule))
	renewAt, err := time.Parse(time.RFC3339, fmt.Sprint(schedule["renewAt"]))
	check(t, err)
	if claims := claimsOf(t, decoded(t, secret, "token")); renewAt.Unix() > (claims.Iat+claims.Exp)/2 {
		t.Fatalf("the token %+v is to be renewed at %s, past half of its life", claims, renewAt)
	}
	awaitNewToken := func() {
		t.Helper()
		secret = tn.c.await(secrets, name, isNot(".data.token", field(secret, ".data.token")), isNot(".data.token", ""))
		tn.expectWorkspaceToken(decoded(t, secret, "token"), "app", "vault")
	}

	// The schedule is on the Secret alone, so the next agent keeps to it.
	tn.whileDown(func() {
		schedule["renewAt"] = time.Now().Add(3 * time.Second).Format(time.RFC3339)
		encoded, err := json.Marshal(schedule)
		check(t, err)
		tn.c.patch(secrets, name, fmt.Sprintf("metadata: {annotations: {wsync.dev/token: %q}}", encoded))
	})
	awaitNewToken()
	tn.c.patch(secrets, name, "data: {token: null}")
	awaitNewToken()
	tn.w.delete(serviceAccounts, "app")
	tn.w.apply(serviceAccount("app"))
	awaitNewToken()
	tn.c.get(deployments, "web", is(".metadata.generation", "1"))
}

func TestTokensAndCAStayWhileUsed(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(serviceAccount("app"), workload("Deployment", "web", "serviceAccountName: app, "+oneContainer), cronJob("idle"))
	name := tn.tokenSecret("web")
	tn.w.await(deployments, "web", is(".status.readyReplicas", "1"))
	tn.c.await(cronJobs, "idle")
	tn.expectQuiet()
	tn.expectQuiet()

	token, ca := tn.c.get(secrets, name), tn.c.get(configMaps, "wsync-root-ca.crt")
	tn.whileDown(func() { tn.c.delete(secrets, name) })
	tn.c.delete(configMaps, "wsync-root-ca.crt")
	token = tn.c.await(secrets, name, replaced(token))
	tn.c.await(configMaps, "wsync-root-ca.crt", replaced(ca))

	// The pod outlives the copy that named the token, for longer than the grace.
	tn.w.deleteWith(deployments, "web", metav1.DeletePropagationOrphan)
	for time.Since(token.GetCreationTimestamp().Time) < 12*time.Second {
		tn.settle()
	}
	tn.c.get(secrets, name, untouched(token))
	tn.c.delete(replicaSets, tn.c.list(replicaSets, "")[0].GetName())
	tn.c.awaitGone(secrets, name)
	tn.c.awaitCount(secrets, "", 1) // the CronJob's
}

func TestTokenSecretNeverHoldsAClustersToken(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.apply(serviceAccount("app"), `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: app}}}`)
	made := tn.c.await(secrets, "legacy", is(".type", string(corev1.SecretTypeOpaque)), isNot(".data.token", ""))
	tn.expectWorkspaceToken(decoded(t, made, "token"), "app")
	tn.expectQuiet()
	tn.expectMadeOnce(secrets, "legacy")
}

func TestPodAddressOutsideTheCertificateIsNamed(t *testing.T) {
	t.Parallel()
	// This loopback address refuses connections, and is in no certificate.
	tn := newTenant(t, setup{spec: `transformations: [{name: identity, config: {address: "https://127.0.0.9:1"}}]`})
	tn.awaitBinding(condition("PodIdentity", "False"), says("PodIdentity", "not 127.0.0.9"))
	contains(t, tn.tryBind().Stderr, "warning: pods cannot verify the workspace at https://127.0.0.9:1")
}

func TestAgentRenewsItsOwnToken(t *testing.T) {
	t.Parallel()
	// The server can sign a token as it would be after an outage of 89 days.
	server := plainHub(t)
	tn := newTenant(t, setup{workspace: server.Endpoint})
	system := tn.c.in("wsync-system")
	kubeconfig := decoded(t, system.get(secrets, tn.name), "kubeconfig")
	_, token, _ := strings.Cut(kubeconfig, "token: ")
	token = strings.TrimSpace(token)
	if claims := claimsOf(t, token); claims.Exp-claims.Iat != 90*24*3600 {
		t.Fatalf("bind's token lasts %d s", claims.Exp-claims.Iat)
	}
	expires := time.Now().Add(20 * time.Second)
	old, err := server.Backdate(token, time.Now().Add(-89*24*time.Hour), expires)
	check(t, err)
	system.patch(secrets, tn.name, fmt.Sprintf("stringData: {kubeconfig: %q}", strings.Replace(kubeconfig, token, old, 1)))
	given := system.get(secrets, tn.name)

	renewed := decoded(t, system.await(secrets, tn.name+".token"), "token")
	if claims := claimsOf(t, renewed); time.Until(time.Unix(claims.Exp, 0)) < 89*24*time.Hour {
		t.Fatalf("the renewed token has the claims %+v", claims)
	}
	// The next agent goes on with the stored token, and so has none to renew.
	tn.whileDown(func() {})
	tn.w.apply(configMap("after", ""))
	tn.c.await(configMaps, "after")
	system.get(secrets, tn.name, is(".metadata.resourceVersion", given.GetResourceVersion()))
	system.get(secrets, tn.name+".token", is(".data.token", base64.StdEncoding.EncodeToString([]byte(renewed))))
}

func TestReplacedCredentialsNeedNoRestart(t *testing.T) {
	t.Parallel()
	tn := newTenant(t, setup{})
	tn.w.in("wsync-system").delete(serviceAccounts, "wsync-agent-"+tn.name)
	tn.awaitBinding(reason("Ready", "Disconnected"), says("Ready", "rejects the credentials"))
	tn.bind()
	tn.awaitReady()
	tn.w.apply(configMap("after", ""))
	tn.c.await(configMaps, "after")
	check(t, tn.agent.Alive())
}
