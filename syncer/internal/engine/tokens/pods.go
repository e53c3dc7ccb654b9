package tokens

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
)

// This file asks the cluster which tokens its pods mount. A namespace's tokens share each list.

// The pause between two lists of a namespace grows with its pods, so their cost in any second does not.
const (
	listPause       = time.Second
	listPausePerPod = 5 * time.Millisecond
)

// podLists has the recent lists. The zero value is ready.
type podLists struct {
	mu sync.Mutex // guards all below
	// begun counts the lists of all namespaces.
	begun       uint64
	byNamespace map[string]*podList
}

type podList struct {
	number uint64
	until  time.Time
	// secrets has the names of the tokens' Secrets that pods mount, and whether any projects it.
	secrets map[string]bool
}

func (l *podList) has(u use) bool {
	projected, mounted := l.secrets[u.token.SecretName()]
	return mounted && (projected || !u.projected)
}

// last returns a namespace's list if it is recent, and the number that the next of any namespace will have.
func (l *podLists) last(namespace string) (list *podList, next uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if list = l.byNamespace[namespace]; list != nil && !time.Now().Before(list.until) {
		list = nil
	}
	return list, l.begun + 1
}

func (l *podLists) read(ctx context.Context, client *kube.Client, namespace string) (*podList, error) {
	l.mu.Lock()
	l.begun++
	list := &podList{number: l.begun, secrets: map[string]bool{}}
	l.mu.Unlock()
	pods, unfinished := 0, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	_, err := client.Visit(ctx, kube.Ref{Resource: kube.Pods, Namespace: namespace}, unfinished, func(pod *unstructured.Unstructured) error {
		pods++
		for _, ref := range kinds.For(kinds.Pods).References(pod.Object) {
			if ref.Resource == kinds.Secrets && strings.HasPrefix(ref.Name, naming.TokenSecretPrefix) {
				list.secrets[strings.Clone(ref.Name)] = list.secrets[ref.Name] || projects(pod.Object["spec"], ref.Name)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	now := time.Now()
	list.until = now.Add(listPause + time.Duration(pods)*listPausePerPod)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byNamespace == nil {
		l.byNamespace = map[string]*podList{}
	}
	maps.DeleteFunc(l.byNamespace, func(_ string, old *podList) bool { return now.After(old.until) })
	l.byNamespace[namespace] = list
	return list, nil
}

// mounted reports whether a pod that has not ended uses the token. Only a list that began
// after the key first asked can say no; until there is one, the answer is unknown.
func (t *tokenPass) mounted(ctx context.Context, u use) (bool, error) {
	list, next := t.pods.last(u.clusterNamespace)
	if t.firstList == 0 {
		t.firstList = next
	}
	if list == nil {
		var err error
		if list, err = t.pods.read(ctx, t.pass.Cluster, u.clusterNamespace); err != nil {
			return false, t.pass.ClusterErr(err)
		}
	}
	if list.has(u) || list.number >= t.firstList {
		return list.has(u), nil
	}
	t.firstLists.Set(t.key, t.firstList)
	t.pass.After(max(time.Until(list.until), time.Millisecond))
	return false, &view.UnknownError{}
}

// readNewPod returns the uses by the pod that the webhook has last promised the token, which should not wait for a list.
func (t *tokenPass) readNewPod(ctx context.Context) ([]use, error) {
	name := t.newPods.Set(t.key, "")
	if name == "" {
		return nil, nil
	}
	pod, err := t.pass.Cluster.Find(ctx, kube.Ref{Resource: kube.Pods, Namespace: t.key.clusterNamespace, Name: name})
	if pod == nil || ended(pod) {
		return nil, t.pass.ClusterErr(err)
	}
	return t.usesBy(t.key.clusterNamespace, pod), nil
}

func ended(pod *unstructured.Unstructured) bool {
	phase := corev1.PodPhase(fields.String(pod.Object, "status", "phase"))
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}
