package apiimport

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/wsync-dev/wsync/internal/rules/defaults"
)

const (
	dnsLabel   = `[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?`
	labelValue = `([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?`
	maxPort    = 65535
	// plenty bounds a list or map that Kubernetes does not, for the sake of a rule's cost.
	plenty   = 256
	required = "Required value"
)

// checks has the common ones of Kubernetes' checks, and the cluster does the rest. None is on
// what the agent writes into an original, such as a Job's selector or a PVC's class.
var checks = map[string]checkList{
	"deployments.apps": slices.Concat(replicated(), selecting(), checkList{
		rollingOnly("spec.strategy", "maxSurge", "'25%'", "maxUnavailable", "'25%'"),
		holds("spec.progressDeadlineSeconds", valueOr("spec.progressDeadlineSeconds", "600")+" > "+valueOr("spec.minReadySeconds", "0"), "must be greater than minReadySeconds"),
	}),
	"daemonsets.apps": slices.Concat(replicated(), selecting(), checkList{
		rollingOnly("spec.updateStrategy", "maxSurge", "0", "maxUnavailable", "1"),
	}),
	"statefulsets.apps": slices.Concat(replicated(), selecting(), claimTemplates(), checkList{
		rollingOnly("spec.updateStrategy", "partition", "0"),
		immutable("spec.serviceName", valueOr("spec.serviceName", "''")),
		immutable("spec.podManagementPolicy", "("+valueOr("spec.podManagementPolicy", "''")+" == 'Parallel')"),
	}),
	"replicasets.apps":       slices.Concat(replicated(), selecting()),
	"replicationcontrollers": append(replicated(), matchesTemplate("spec.selector")...),
	"podtemplates":           podTemplate("template"),
	"pods":                   slices.Concat(podSpec("spec"), frozenPod("spec")),
	"jobs.batch": slices.Concat(jobSpec("spec"), frozenPod("spec.template.spec"), checkList{
		immutable("spec.template.spec.containers", each("spec.template.spec.containers", "item.?image.orValue('')")),
		immutable("spec.template.spec.initContainers", each("spec.template.spec.initContainers", "item.?image.orValue('')")),
		immutable("spec.completionMode", "("+isIndexed+")"),
		holds("spec.completions", "!("+isIndexed+") || !"+present("spec.parallelism")+" || "+hasCompletions, "Required value: when completion mode is Indexed"),
		onUpdate("spec.completions", fmt.Sprintf("%s || !(%s) || !(%s) || self.spec.completions == oldSelf.spec.completions", isIndexed, hasCompletions, ofOld(hasCompletions)), immutableMessage),
	}),
	"cronjobs.batch": slices.Concat(jobSpec("spec.jobTemplate.spec"), checkList{
		limited("spec.schedule", 1024),
		holds("spec.schedule", present("spec.schedule")+" && self.spec.schedule.matches(r'"+schedulePattern()+"')",
			"must be five cron fields, such as '0 3 * * *', or a descriptor such as @daily; a time zone goes in timeZone"),
		holds("", "size(self.metadata.name) <= 52", "metadata.name must be no more than 52 characters"),
	}),
	"services": {
		portFrom("spec.ports.port", 1), portFrom("spec.ports.nodePort", 0), matching("spec.ports.name", "|"+dnsLabel),
		holds("", "self.metadata.name.matches('^"+dnsLabel+"$')", "metadata.name must be at most 63 lower case letters, digits and '-'"),
		holds("spec.ports", notEmpty("spec.ports")+" || "+isHeadless+" || "+valueOr("spec.type", "''")+" == 'ExternalName'", required),
		holds("spec.ports", given("spec.ports", "size(self.spec.ports) < 2 || self.spec.ports.all(p, p.?name.orValue('') != '')"), "each of several ports needs a name"),
		holds("spec.externalName", valueOr("spec.type", "''")+" != 'ExternalName' || "+valueOr("spec.externalName", "''")+" != ''", required),
		onUpdate("spec.clusterIP", fmt.Sprintf("%[1]s == '' || %[2]s == '' || (%[1]s == 'None') == (%[2]s == 'None')", clusterIP, ofOld(clusterIP)), "may not change once set"),
	},
	"persistentvolumeclaims": {
		holds("spec.accessModes", notEmpty("spec.accessModes"), "at least 1 access mode is required"),
		holds("spec.resources", present("spec.resources")+" && dyn(self.spec.resources).?requests.?storage.hasValue()", "requests.storage is required"),
		immutable("spec.accessModes", valueOr("spec.accessModes", "[]")),
		immutable("spec.volumeMode", "("+valueOr("spec.volumeMode", "''")+" == 'Block')"),
	},
	"ingresses.networking.k8s.io": {
		at("spec.rules.http.paths", func(p *props) { p.Items.Schema.Required = []string{"pathType", "backend"} }),
		holds("spec", present("spec.defaultBackend")+" || "+notEmpty("spec.rules"), "either `defaultBackend` or `rules` must be specified"),
	},
	"horizontalpodautoscalers.autoscaling": {
		holds("spec.maxReplicas", valueOr("spec.maxReplicas", "0")+" >= "+valueOr("spec.minReplicas", "1"), "must be greater than or equal to `minReplicas`"),
		holds("spec.scaleTargetRef", present("spec.scaleTargetRef.kind")+" && "+present("spec.scaleTargetRef.name"), "kind and name are required"),
	},
	"poddisruptionbudgets.policy": {
		holds("spec", "!"+present("spec.minAvailable")+" || !"+present("spec.maxUnavailable"), "minAvailable and maxUnavailable cannot be both set"),
	},
	"endpoints": {portFrom("subsets.ports.port", 1)},
	"endpointslices.discovery.k8s.io": {
		holds("addressType", present("addressType"), required), immutable("addressType", valueOr("addressType", "''")),
	},
}

var (
	isIndexed      = valueOr("spec.completionMode", "''") + " == 'Indexed'"
	hasCompletions = fmt.Sprintf("%s != %d", valueOr("spec.completions", fmt.Sprint(defaults.UnknownCompletions)), defaults.UnknownCompletions)
	clusterIP      = valueOr("spec.clusterIP", "''")
	isHeadless     = clusterIP + " == 'None' || " + present("spec.clusterIPs") + " && size(self.spec.clusterIPs) > 0 && self.spec.clusterIPs[0] == 'None'"
)

func podSpec(path string) checkList {
	list := checkList{
		holds(path+".containers", notEmpty(path+".containers"), required),
		matching(path+".volumes.name", dnsLabel),
	}
	for _, containers := range []string{path + ".containers", path + ".initContainers"} {
		list = append(list,
			limited(containers, plenty), matching(containers+".name", dnsLabel),
			portFrom(containers+".ports.containerPort", 1), matching(containers+".ports.name", "|[a-z0-9]([-a-z0-9]{0,13}[a-z0-9])?"),
			holds(containers, given(containers, "self."+containers+".all(c, c.?image.orValue('') != '')"), "each container needs an image; "+lostByPatch),
		)
	}
	return list
}

func podTemplate(path string) checkList {
	return append(podSpec(path+".spec"), matching(path+".metadata.labels.*", labelValue))
}

func restartPolicy(podSpec string, allowed ...string) check {
	field := podSpec + ".restartPolicy"
	rule := fmt.Sprintf("%s in ['%s'] || %s && self.%s.contains('${')", valueOr(field, "''"), strings.Join(allowed, "', '"), present(field), field)
	named := slices.DeleteFunc(allowed, func(policy string) bool { return policy == "" })
	return holds(field, rule, `supported values: "`+strings.Join(named, `", "`)+`"`)
}

func replicated() checkList {
	return append(podTemplate("spec.template"), restartPolicy("spec.template.spec", "", "Always"), notNegative("spec.replicas"))
}

func jobSpec(path string) checkList {
	return append(podTemplate(path+".template"), restartPolicy(path+".template.spec", "OnFailure", "Never"),
		notNegative(path+".parallelism"), notNegative(path+".completions"), notNegative(path+".backoffLimit"))
}

// frozenPod covers what most often changes in a pod that can no longer be edited.
func frozenPod(path string) checkList {
	list := checkList{immutable(path+".restartPolicy", "("+valueOr(path+".restartPolicy", "''")+" in ['', 'Always'] ? '' : "+valueOr(path+".restartPolicy", "''")+")")}
	for _, containers := range []string{path + ".containers", path + ".initContainers"} {
		list = append(list,
			immutable(containers, each(containers,
				"[[item.name], item.?command.orValue([]), item.?args.orValue([]), [string(size(item.?env.orValue([])))]]")),
			at(containers+".env", func(p *props) {
				p.Items.Schema.XValidations = apiextensionsv1.ValidationRules{{
					Rule: "[self.?value.orValue('')] == [oldSelf.?value.orValue('')]", Message: immutableMessage,
				}}
			}),
		)
	}
	return list
}

const (
	templateLabels = "spec.template.metadata.labels"
	mismatch       = "`selector` does not match template `labels`"
)

// matchesTemplate demands that the template has each label of the map at path.
func matchesTemplate(path string) checkList {
	return checkList{
		limited(path, plenty), limited(path+".*", plenty), limited(templateLabels+".*", plenty),
		holds(templateLabels, given(path, fmt.Sprintf("self.%[1]s.all(key, %[2]s && key in self.%[3]s && (self.%[3]s[key] == self.%[1]s[key] || self.%[3]s[key].contains('${')))",
			path, present(templateLabels), templateLabels)), mismatch),
	}
}

// selecting covers a workload's label selector.
func selecting() checkList {
	const labels, expressions = "spec.selector.matchLabels", "spec.selector.matchExpressions"
	hasKey := fmt.Sprintf("(%s && has(e.key) && e.key in self.%s)", present(templateLabels), templateLabels)
	hasValue := fmt.Sprintf("(%s && has(e.values) && self.%s[e.key] in e.values)", hasKey, templateLabels)
	isSet := "(size(" + valueOr(labels, "{}") + ") > 0 || " + notEmpty(expressions) + ")"
	selector := "[dyn(" + valueOr(labels, "{}") + "), dyn(" + each(expressions, "[[item.?key.orValue(''), item.?operator.orValue('')], item.?values.orValue([])]") + ")]"
	return append(matchesTemplate(labels),
		limited(expressions, plenty), limited(expressions+".values", plenty),
		holds("spec.selector", isSet, required),
		holds(templateLabels, given(expressions, fmt.Sprintf(
			"self.%s.all(e, has(e.operator) && (e.operator == 'In' ? %s : e.operator == 'NotIn' ? !%[2]s : (e.operator == 'Exists') == %s))", expressions, hasValue, hasKey)), mismatch),
		onUpdate("spec.selector", "!"+ofOld(isSet)+" || "+selector+" == "+ofOld(selector), immutableMessage),
	)
}

// rollingOnly refuses a rollingUpdate under another strategy, unless it is the schema's
// default. That is given as pairs of a field and its value.
func rollingOnly(strategy string, pairs ...string) check {
	var isDefault []string
	for pair := range slices.Chunk(pairs, 2) {
		field := strategy + ".rollingUpdate." + pair[0]
		isDefault = append(isDefault, given(field, "self."+field+" == "+pair[1]))
	}
	return holds(strategy+".rollingUpdate", "!("+valueOr(strategy+".type", "''")+" in ['Recreate', 'OnDelete']) || "+strings.Join(isDefault, " && "),
		"may be specified only when the strategy's `type` is 'RollingUpdate'")
}

// claimTemplates keeps those of a StatefulSet as they are.
func claimTemplates() checkList {
	const path = "spec.volumeClaimTemplates"
	size := "self." + path + "[i].spec.resources.requests['storage']"
	hasSize := fmt.Sprintf("%s && i < size(self.%s) && self.%[2]s[i].?spec.?resources.?requests.?storage.hasValue() && type(%s) == string", present(path), path, size)
	return checkList{
		limited(path, plenty),
		// CEL cannot read a field with no type, which other quantities are so that they can be fractions.
		at(path+".spec.resources.requests.*", func(p *props) { p.XPreserveUnknownFields, p.XIntOrString = nil, true }),
		immutable(path, each(path, "[[item.?metadata.?name.orValue(''), item.?spec.?storageClassName.orValue('')], item.?spec.?accessModes.orValue([])]")),
		// The server's estimate allows for parsing only a few quantities.
		onUpdate(path, fmt.Sprintf("[0, 1, 2, 3].all(i, !(%s) || !(%s) || quantity(%s).compareTo(quantity(%s)) == 0)", hasSize, ofOld(hasSize), size, ofOld(size)), immutableMessage),
	}
}

// schedulePattern is what a CronJob's controller can parse, but for ranges that run backwards.
func schedulePattern() string {
	field := func(value string) string {
		item := fmt.Sprintf(`([*?]|(%[1]s)(-(%[1]s))?)(/0*[1-9]\d*)?`, value)
		return ",*" + item + "(,+" + item + ")*,*"
	}
	return `^\s*(?i:` + strings.Join([]string{
		field(`0*[1-5]?\d`), field(`0*(1?\d|2[0-3])`), field(`0*([1-9]|[12]\d|3[01])`),
		field(`0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec`), field(`0*[0-6]|sun|mon|tue|wed|thu|fri|sat`),
	}, `\s+`) + `)\s*$|^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every [-+]?(0|([\d.]+(ns|us|µs|ms|s|m|h))+))$|` + variable
}

// lostByPatch explains what a schema refuses before the list guard can, which would say the same.
const lostByPatch = "if this edit was a patch, kcp has taken its part of a list for the whole: use `kubectl apply --server-side`, `helm upgrade --force` or the gateway"
