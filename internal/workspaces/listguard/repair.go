package listguard

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/marks"
)

// RepairName names the mutating admission policy that all targets share, and its binding.
const RepairName = "wsync-patches"

// The resources of mutating admission policies, which kcp 0.26 lacks.
var (
	MutatingPolicies       = admissionv1.SchemeGroupVersion.WithResource("mutatingadmissionpolicies")
	mutatingPolicyBindings = admissionv1.SchemeGroupVersion.WithResource("mutatingadmissionpolicybindings")
)

const (
	// removesOwners holds for the garbage collector's strategic merge patch. On an imported
	// kind, kcp takes its list of the UIDs to remove for the new owners, and refuses those.
	removesOwners = `has(object.metadata.ownerReferences) && size(object.metadata.ownerReferences) > 0 && ` +
		`object.metadata.ownerReferences.all(owner, has(owner.uid) && owner.?kind.orValue('') == '' && owner.?name.orValue('') == '')`
	otherOwners = `oldObject.metadata.?ownerReferences.orValue([]).filter(old, !object.metadata.ownerReferences.exists(owner, owner.uid == old.uid))`
	// helmReplaces holds for `helm upgrade --force`. The result of a patch has its UID, while a
	// replacement gets that only after this stage, and has whole lists. It leaves out the core
	// group, where kcp fails about half of all mutations. The collector tries again, and Helm does not.
	helmReplaces = `request.resource.group != '' && request.options.?fieldManager.orValue('') == 'helm' && !has(object.metadata.uid)`
)

// Repair installs the policy that mends the two writes whose meaning can be told before
// validation. It works while no agent runs.
func Repair(ctx context.Context, workspace *kube.Client, fieldManager string) error {
	mutate := func(condition, patch string) admissionv1.Mutation {
		return admissionv1.Mutation{PatchType: admissionv1.PatchTypeJSONPatch, JSONPatch: &admissionv1.JSONPatch{Expression: condition + " ? [" + patch + "] : []"}}
	}
	name := metav1.ObjectMeta{Name: RepairName}
	policy := &admissionv1.MutatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.MutatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Ignore), ReinvocationPolicy: admissionv1.NeverReinvocationPolicy,
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule: admissionv1.Rule{
				APIGroups:   []string{"", "apps", "autoscaling", "batch", "discovery.k8s.io", "networking.k8s.io", "policy"},
				APIVersions: []string{"*"}, Resources: []string{"*"}, Scope: new(admissionv1.NamespacedScope),
			},
		}}}},
		MatchConditions: []admissionv1.MatchCondition{{Name: "needs-repair", Expression: removesOwners + " || " + helmReplaces}},
		Mutations: []admissionv1.Mutation{
			mutate(removesOwners, `JSONPatch{op: 'replace', path: '/metadata/ownerReferences', value: `+otherOwners+`}`),
			mutate(helmReplaces, `JSONPatch{op: 'add', path: '/metadata/selfLink', value: '`+marks.Merged+`'}`),
		},
	}}
	if _, err := workspace.Apply(ctx, MutatingPolicies, kube.Manifest(admissionv1.SchemeGroupVersion, "MutatingAdmissionPolicy", policy), fieldManager); err != nil {
		return err
	}
	binding := &admissionv1.MutatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: RepairName}}
	_, err := workspace.Apply(ctx, mutatingPolicyBindings, kube.Manifest(admissionv1.SchemeGroupVersion, "MutatingAdmissionPolicyBinding", binding), fieldManager)
	return err
}
