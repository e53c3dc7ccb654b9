package upstatus_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/syncer/internal/upstatus"
)

// world models two servers and a controller. A spec is a number that only rises.
type world struct {
	in                               upstatus.Input
	originalSpec, copySpec, seenSpec int
	// specAt is the spec that each generation of the original had.
	specAt map[int64]int
}

func (w *world) bumpOriginal() {
	w.in.Original.SetGeneration(w.in.Original.GetGeneration() + 1)
	w.specAt[w.in.Original.GetGeneration()] = w.originalSpec
}

func (w *world) bumpCopy() { w.in.Copy.SetGeneration(w.in.Copy.GetGeneration() + 1) }

func (w *world) syncDown() {
	if w.copySpec != w.originalSpec {
		w.copySpec = w.originalSpec
		w.bumpCopy()
		w.in.Copy.SetAnnotations(map[string]string{marks.SpecGeneration: fmt.Sprint(w.in.Copy.GetGeneration())})
	}
}

func (w *world) observe() {
	w.seenSpec = w.copySpec
	w.in.Copy.Object["status"] = fields.Map{"observedGeneration": w.in.Copy.GetGeneration(), "seen": int64(w.seenSpec)}
	if !w.in.ClusterHasStatus {
		w.bumpCopy()
	}
}

func (w *world) syncUp() (wrote bool) {
	w.in.SpecCurrent = w.copySpec == w.originalSpec
	status := upstatus.Next(w.in)
	if status == nil {
		return false
	}
	if w.in.Original.Object["status"] = status; !w.in.WorkspaceHasStatus {
		w.bumpOriginal()
	}
	return true
}

func (w *world) observed() int64 {
	return fields.Int(w.in.Original.Object, "status", "observedGeneration")
}

func TestPropertyObservedGenerationIsNeverEarlyAndCatchesUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{originalSpec: 1, copySpec: 1, specAt: map[int64]int{}, in: upstatus.Input{
			Original: &unstructured.Unstructured{}, Copy: &unstructured.Unstructured{},
			ClusterHasStatus: rapid.Bool().Draw(t, "cluster"), WorkspaceHasStatus: rapid.Bool().Draw(t, "workspace"),
		}}
		w.bumpOriginal()
		w.bumpCopy()
		var before int64
		t.Repeat(map[string]func(*rapid.T){
			"edit":              func(*rapid.T) { w.originalSpec++; w.bumpOriginal() },
			"annotate original": func(*rapid.T) { w.bumpOriginal() },
			"annotate copy":     func(*rapid.T) { w.bumpCopy() },
			"down":              func(*rapid.T) { w.syncDown() },
			"observe":           func(*rapid.T) { w.observe() },
			"up":                func(*rapid.T) { w.syncUp() },
			"": func(t *rapid.T) {
				if now := w.observed(); now < before || now > w.in.Original.GetGeneration() || w.specAt[now] > w.seenSpec {
					t.Fatalf("observedGeneration went from %d to %d, with spec %d; the controller has seen spec %d", before, now, w.specAt[now], w.seenSpec)
				}
				before = w.observed()
			},
		})
		w.syncDown()
		w.observe()
		w.syncUp()
		if w.observed() != w.in.Original.GetGeneration() || w.syncUp() {
			t.Fatalf("at rest, observedGeneration is %d of %d, or is written again", w.observed(), w.in.Original.GetGeneration())
		}
	})
}
