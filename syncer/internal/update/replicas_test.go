package update

import (
	"cmp"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

const ours = "managedFields: [{manager: wsync, operation: Apply, fieldsV1: {'f:spec': {'f:replicas': {}}}}]"

func scalable(t *testing.T, metadata, spec, status string) *unstructured.Unstructured {
	return parse(t, fmt.Sprintf("{metadata: {%s}, spec: {volumeClaimTemplates: [{}], %s}, status: {%s}}", metadata, spec, status))
}

func TestCountAfterAnAutoscaler(t *testing.T) {
	for name, tt := range map[string]struct {
		resource            string
		wanted, present     int
		noted, filled       string
		autoscaler, follows bool
		yields              bool
		note                string
	}{
		"never autoscaled":                    {wanted: 1, present: 3},
		"it comes":                            {wanted: 2, present: 2, autoscaler: true, yields: true, note: "2"},
		"it goes":                             {wanted: 2, present: 3, noted: "2", yields: true, note: "2"},
		"it goes, having scaled down":         {wanted: 4, present: 3, noted: "4"},
		"the tenant scales afterwards":        {wanted: 2, present: 3, noted: "1"},
		"the tenant scales meanwhile":         {wanted: 2, present: 3, noted: "1", autoscaler: true, note: "2"},
		"the tenant pauses it":                {wanted: 0, present: 3, autoscaler: true, note: "0"},
		"the tenant ends the pause":           {wanted: 2, present: 0, noted: "0", autoscaler: true, note: "2"},
		"the original shows its count":        {wanted: 3, present: 4, noted: "1", filled: `{"value":3,"was":1}`, autoscaler: true, yields: true, note: "1"},
		"the tenant sets theirs again":        {wanted: 1, present: 3, noted: "1", filled: `{"value":3,"was":1}`, autoscaler: true, note: "1"},
		"it goes before its count is shown":   {resource: "deployments.apps", wanted: 4, present: 3, noted: "4", follows: true, yields: true, note: "4"},
		"a Deployment returns to its count":   {resource: "deployments.apps", wanted: 1, present: 3, noted: "1"},
		"an operator's kind may have data":    {resource: "databases.example.com", wanted: 2, present: 3, noted: "2", yields: true, note: "2"},
		"a pause outlasts the autoscaler too": {wanted: 0, present: 3, noted: "0"},
	} {
		t.Run(name, func(t *testing.T) {
			original := scalable(t, "", fmt.Sprint("replicas: ", tt.wanted), "")
			if tt.filled != "" {
				original.SetAnnotations(map[string]string{marks.Filled: `{"spec.replicas":` + tt.filled + "}"})
			}
			in := ScaleInput{
				Kind: kinds.For(schema.ParseGroupResource(cmp.Or(tt.resource, "statefulsets.apps"))), Original: original, Desired: original.DeepCopy(),
				Current:    scalable(t, fmt.Sprintf("annotations: {%s: %q}", marks.AutoscaledFrom, tt.noted), fmt.Sprint("replicas: ", tt.present), ""),
				Autoscaler: tt.autoscaler, Follows: tt.follows,
			}
			if got, note := Scale(in).Autoscaled, marks.Annotation(in.Desired, marks.AutoscaledFrom); got != tt.yields || note != tt.note {
				t.Errorf("yields: %t, and notes %q; want %t and %q", got, note, tt.yields, tt.note)
			}
		})
	}
}

func TestStatefulSetWithoutClaimsReturnsToItsCount(t *testing.T) {
	original := parse(t, "spec: {replicas: 1}")
	current := parse(t, "{metadata: {annotations: {wsync.dev/autoscaled-from: '1'}}, spec: {replicas: 3}}")
	if Scale(ScaleInput{Kind: kinds.For(schema.ParseGroupResource("statefulsets.apps")), Original: original, Desired: original.DeepCopy(), Current: current}).Autoscaled {
		t.Error("it keeps the autoscaler's count")
	}
}

func TestScaleDownDeletesClaimsOnlyIfAsked(t *testing.T) {
	const (
		deletes = ", persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}"
		atRest  = "observedGeneration: 1, replicas: 3"
		synced  = 4
	)
	for name, tt := range map[string]struct {
		generation, policySince int64
		spec                    string
		metadata, copy, status  string
		autoscaler, kept        bool
		want                    string
	}{
		"one edit":                            {5, 5, "replicas: 1", ours, "replicas: 3" + deletes, atRest, false, false, "Delete"},
		"one edit that sets the policy":       {5, 5, "replicas: 1", ours, "replicas: 3", atRest, false, false, "Delete"},
		"several, all under the policy":       {7, 2, "replicas: 1", ours, "replicas: 3" + deletes, atRest, false, false, "Delete"},
		"several, of which some are not":      {7, 7, "replicas: 1", ours, "replicas: 3" + deletes, atRest, false, true, "Retain"},
		"the start moves with those":          {7, 7, "replicas: 3, ordinals: {start: 1}", ours, "replicas: 3" + deletes, atRest, false, true, "Retain"},
		"a scale-up with those":               {7, 7, "replicas: 4", ours, "replicas: 3" + deletes, atRest, false, false, "Delete"},
		"no edit":                             {4, 1, "replicas: 1", ours, "replicas: 3" + deletes, atRest, false, true, "Retain"},
		"somebody scaled the copy":            {5, 1, "replicas: 1", "", "replicas: 3" + deletes, atRest, false, true, "Retain"},
		"an autoscaler has the count":         {4, 1, "replicas: 1", "", "replicas: 3" + deletes, atRest, true, false, "Delete"},
		"the tenant takes it back":            {5, 1, "replicas: 2", "annotations: {wsync.dev/autoscaled-from: '1', wsync.dev/autoscaler-gone: 'true'}", "replicas: 3" + deletes, atRest, false, false, "Delete"},
		"and the autoscaler may have gone on": {5, 1, "replicas: 2", ours + ", annotations: {wsync.dev/autoscaled-from: '1'}", "replicas: 3" + deletes, atRest, false, true, "Retain"},
		"pods are still on their way out":     {5, 5, "replicas: 1", ours, "replicas: 1", atRest, false, false, "Retain"},
		"or may be":                           {5, 5, "replicas: 1", ours, "replicas: 1", "replicas: 1", false, false, "Retain"},
		"they have gone":                      {5, 5, "replicas: 1", ours, "replicas: 1", "observedGeneration: 1, replicas: 1", false, false, "Delete"},
	} {
		t.Run(name, func(t *testing.T) {
			original := scalable(t, fmt.Sprint("generation: ", tt.generation), tt.spec+deletes, fmt.Sprint("observedGeneration: ", synced))
			in := ScaleInput{
				Kind: kinds.For(schema.ParseGroupResource("statefulsets.apps")), Original: original, Desired: original.DeepCopy(),
				Current: scalable(t, "generation: 1, "+tt.metadata, tt.copy, tt.status), Autoscaler: tt.autoscaler, PolicySince: tt.policySince,
			}
			if kept, got := Scale(in).KeptClaims, fields.String(in.Desired.Object, in.Kind.ReplicaClaims.WhenScaled...); kept != tt.kept || got != tt.want {
				t.Errorf("kept: %t, under %s; want %t and %s", kept, got, tt.kept, tt.want)
			}
		})
	}
}

func TestWhenDeletedReachesOnlyTheOriginalsReplicas(t *testing.T) {
	const deletes = ", persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}"
	for name, tt := range map[string]struct {
		original, copy string
		pods           int
		policySince    int64
		// written is the policy that an update gives the copy, and deleted whether a deletion takes its PVCs.
		written string
		deleted bool
	}{
		"a change to Retain":               {"replicas: 3", "replicas: 3" + deletes, 3, 7, "", false},
		"a change to Delete":               {"replicas: 3" + deletes, "replicas: 3", 3, 7, "Delete", true},
		"along with a scale-down":          {"replicas: 1" + deletes, "replicas: 3", 3, 7, "Retain", false},
		"while that is under way":          {"replicas: 1" + deletes, "replicas: 1", 3, 7, "Retain", false},
		"a scale-down under Delete":        {"replicas: 1" + deletes, "replicas: 3" + deletes, 3, 1, "Delete", true},
		"that may have been under another": {"replicas: 1" + deletes, "replicas: 3" + deletes, 3, 7, "Retain", false},
	} {
		t.Run(name, func(t *testing.T) {
			original := scalable(t, "generation: 7", tt.original, "observedGeneration: 4")
			in := ScaleInput{
				Kind: kinds.For(schema.ParseGroupResource("statefulsets.apps")), Original: original, Desired: original.DeepCopy(),
				Current: scalable(t, ours, tt.copy, fmt.Sprint("replicas: ", tt.pods)), PolicySince: tt.policySince,
			}
			deleted := DeletesClaims(in)
			Scale(in)
			if written := fields.String(in.Desired.Object, in.Kind.ReplicaClaims.WhenDeleted...); written != tt.written || deleted != tt.deleted {
				t.Errorf("writes %q, and deletes: %t; want %q and %t", written, deleted, tt.written, tt.deleted)
			}
		})
	}
}
