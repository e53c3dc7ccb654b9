package view

import (
	"cmp"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/syncer/internal/missed"
	"github.com/wsync-dev/wsync/syncer/internal/packed"
)

// witnessTTL is how long a deletion that could not be acted on stays witnessed.
const witnessTTL = 15 * time.Minute

// spareLastBytes bounds the last states that are kept in case their copies are not in the cache yet.
const spareLastBytes = 4 << 20

// Deletions remembers the deletions that a watch delivered, as they happened or from the recent
// history. Losing one makes the agent more careful, and never makes it wrong. The zero value is ready.
type Deletions struct {
	mu      sync.Mutex
	byUID   map[types.UID]deletion
	sweepAt time.Time
	// lastBytes is at least the size of the last states. A sweep makes it exact.
	lastBytes int
}

// evidence is how a deletion is known.
type evidence int

const (
	// seenLive is by the cache's own watch.
	seenLive evidence = iota
	seenInHistory
	// notSeen is for one that has been looked for in vain.
	notSeen
)

type deletion struct {
	at       time.Time
	evidence evidence
	policy   *metav1.DeletionPropagation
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

func (d *Deletions) hasSpareRoom() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sweep()
	return d.lastBytes < spareLastBytes
}

func (d *Deletions) store(uid types.UID, policy *metav1.DeletionPropagation, last packed.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sweep()
	d.lastBytes += len(last)
	// The last event of a deletion no longer has the finalizer that shows its policy.
	d.byUID[uid] = deletion{time.Now(), seenLive, cmp.Or(policy, d.byUID[uid].policy), last}
}

// settle stores what a search has found. What the watch has delivered meanwhile stays.
func (d *Deletions) settle(sought sets.Set[types.UID], found map[types.UID]missed.Deletion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sweep()
	for uid := range sought {
		switch result, ok := found[uid]; {
		case time.Since(d.byUID[uid].at) < witnessTTL:
		case ok:
			d.byUID[uid] = deletion{time.Now(), seenInHistory, result.Policy, result.Last}
		default:
			d.byUID[uid] = deletion{at: time.Now(), evidence: notSeen}
		}
	}
}

// sweep drops what has expired, now and then.
func (d *Deletions) sweep() {
	if now := time.Now(); now.After(d.sweepAt) {
		recent := map[types.UID]deletion{}
		d.lastBytes = 0
		for uid, seen := range d.byUID {
			if now.Sub(seen.at) < witnessTTL {
				recent[uid] = seen
				d.lastBytes += len(seen.last)
			}
		}
		d.byUID, d.sweepAt = recent, now.Add(time.Minute)
	}
}

func (d *Deletions) find(uid types.UID) (seen deletion, recent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen, ok := d.byUID[uid]
	return seen, ok && time.Since(seen.at) < witnessTTL
}

// Witnessed reports whether a watch has lately delivered the deletion.
func (d *Deletions) Witnessed(uid types.UID) bool {
	seen, recent := d.find(uid)
	return recent && seen.evidence != notSeen
}

// SeenLive reports whether it did so in step with the cache, which otherwise knows of it by a list.
func (d *Deletions) SeenLive(uid types.UID) bool {
	seen, recent := d.find(uid)
	return recent && seen.evidence == seenLive
}

// Settled reports whether the deletion is witnessed, or has been looked for in vain.
func (d *Deletions) Settled(uid types.UID) bool {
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
