package update

import (
	"strings"
	"testing"
)

func TestEditsOfTheOriginalTravel(t *testing.T) {
	for name, tt := range map[string]struct{ from, to, want string }{
		"changed value": {"web:1", "web:2", `"image":"web:2"`},
		"added label":   {"team: a", "team: a, tier: b", `"labels":{"team":"a","tier":"b"}`},
		"dropped item":  {", {name: B, value: b}", "", `"env":[{"name":"A","value":"a"}]`},
		"dropped field": {", runAsUser: 1", "", `"securityContext":{"allowPrivilegeEscalation":false}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := create(t, "deployments.apps", deployment)
			s.sync(replace(t, deployment, tt.from, tt.to))
			s.expect(tt.want)
		})
	}
}

func TestAutoscaledReplicas(t *testing.T) {
	for name, tt := range map[string]struct {
		scaled         bool
		from, to, want string
	}{
		"the agent yields":       {true, "", "", `"replicas":7`},
		"no dip on another edit": {true, "web:1", "web:2", `"replicas":7`},
		"no dip on hand-over":    {false, "  replicas: 2\n", "", `"replicas":2`},
	} {
		t.Run(name, func(t *testing.T) {
			s := create(t, "deployments.apps", deployment)
			s.input.Autoscaled = true
			s.sync(deployment)
			if tt.scaled {
				s.edit(`"replicas":2`, `"replicas":7`)
			}
			if wrote := s.sync(replace(t, deployment, tt.from, tt.to)); wrote && tt.from == "" {
				t.Error("scaling caused a write")
			}
			s.expect(tt.want)
		})
	}
}

func TestRunsAreFrozen(t *testing.T) {
	const pod = `{containers: [{name: main, image: "work:1", env: [{name: PLUGIN, value: old}]}]}`
	for resource, manifest := range map[string]string{
		"jobs.batch": `{apiVersion: batch/v1, kind: Job, metadata: {name: work, annotations: {wsync.dev/original-uid: u}}, spec: {template: {spec: ` + pod + `}}}`,
		"pods":       `{apiVersion: v1, kind: Pod, metadata: {name: work, annotations: {wsync.dev/original-uid: u}}, spec: ` + pod + `}`,
	} {
		t.Run(resource, func(t *testing.T) {
			s := create(t, resource, manifest)
			manifest = strings.Replace(manifest, "old", "new", 1)
			if s.sync(manifest) {
				t.Error("a plugin's new settings caused a write")
			}

			s.sync(replace(t, manifest, "name: work", "name: work, labels: {a: b}"))
			s.expect(`"labels":{"a":"b"}`)
			s.expect(`"value":"old"`)

			s.frozenHash = "edited by the tenant"
			s.sync(replace(t, manifest, "work:1", "work:2"))
			s.expect(`"image":"work:2"`)
		})
	}
}

func TestSpecGenerationWithoutStatusSubresource(t *testing.T) {
	s := create(t, "deployments.apps", deployment)
	s.input.HasStatus = false
	s.edit(`"metadata":{`, `"metadata":{"generation":4,`)
	edited := replace(t, deployment, "web:1", "web:2")
	s.sync(edited)
	s.expect(`"wsync.dev/spec-generation":"5"`)

	s.edit(`"generation":4`, `"generation":9`)
	s.sync(replace(t, edited, "team: a", "team: b"))
	s.expect(`"wsync.dev/spec-generation":"5"`)
}

func TestPullSecretsOfBothSidesStay(t *testing.T) {
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}, imagePullSecrets: [{name: ours}]}"
	s := create(t, "serviceaccounts", account)
	s.edit(`Secrets":[{"name":"ours"}]`, `Secrets":[{"name":"ours"},{"name":"theirs"}]`)
	if s.sync(account) {
		t.Error("a controller's Secret caused a write")
	}
	s.sync(replace(t, account, "ours", "next"))
	s.expect(`Secrets":[{"name":"theirs"},{"name":"next"}]`)
	s.edit(`Secrets":[{"name":"theirs"},{"name":"next"}]`, `Secrets":[{"name":"theirs"}]`)
	s.sync(replace(t, account, "ours", "next"))
	s.expect(`Secrets":[{"name":"theirs"},{"name":"next"}]`)
	s.sync(replace(t, account, ", imagePullSecrets: [{name: ours}]", ""))
	s.expect(`Secrets":[{"name":"theirs"}]`)
}

func TestSuspensionIsThatOfWhoeverChangedItLast(t *testing.T) {
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: queued, annotations: {a: b}}, spec: {suspend: true, parallelism: 1}}"
	s := create(t, "jobs.batch", job)
	s.edit(`"suspend":true`, `"suspend":false`)
	if s.sync(job) {
		t.Error("admission by a queue caused a write")
	}
	wider := replace(t, job, "parallelism: 1", "parallelism: 2")
	s.sync(wider)
	s.expect(`"parallelism":2,"suspend":false`)
	s.input.Overridden = []string{"spec.suspend"}
	s.sync(wider)
	s.expect(`"parallelism":2,"suspend":true`)
	s.input.Overridden = nil
	s.sync(replace(t, wider, "suspend: true, ", ""))
	s.expect(`"parallelism":2,"suspend":false`)
}
