package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/internal/workspaces/podtokens"
)

const hour, year = 3600, 365 * 24 * 3600

// startWithToken makes a Deployment with an account of its name, and returns its pods' first token.
func (tn *tenant) startWithToken(name string, seconds int64) string {
	tn.t.Helper()
	tn.w.apply(serviceAccount(name), workload("Deployment", name, "serviceAccountName: "+name+", "+oneContainer))
	token := decoded(tn.t, tn.c.get(secrets, tn.tokenSecret(name)), "token")
	if claims := claimsOf(tn.t, token); claims.Exp-claims.Iat != seconds {
		tn.t.Fatalf("the token of %s lasts %d s, want %d", name, claims.Exp-claims.Iat, seconds)
	}
	check(tn.t, tn.use(token))
	return token
}

// use makes a request that any account may.
func (tn *tenant) use(token string) error {
	config := rest.AnonymousClientConfig(tn.w.Config)
	config.BearerToken = token
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return client.Discovery().RESTClient().Get().AbsPath("/api").Do(tn.t.Context()).Error()
}

// awaitRefused allows for the ten seconds for which a server remembers a token.
func (tn *tenant) awaitRefused(token string) {
	tn.t.Helper()
	eventually(tn.t, func(context.Context) error {
		if err := tn.use(token); !apierrors.IsUnauthorized(err) {
			return errors.Join(errors.New("the workspace does not refuse the token"), err)
		}
		return nil
	})
}

func onPlainAndKCP(t *testing.T, test func(*testing.T, *tenant)) {
	t.Parallel()
	s := setup{spec: only("secrets", "serviceaccounts", "deployments.apps")}
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(t, newTenant(t, s))
	})
	t.Run("kcp", func(t *testing.T) {
		long(t)
		t.Parallel()
		test(t, kcpTenant(t, s))
	})
}

func TestTokenLastsAYearOrUntilItsWorkloadGoes(t *testing.T) {
	onPlainAndKCP(t, func(t *testing.T, tn *tenant) {
		first, last := tn.startWithToken("first", year), tn.startWithToken("last", year)
		tn.awaitBinding(is(".status.counts.synced", "4"), is(".status.counts.failing", "0"))
		tn.w.delete(deployments, "first")
		tn.awaitRefused(first)
		check(t, tn.use(last))
	})
}

// A garbage collector takes up to half a minute to learn of the targets' CRD.
func TestTokenIsRevokedWithItsTarget(t *testing.T) {
	long(t)
	onPlainAndKCP(t, func(t *testing.T, tn *tenant) {
		token := tn.startWithToken("web", year)
		check(t, tn.agent.Stop())
		tn.w.global().delete(targets, tn.name)
		tn.awaitRefused(token)
		tn.w.awaitCount(secrets, "", 0)
	})
}

func TestQuotaOnSecretsStopsNoPod(t *testing.T) {
	onPlainAndKCP(t, func(t *testing.T, tn *tenant) {
		quotas := gvr("", "v1", "resourcequotas")
		tn.w.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {count/secrets: '0'}}}")
		eventually(t, func(ctx context.Context) error {
			_, err := tn.w.client(secrets).Create(ctx, podtokens.Secret(tn.name, "uid", tn.name, "probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if !apierrors.IsForbidden(err) {
				return errors.Join(errors.New("the quota is not in force"), err)
			}
			return nil
		})
		short := tn.startWithToken("web", hour)
		tn.w.awaitWarning("web", "Limited", "quota")
		tn.w.delete(quotas, "none")
		tn.w.await(secrets, naming.BoundSecret("web", tn.name))
		tn.c.await(secrets, tn.tokenSecret("web"), func(secret *unstructured.Unstructured) error {
			if decoded(t, secret, "token") == short {
				return errors.New("it has the short token")
			}
			return nil
		})
	})
}

func TestAgentMayMakeNoSecretButABoundOne(t *testing.T) {
	onPlainAndKCP(t, func(t *testing.T, tn *tenant) {
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(decoded(t, tn.c.in("wsync-system").get(secrets, tn.name), "kubeconfig")))
		check(t, err)
		agent, err := kube.New(config)
		check(t, err)
		create := func(value any, path string) error {
			secret := podtokens.Secret(tn.name, tn.w.global().get(targets, tn.name).GetUID(), tn.name, "app")
			if path != "" {
				fields.Set(secret.Object, value, strings.Split(path, ".")...)
			}
			_, err := agent.Dynamic.Resource(kube.Secrets).Namespace(tn.name).Create(t.Context(), secret, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		}
		mirror := func(target string) fields.Map {
			return fields.Map{"wsync.dev/mirror": fmt.Sprintf("%s/%s/%s", target, tn.name, naming.BoundSecret("app", tn.name))}
		}
		check(t, create(nil, ""))
		eventually(t, func(context.Context) error { // a policy takes a moment to come into force
			if err := create(mirror(tn.name), "metadata.annotations"); !fenced(err) {
				return errors.Join(errors.New("a mirror is not refused"), err)
			}
			return nil
		})
		for what, err := range map[string]error{
			"data":               create(fields.Map{"key": "dmFsdWU="}, "data"),
			"stringData":         create(fields.Map{"key": "value"}, "stringData"),
			"a type":             create("example.com/other", "type"),
			"another name":       create("password", "metadata.name"),
			"another label":      create("web", "metadata.labels.app"),
			"another annotation": create("text", "metadata.annotations.note"),
			"a finalizer":        create([]any{"example.com/keep"}, "metadata.finalizers"),
			"no owner":           create([]any{}, "metadata.ownerReferences"),
			"another's mark":     create(mirror("other:app"), "metadata.annotations"),
		} {
			if !fenced(err) {
				t.Errorf("a Secret with %s: %v", what, err)
			}
		}
		tn.configure("mirrors: {allow: [secrets]}")
		tn.bind()
		eventually(t, func(context.Context) error { return create(mirror(tn.name), "metadata.annotations") })
	})
}

func TestUnbindRevokesTokensWithTheAgentsOwnCredentials(t *testing.T) {
	onPlainAndKCP(t, func(t *testing.T, tn *tenant) {
		token := tn.startWithToken("web", year)
		tn.w.apply("{apiVersion: v1, kind: Secret, metadata: {name: own, labels: {wsync.dev/target: " + tn.name + "}}}")
		tn.admin("unbind", "--yes", "--keep-workloads")
		tn.awaitRefused(token)
		tn.w.global().get(targets, tn.name)
		tn.w.get(secrets, "own")
	})
}
