package check

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/wsync-dev/wsync/test/faults/history"
	"github.com/wsync-dev/wsync/test/testbed/audit"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Who writes, by user agent.
const (
	agent  = "wsync-agent/test"
	cli    = "wsync/test"
	person = "testbed"
	system = "kube-controller-manager"
)

func at(second int) time.Time { return time.Unix(int64(second), 0) }

func span(from, to int) history.Span { return history.Span{From: at(from), To: at(to)} }

func ref(resource, name string) history.Ref {
	return history.Ref{Resource: resource, Namespace: "shop", Name: name}
}

func toJSON(text string) json.RawMessage {
	raw, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		panic(err)
	}
	return raw
}

func object(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(toJSON("{kind: Any, " + text + "}")); err != nil {
		panic(err)
	}
	return obj
}

// story is a history that is being written.
type story struct{ *history.History }

// write logs an accepted request such as "patch jobs/status run", whose response is its own body. The
// verb "create" stands for any write that makes an object.
func write(log *audit.Events, namespace string, second int, who, what, uid, body string) *audit.Event {
	words := strings.Fields(what)
	e := audit.Event{
		Verb: words[0], Namespace: namespace, Name: words[2], UID: uid, UserAgent: who, Code: 200,
		Received: at(second), Completed: at(second), Request: toJSON(body), Response: toJSON(body),
	}
	e.Resource, e.Subresource, _ = strings.Cut(words[1], "/")
	if e.Verb == "create" {
		e.Code = 201
	}
	if who == system {
		e.User = "system:" + system
	}
	*log = append(*log, e)
	return &(*log)[len(*log)-1]
}

func (s story) up(second int, who, what, uid, body string) *audit.Event {
	return write(&s.Workspace, "shop", second, who, what, uid, body)
}

func (s story) down(second int, who, what, uid, body string) *audit.Event {
	return write(&s.Cluster, "mapped", second, who, what, uid, body)
}

func naming(uid string) string { return fmt.Sprintf("{preconditions: {uid: %s}}", uid) }
func madeFrom(uid string) string {
	return fmt.Sprintf("{metadata: {annotations: {wsync.dev/original-uid: %s}}}", uid)
}
func podOf(uid string) string {
	return fmt.Sprintf("{metadata: {ownerReferences: [{kind: Job, uid: %s}]}}", uid)
}
func heldAs(why string) string { return fmt.Sprintf("{metadata: {labels: {wsync.dev/held: %s}}}", why) }

const releaseMark = "{metadata: {annotations: {wsync.dev/release: delete}}}"

// pair makes an original with the UID o-NAME, and a second later its copy, c-NAME.
func (s story) pair(second int, resource, name string) {
	s.up(second, person, "create "+resource+" "+name, "o-"+name, "{metadata: {uid: o-"+name+"}}")
	s.down(second+1, agent, "create "+resource+" "+name, "c-"+name, madeFrom("o-"+name))
}

func (s story) deleteOriginal(second int, who, resource, name string) *audit.Event {
	return s.up(second, who, "delete "+resource+" "+name, "o-"+name, naming("o-"+name))
}

func (s story) deleteCopy(second int, who, resource, name string) *audit.Event {
	return s.down(second, who, "delete "+resource+" "+name, "c-"+name, naming("c-"+name))
}

// mirrored has a controller make the pod web-1, with the UID c-web-1, and the agent its mirror, o-web-1.
func (s story) mirrored() {
	s.down(4, system, "create pods web-1", "c-web-1", "{}")
	s.up(5, agent, "create pods web-1", "o-web-1", "{metadata: {annotations: {wsync.dev/mirror: team/shop/web-1, wsync.dev/source-uid: c-web-1}}}")
}

// drain has a command drain the target, and a second later the agent hand the namespace over.
func (s story) drain(second int) {
	s.Move = history.Move{Namespace: "shop", To: history.Mapping{Binding: "other", Cluster: "moved"}}
	s.up(second, cli, "patch synctargets team", "", "{spec: {drain: KeepClaims}}").Namespace = ""
	s.up(second+1, agent, "patch namespaces shop", "", "{metadata: {annotations: {wsync.dev/target: other}}}")
}

func evicting(uid string) string { return "{deleteOptions: " + naming(uid) + "}" }

// good returns a history that keeps every guarantee. The agent is dead from second 20 to 30.
func good() story {
	s := story{&history.History{
		Binding: "team", Bystander: "other", ElectionNamespace: "replicas", MassDeletion: 1,
		Namespaces:  map[string]history.Mapping{"shop": {Binding: "team", Cluster: "mapped"}},
		Faults:      []history.Fault{{Side: history.Agent, Kind: "kill -9", Span: span(20, 30)}},
		Processes:   []history.Process{{Span: span(0, 20)}, {Span: span(30, 101)}, {Span: span(101, 200)}},
		LongOutages: []history.Span{span(20, 30)},
		Quiet:       span(100, 110),
		Probes:      []history.Probe{{Ref: ref(history.ConfigMaps, "probe"), Until: at(15)}},
		Stuck:       []history.Stuck{{Ref: ref(history.ConfigMaps, "taken"), Cause: "already has"}},
		Foreign:     history.Objects{ref(history.ConfigMaps, "taken"): object("metadata: {uid: foreign}")},
		Rests:       []history.State{rest()}, Final: rest(),
	}}
	s.down(1, person, "create configmaps taken", "foreign", "{}")
	s.pair(1, history.Deployments, "web")
	s.up(3, agent, "patch deployments/status web", "o-web", "[{path: /status}]")
	s.mirrored()
	s.pair(10, history.ConfigMaps, "probe")
	s.deleteOriginal(16, person, history.ConfigMaps, "probe")
	s.deleteCopy(17, agent, history.ConfigMaps, "probe")

	s.pair(1, history.Jobs, "run")
	s.down(3, system, "create pods run-1", "pod", podOf("c-run"))
	s.deleteCopy(5, person, history.Jobs, "run")
	s.deleteOriginal(6, agent, history.Jobs, "run")

	s.pair(1, history.Claims, "data")
	s.deleteOriginal(25, person, history.Claims, "data")
	s.down(31, agent, "patch persistentvolumeclaims data", "c-data", heldAs("Unwitnessed"))
	s.down(40, cli, "patch persistentvolumeclaims data", "c-data", releaseMark)
	s.deleteCopy(41, agent, history.Claims, "data")

	s.up(102, agent, "patch leases team", "lease", "{}")
	s.up(103, agent, "patch events why", "event", "{involvedObject: {namespace: shop, name: taken}}")
	return s
}

var web, webPod, taken = ref(history.Deployments, "web"), ref(history.Pods, "web-1"), ref(history.ConfigMaps, "taken")

func rest() history.State {
	report := func() v1alpha1.SyncStatus {
		return v1alpha1.SyncStatus{
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}},
			Counts:     v1alpha1.Counts{Failing: 1},
			Failing:    []v1alpha1.ObjectProblem{{Resource: "configmaps", Namespace: "shop", Name: "taken", Message: "the cluster already has it"}},
		}
	}
	return history.State{
		Workspace: history.Objects{
			web:    object("metadata: {uid: o-web, generation: 2}, spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 1}"),
			webPod: object("metadata: {uid: o-web-1, annotations: {wsync.dev/mirror: team/shop/web-1, wsync.dev/source-uid: c-web-1}}, status: {phase: Running}"),
			taken:  object("metadata: {uid: o-taken}"),
		},
		Cluster: history.Objects{
			web:    object("metadata: {uid: c-web, generation: 5, annotations: {wsync.dev/original-uid: o-web}}, spec: {replicas: 1}, status: {observedGeneration: 5, replicas: 1}"),
			webPod: object("metadata: {uid: c-web-1, labels: {app: web}, ownerReferences: [{kind: ReplicaSet}]}, status: {phase: Running}"),
			taken:  object("metadata: {uid: foreign}"),
		},
		Events:  []corev1.Event{{Type: corev1.EventTypeWarning, InvolvedObject: corev1.ObjectReference{UID: "o-taken"}, Message: "the cluster already has it"}},
		Binding: report(), Target: report(),
	}
}

func set(obj *unstructured.Unstructured, value any, path ...string) {
	if err := unstructured.SetNestedField(obj.Object, value, path...); err != nil {
		panic(err)
	}
}

// row changes the good history. The checker must then find want or, if that is empty, nothing.
type row struct {
	name, want string
	change     func(story)
}

func table(t *testing.T, checker func(*history.History) error, rows []row) {
	for _, r := range append(rows, row{"the good history", "", func(story) {}}) {
		t.Run(r.name, func(t *testing.T) {
			s := good()
			r.change(s)
			if err := checker(s.History); (err == nil) != (r.want == "") || err != nil && !strings.Contains(err.Error(), r.want) {
				t.Errorf("want %q, got: %v", r.want, err)
			}
		})
	}
}
