package check

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/internal/workspaces/guards"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// proofTime is well beyond the ten seconds for which a proof must fail before it is believed.
const proofTime = 30 * time.Second

// checkGuards repeats the agent's dry runs, as the agent may not do so for hours.
func (b bindingChecker) checkGuards(ctx context.Context, w workspace, served []guards.API) Result {
	lossy, known := b.losesLists(ctx)
	prover := &guards.Prover{Workspace: w.client, Target: b.binding.Spec.SyncTarget}
	subject := guardedBy(b.binding, served, lossy)
	var round guards.Round
	for deadline := time.Now().Add(proofTime); ; {
		var err error
		if round, err = prover.Prove(ctx, subject, round.Proved); err != nil {
			return b.status.reportedGuards(w.client.Explain("workspace", err).Error())
		}
		if round.Verdict != nil {
			break
		}
		if reported := b.status.condition(v1alpha1.ConditionGuards); reported != nil && !isTrue(reported) && reported.Reason != v1alpha1.ReasonProving {
			return b.status.judgeGuards(reported.Status, reported.Message) // the agent has waited already
		}
		if time.Now().After(deadline) {
			return warning("check again in a moment", "the dry runs fail, and not always in the same way")
		}
		select {
		case <-ctx.Done():
		case <-time.After(round.Next):
		}
	}
	switch proved := "a dry run shows that " + guards.WriteFence + " is in force"; {
	case round.Verdict.Status != metav1.ConditionTrue:
		return b.status.judgeGuards(round.Verdict.Status, round.Verdict.Message)
	case lossy:
		return ok("dry runs show that %s and %s are in force", guards.WriteFence, listguard.PolicyName(prover.Target))
	case known || !w.onKCP():
		return ok("%s; this server needs no guard against lost list items", proved)
	case isFalse(b.status.condition(v1alpha1.ConditionGuards)):
		return b.status.reportedGuards("")
	default:
		return ok("%s; the agent has not found that lists need a guard", proved)
	}
}

// guardedBy returns what the guards must cover.
func guardedBy(binding *v1alpha1.WorkspaceBinding, served []guards.API, lossy bool) guards.Subject {
	if binding.Spec.Enrolment == nil {
		var byHand guards.ByHand
		for _, api := range served {
			api.LosesLists = lossy && kinds.ImportedByKCP(api.Resource.GroupResource())
			byHand.APIs = append(byHand.APIs, api)
		}
		return byHand
	}
	var exported guards.Exported
	for _, api := range served {
		if !api.Own && api.Namespaced {
			exported.Add(binding, &api.API)
		}
	}
	if lossy {
		exported.GuardLists()
	}
	return exported
}

// reportedGuards stands in for the dry runs, and takes why they cannot be sent.
func (s status) reportedGuards(why string) Result {
	switch reported := s.condition(v1alpha1.ConditionGuards); {
	case reported == nil:
		return skipped("%s", why)
	case isTrue(reported):
		return skipped("%s; the agent reports that the guards are in force", why)
	default:
		return s.judgeGuards(reported.Status, reported.Message)
	}
}

// judgeGuards spells out the command that a verdict's message names.
func (s status) judgeGuards(verdict metav1.ConditionStatus, message string) Result {
	fix := s.setUpAgain()
	switch {
	case verdict != metav1.ConditionFalse:
		return warning("check again once the workspace has an object of that kind", "%s", message)
	case strings.Contains(message, "`wsync publish`") && s.Enrolment != nil:
		fix = s.fixes.publish(s.Enrolment.ExportBinding)
	case strings.Contains(message, "`wsync bind`"), s.Enrolment != nil:
	case strings.Contains(message, "PROVIDER"):
		fix = "run that command with the workspace's kubeconfig, and the provider's for PROVIDER"
	default:
		fix = "run `kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding " + listguard.PolicyName(s.Target) + " --ignore-not-found --kubeconfig WORKSPACE_KUBECONFIG`"
	}
	return failed(fix, "%s", message)
}
