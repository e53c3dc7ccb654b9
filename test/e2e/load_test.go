package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/test/testbed"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/test/testbed/proxy"
)

type logLine struct {
	Time                      time.Time
	Msg, Binding, Name, Cause string
}

func logLines(agent *testbed.Agent) (lines []logLine) {
	for text := range strings.Lines(agent.Log()) {
		if line := (logLine{}); json.Unmarshal([]byte(text), &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}

func (tn *tenant) awaitLog(part string) {
	tn.t.Helper()
	eventually(tn.t, func(context.Context) error {
		if !strings.Contains(tn.agent.Log(), part) {
			return fmt.Errorf("the agent has not logged %q", part)
		}
		return nil
	})
}

// metric returns the value of the series that starts with prefix, once there is one.
func metric(t *testing.T, address, prefix string) (value float64) {
	t.Helper()
	series := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(prefix) + `\S* (\S+)$`)
	eventually(t, func(ctx context.Context) error {
		page, err := fetch(ctx, "http://"+address+"/metrics")
		found := series.FindStringSubmatch(page)
		if found == nil {
			return fmt.Errorf("no series %s (%w)", prefix, err)
		}
		value, err = strconv.ParseFloat(found[1], 64)
		return err
	})
	return value
}

// many calls create count times, several at once.
func many(t *testing.T, count int, create func(name string) error) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return create(fmt.Sprint("many-", i)) })
	}
	check(t, group.Wait())
}

func (s side) manyConfigMaps(count int) {
	s.t.Helper()
	many(s.t, count, func(name string) error {
		_, err := s.Client.CoreV1().ConfigMaps(s.namespace).Create(s.t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"test": "many"}},
		}, metav1.CreateOptions{})
		return err
	})
}

func writesMany(r proxy.Request) bool { return r.IsWrite() && strings.HasPrefix(r.Name, "many-") }

func (tn *tenant) awaitHits(count int) {
	tn.t.Helper()
	eventually(tn.t, func(context.Context) error {
		if hits := tn.cProxy.Hits(); hits < count {
			return fmt.Errorf("the fault has met only %d requests", hits)
		}
		return nil
	})
}

// More than one page of a list, too.
func TestLiveChangeGoesAheadOfTheBacklog(t *testing.T) {
	long(t)
	t.Parallel()
	const backlog, workers = 520, 24
	metrics, profiles := reserveAddress(t), reserveAddress(t)
	tn := newTenant(t, setup{proxied: true, agentArgs: []string{"--metrics-bind-address", metrics, "--pprof-bind-address", profiles}})
	tn.whileDown(func() {
		tn.w.manyConfigMaps(backlog)
		tn.cProxy.Set(proxy.Stall(), writesMany)
	})
	tn.awaitHits(workers)
	depth := fmt.Sprintf(`wsync_queue_depth{binding=%q,resource="configmaps"}`, tn.name)
	before := metric(t, metrics, depth)
	if before < backlog-workers {
		t.Fatalf("the depth is %v", before)
	}
	writes := tn.watchWrites()
	tn.w.apply(configMap("live", ""))
	eventually(t, func(context.Context) error {
		if now := metric(t, metrics, depth); now <= before {
			return fmt.Errorf("the depth is still %v", now)
		}
		return nil
	})
	tn.cProxy.Clear()
	tn.awaitBinding(is(".status.counts.synced", fmt.Sprint(backlog+1)))
	made := writes().Where(audit.Event.Created, on(configMaps, ""))
	if place := slices.IndexFunc(made, on(configMaps, "live")); place < 0 || place > backlog/4 {
		t.Errorf("the live change came in place %d of %d", place, len(made))
	}
	if count := metric(t, metrics, "wsync_sync_latency_seconds_count"); count != backlog+1 {
		t.Errorf("the latency was observed %v times", count)
	}

	tn.w.apply(deployment("web"))
	for _, name := range []string{"wsync_pod_token_age_seconds", "wsync_agent_token_age_seconds"} {
		if age := metric(t, metrics, name+"{binding="); age < 0 || age > 600 {
			t.Errorf("%s is %v", name, age)
		}
	}
	awaitPage(t, "http://"+profiles+"/debug/pprof/goroutine?debug=1", "200 goroutine profile")
	awaitPage(t, "http://"+metrics+"/debug/pprof/", "404")
}

func TestBacksOffAsA429Asks(t *testing.T) {
	t.Parallel()
	metrics := reserveAddress(t)
	tn := newTenant(t, setup{proxied: true, spec: only("configmaps", "secrets"), agentArgs: []string{"--metrics-bind-address", metrics}})
	// One object is refused, with Retry-After: 1. The others are sent in that second.
	var mu sync.Mutex
	var refusedAt time.Time
	var after []time.Duration
	tn.cProxy.Set(proxy.Status(429), func(r proxy.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case !r.IsWrite() || r.Resource != "configmaps":
		case refusedAt.IsZero():
			refusedAt = time.Now()
			return true
		default:
			after = append(after, time.Since(refusedAt))
		}
		return false
	})
	tn.w.apply(configMap("first", ""))
	metric(t, metrics, fmt.Sprintf(`wsync_throttled_requests_total{binding=%q,side="cluster"}`, tn.name))
	tn.w.manyConfigMaps(5)
	tn.awaitBinding(is(".status.counts.synced", "6"))
	mu.Lock()
	if len(after) != 6 || slices.Min(after) < time.Second {
		t.Errorf("after the 429, writes came at %v", after)
	}
	mu.Unlock()

	// While the refusals last, other resources go on.
	tn.cProxy.Set(proxy.Status(429), func(r proxy.Request) bool { return r.IsWrite() && r.Resource == "configmaps" })
	tn.w.apply(configMap("refused", ""))
	tn.awaitHits(2)
	tn.w.apply(secretWith("other", "x"))
	tn.c.await(secrets, "other")
	tn.cProxy.Clear()
	tn.c.await(configMaps, "refused")
}

func TestRestlessTenantDelaysNoOther(t *testing.T) {
	long(t)
	t.Parallel()
	resources := only("configmaps", "secrets", "serviceaccounts", "persistentvolumeclaims", "services")
	restless, calm := newTenant(t, setup{proxied: true, spec: resources}), prepareTenant(t, setup{spec: only("configmaps")})
	calm.bind()
	calm.c.global().patch(bindings, calm.name, "metadata: {labels: {tenant: "+restless.name+"}}")
	calm.c.namespace = calm.mapped(calm.name)
	restless.w.manyConfigMaps(20)

	ctx, cancel := context.WithCancel(t.Context())
	var changing sync.WaitGroup
	var changes atomic.Int64
	defer changing.Wait()
	defer cancel()
	changing.Go(func() {
		for ctx.Err() == nil {
			n := changes.Add(1)
			_, _ = restless.w.client(configMaps).Patch(ctx, fmt.Sprint("many-", n%20), types.MergePatchType, fmt.Appendf(nil, `{"data":{"n":"%d"}}`, n), metav1.PatchOptions{})
		}
	})
	restless.c.await(configMaps, "many-0", isNot(".data.n", ""))
	calm.w.apply(configMap("first", ""))
	calm.c.await(configMaps, "first")

	// Its writes now hang too, and are more than the agent has slots for. None ends
	// before its timeout, so the other tenant has not waited if it is served by then.
	for i := range 16 {
		name := fmt.Sprint("many-", i)
		restless.w.apply(secretWith(name, "x"), serviceAccount(name), claim(name), service(name, "clusterIP: None"))
	}
	cancel()
	restless.awaitBinding(is(".status.counts.synced", "84"))
	restless.whileDown(func() {
		for _, r := range []resource{configMaps, secrets, serviceAccounts, claims, services} {
			for i := range 16 {
				restless.w.patch(r, fmt.Sprint("many-", i), "metadata: {labels: {again: x}}")
			}
		}
		restless.cProxy.Set(proxy.Stall(), writesMany)
	})
	restless.awaitHits(32)
	calm.w.apply(configMap("second", ""))
	calm.c.await(configMaps, "second")
	if hits := restless.cProxy.Hits(); hits > 48 {
		t.Fatalf("the restless tenant has had %d requests in flight", hits)
	}
}

func TestOthersSecretsCostNoMemory(t *testing.T) {
	long(t)
	t.Setenv("GOGC", "") // the agent's own setting, so this test runs alone
	const count, size = 2000, 32 << 10
	metrics := reserveAddress(t)
	tn := newTenant(t, setup{spec: only("secrets") + ", mirrors: {allow: [secrets]}", agentArgs: []string{"--metrics-bind-address", metrics}})
	resident := func() float64 {
		tn.settle()
		return metric(t, metrics, "process_resident_memory_bytes")
	}
	others := tn.c.in("others-" + tn.name)
	check(t, others.CreateNamespace(t.Context(), others.namespace))
	before := resident()
	many(t, count, func(name string) error {
		_, err := others.Client.CoreV1().Secrets(others.namespace).Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{"key": make([]byte, size)},
		}, metav1.CreateOptions{})
		return err
	})
	watching := resident() - before
	tn.whileDown(func() {})
	if listing := resident() - before; max(watching, listing) > count*size/3 {
		t.Errorf("it has grown by %.0f MiB while they were made, and by %.0f MiB after a restart", watching/(1<<20), listing/(1<<20))
	}
}
