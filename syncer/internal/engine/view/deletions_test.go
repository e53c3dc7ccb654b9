package view

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

func TestADeletionKeepsItsPolicyAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d Deletions
		obj := &unstructured.Unstructured{}
		obj.SetUID("a")
		obj.SetDeletionTimestamp(new(metav1.Now()))
		obj.SetFinalizers([]string{metav1.FinalizerOrphanDependents})
		d.note(obj)
		obj.SetFinalizers(nil)
		d.noteWhole("a", obj)
		if policy := ptr.Deref(d.Policy("a"), ""); policy != metav1.DeletePropagationOrphan || d.LastState("a") == nil || d.Witnessed("b") {
			t.Errorf("the policy is %q, and the last state %v", policy, d.LastState("a"))
		}
		if d.DropLastState("a"); !d.Witnessed("a") || d.LastState("a") != nil {
			t.Error("dropping the last state must drop nothing else")
		}
		if time.Sleep(witnessTTL); d.Witnessed("a") {
			t.Error("it is witnessed for ever")
		}
	})
}
