package dns

import (
	"strings"
	"testing"

	"github.com/wsync-dev/wsync/transformations/internal/plugintest"
)

func TestLongHostNames(t *testing.T) {
	const mapped = "team-shop-ax5jb3x7tqs55rcr" // leaves 19 characters for the host, a dot and the subdomain
	in := func(name, spec string) string {
		return "metadata: {name: " + name + ", namespace: " + mapped + "}, spec: {" + spec + "}"
	}
	const (
		full      = "setHostnameAsFQDN: true"
		template  = "template: {spec: {" + full + "}}"
		withShort = "template: {spec: {subdomain: short, " + full + "}}"
	)
	kafka := in("kafka", "serviceName: kafka-headless, "+template)
	plugintest.Run(t, Plugin(), []plugintest.Case{
		{Name: "a StatefulSet", Resource: "statefulsets.apps", In: kafka, Warns: []string{"kafka-0.kafka-headless." + mapped + ".svc.cluster.local, with the cluster's name for the namespace; that has 67"}},
		{Name: "its remedy", Resource: "statefulsets.apps", In: kafka, Warns: []string{"unset setHostnameAsFQDN, shorten the pod's name, its subdomain or its namespace by 3"}},
		{Name: "one that just fits", Resource: "statefulsets.apps", In: in("kafka", "replicas: 10, serviceName: kafka-peers, "+template)},
		{Name: "its eleventh replica", Resource: "statefulsets.apps", In: in("kafka", "replicas: 11, serviceName: kafka-peers, "+template), Warns: []string{"kafka-10.kafka-peers."}},
		{Name: "not asked for", Resource: "statefulsets.apps", In: strings.Replace(kafka, full, "", 1)},
		{Name: "the same namespace", Resource: "statefulsets.apps", In: strings.Replace(kafka, mapped, "shop", 1)},
		{Name: "no subdomain", In: in("a-pod-with-a-name-that-is-long", full)},
		{Name: "a pod's hostname", In: in("p", "hostname: a-long-host-name, subdomain: short, "+full), Warns: []string{"a-long-host-name.short."}},
		{Name: "a Deployment", Resource: "deployments.apps", In: in("web", withShort), Warns: []string{"web-xxxxxxxxxx-xxxxx.short."}},
		{Name: "an Indexed Job", Resource: "jobs.batch", In: in("training-run", "completionMode: Indexed, completions: 20, "+withShort), Warns: []string{"training-run-19.short."}},
		{Name: "a CronJob", Resource: "cronjobs.batch", In: in("tick", "jobTemplate: {spec: {"+withShort+"}}"), Warns: []string{"tick-xxxxxxxx-xxxxx.short."}},
	})
}
