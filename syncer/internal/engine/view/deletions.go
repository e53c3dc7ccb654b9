package view

import (
	"cmp"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/syncer/internal/packed"
)

// witnessTTL is how long a deletion that could not be acted on stays witnessed.
const witnessTTL = 15 * time.Minute

// Deletions remembers the deletions that a watch delivered. Losing one makes the agent
// more careful, and never makes it wrong. The zero value is ready.
type Deletions struct {
	mu      sync.Mutex
	byUID   map[types.UID]deletion
	sweepAt time.Time
}

type deletion struct {
	at     time.Time
	policy *metav1.DeletionPropagation
	// last is the object as it was deleted, where that counts.
	last packed.Object
}

func (d *Deletions) note(obj *unstructured.Unstructured) {
	d.store(obj.GetUID(), kube.CascadePolicy(obj), "")
}

// noteWhole also keeps the object.
func (d *Deletions) noteWhole(uid types.UID, obj *unstructured.Unstructured) {
	d.store(uid, kube.CascadePolicy(obj), packed.Pack(obj.Object))
}

func (d *Deletions) store(uid types.UID, policy *metav1.DeletionPropagation, last packed.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if now.After(d.sweepAt) {
		recent := map[types.UID]deletion{}
		for uid, seen := range d.byUID {
			if now.Sub(seen.at) < witnessTTL {
				recent[uid] = seen
			}
		}
		d.byUID, d.sweepAt = recent, now.Add(time.Minute)
	}
	// The last event of a deletion no longer has the finalizer that shows its policy.
	d.byUID[uid] = deletion{now, cmp.Or(policy, d.byUID[uid].policy), last}
}

func (d *Deletions) find(uid types.UID) (seen deletion, recent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen, ok := d.byUID[uid]
	return seen, ok && time.Since(seen.at) < witnessTTL
}

// Witnessed reports whether a watch has lately delivered the deletion.
func (d *Deletions) Witnessed(uid types.UID) bool {
	_, recent := d.find(uid)
	return recent
}

// Policy returns that of a foreground or orphan deletion, or nil.
func (d *Deletions) Policy(uid types.UID) *metav1.DeletionPropagation {
	seen, _ := d.find(uid)
	return seen.policy
}

// LastState returns the object as it was deleted, or nil if that was not kept.
func (d *Deletions) LastState(uid types.UID) *unstructured.Unstructured {
	if seen, recent := d.find(uid); recent && seen.last != "" {
		return &unstructured.Unstructured{Object: seen.last.Unpack()}
	}
	return nil
}

// DropLastState frees the object, and leaves the deletion witnessed.
func (d *Deletions) DropLastState(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if seen, ok := d.byUID[uid]; ok {
		seen.last = ""
		d.byUID[uid] = seen
	}
}

// Forget makes the deletion unwitnessed.
func (d *Deletions) Forget(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byUID, uid)
}
