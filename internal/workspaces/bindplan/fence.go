package bindplan

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// fence keeps agents out of the system namespaces, where one could take another's
// token or a controller's. Their roles must span all namespaces, and RBAC cannot
// leave some out.
func fence() []Manifest {
	const name = "wsync-agents"
	on := func(operation admissionv1.OperationType, resources ...string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"*"}, Resources: resources},
		}}
	}
	policy := &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
				// A token controller fills any Secret that names an account.
				on(admissionv1.Create, "serviceaccounts/token", "secrets"),
				on(admissionv1.Update, "secrets"),
				on(admissionv1.Delete, "serviceaccounts", "secrets", "configmaps"),
			}},
			MatchConditions: []admissionv1.MatchCondition{
				{Name: "agent", Expression: fmt.Sprintf("request.userInfo.username.contains(':%s:%s')", naming.SystemNamespace, naming.AgentPrefix)},
				{Name: "system-namespace", Expression: fmt.Sprintf("request.namespace == '%s' || request.namespace.startsWith('kube-')", naming.SystemNamespace)},
			},
			Validations: []admissionv1.Validation{{
				Expression: "request.operation == 'CREATE' && request.resource.resource == 'serviceaccounts' && " +
					"request.userInfo.username.endsWith(':' + request.namespace + ':' + request.name)",
				Message: "in a system namespace, a wsync agent may only renew its own token",
				Reason:  new(metav1.StatusReasonForbidden),
			}},
		},
	}
	return []Manifest{
		{kube.Policies, kube.Manifest(admissionv1.SchemeGroupVersion, "ValidatingAdmissionPolicy", policy), true},
		{kube.PolicyBindings, kube.Denying(name), true},
	}
}
