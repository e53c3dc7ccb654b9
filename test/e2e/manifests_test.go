package e2e

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
)

const oneContainer = "containers: [{name: main, image: app:1}]"

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {test: data}}, data: {key: %q}}", name, value)
}

func serviceAccount(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}", name)
}

func claim(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name)
}

// workload is one of the apps kinds. An empty podSpec has one container.
func workload(kind, name, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {
  selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%s}}}}`, kind, name, cmp.Or(podSpec, oneContainer))
}

func deployment(name string) string { return workload("Deployment", name, "") }

// withSpec adds fields to the spec of a manifest from this file.
func withSpec(manifest, fields string) string {
	return strings.Replace(manifest, "spec: {", "spec: {"+fields+", ", 1)
}

// withMeta adds fields to its metadata.
func withMeta(manifest, fields string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {"+fields+", ", 1)
}

// job runs to the outcome succeed or fail, or with hold does not end.
func job(name, outcome string) string { return jobWith(name, outcome, oneContainer) }

func jobWith(name, outcome, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0, template: {
  metadata: {annotations: {testbed.wsync.test/outcome: %s}}, spec: {restartPolicy: Never, %s}}}}`, name, outcome, podSpec)
}

func cronJob(name string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s}, spec: {schedule: "@yearly", suspend: true,
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, %s}}}}}}`, name, oneContainer)
}

func pod(name, podSpec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s}}", name, cmp.Or(podSpec, oneContainer))
}

func service(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: web}, %s}}", name, spec)
}

// widgets is a custom kind in a group of its own, so that tests do not share it.
type widgets struct {
	group, scope string
	// versions are served, and the first is stored. The default is v1.
	versions  []string
	hasStatus bool
}

func newWidgets(t *testing.T) widgets {
	return widgets{group: scopedName(t) + ".example.com", hasStatus: true}
}

func (w widgets) name() string                { return "widgets." + w.group }
func (w widgets) at(v string) resource        { return gvr(w.group, v, "widgets") }
func (w widgets) v1() resource                { return w.at("v1") }
func (w widgets) serving(v ...string) widgets { w.versions = v; return w }

func (w widgets) crd() string {
	subresources := "{}"
	if w.hasStatus {
		subresources = "{status: {}}"
	}
	var versions []string
	for i, version := range w.served() {
		name, hidden := strings.CutPrefix(version, "-")
		versions = append(versions, fmt.Sprintf(`{name: %s, served: %t, storage: %t, subresources: %s,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, name, !hidden, i == 0, subresources))
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s},
  spec: {group: %s, scope: %s, names: {plural: widgets, kind: Widget}, versions: [%s]}}`,
		w.name(), w.group, cmp.Or(w.scope, "Namespaced"), strings.Join(versions, ", "))
}

// served lists the versions; one that starts with a dash is kept but not served.
func (w widgets) served() []string {
	if len(w.versions) == 0 {
		return []string{"v1"}
	}
	return w.versions
}

func (w widgets) object(name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s/%s, kind: Widget, metadata: {name: %s}, spec: {%s}}", w.group, w.served()[0], name, spec)
}

// install puts the CRD on a server and waits until it is served.
func (w widgets) install(s side) {
	s.t.Helper()
	s.global().apply(w.crd())
	eventually(s.t, func(context.Context) error {
		_, err := s.Client.Discovery().ServerResourcesForGroupVersion(w.group + "/" + strings.TrimPrefix(w.served()[len(w.served())-1], "-"))
		return err
	})
}

// widgetTenant installs the kind on both sides and binds it.
func widgetTenant(t *testing.T, w widgets, s setup) *tenant {
	t.Helper()
	w.install(side{t, plainHub(t).Endpoint, ""})
	w.install(side{t, cluster(t).Endpoint, ""})
	s.bindArgs = append(s.bindArgs, "--resources", w.name())
	return newTenant(t, s)
}
