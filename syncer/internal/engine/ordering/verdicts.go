package ordering

import (
	"sync"

	"github.com/wsync-dev/wsync/internal/kube"
	"github.com/wsync-dev/wsync/internal/rules/health"
	"github.com/wsync-dev/wsync/internal/rules/order"
	"github.com/wsync-dev/wsync/syncer/internal/engine/view"
	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// verdicts has the state of each object that another has asked about, until anything changes
// that it rests on. So a wave is judged once, and not once for each member of the next.
type verdicts struct {
	mu   sync.Mutex
	byID map[order.ID]*verdict
}

type verdict struct {
	// judging guards judged, and the setting of the next three.
	judging sync.Mutex
	judged  bool
	state   order.State
	// specVersion is that of the original that was judged.
	specVersion string
	// standIn is the error that loads the original, if that could not be judged for want of it.
	standIn error

	// inputs voids the verdict, which closes voided.
	inputs *view.Subscriber
	voided view.Feed
}

// subscribe runs a pass's key again when the verdict is void, which it may be already.
func (v *verdict) subscribe(r *view.Reader) { r.Subscribe(&v.voided, "", "") }

// of returns the verdict on an object, which may have yet to be reached.
func (vs *verdicts) of(id order.ID) *verdict {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if known := vs.byID[id]; known != nil {
		return known
	}
	v := &verdict{voided: view.Feed{Urgent: true}}
	v.inputs = view.NewSubscriber(func(bool) { vs.drop(id, v) })
	if vs.byID == nil {
		vs.byID = map[order.ID]*verdict{}
	}
	vs.byID[id] = v
	return v
}

func (vs *verdicts) void(id order.ID) {
	vs.mu.Lock()
	v := vs.byID[id]
	vs.mu.Unlock()
	if v != nil {
		vs.drop(id, v)
	}
}

func (vs *verdicts) drop(id order.ID, v *verdict) {
	vs.mu.Lock()
	if vs.byID[id] == v {
		delete(vs.byID, id)
	}
	vs.mu.Unlock()
	v.inputs.Cancel()
	v.voided.Close()
}

// judge returns the verdict on an object, from the caches.
func (o *Order) judge(id order.ID) *verdict {
	v := o.verdicts.of(id)
	o.env.Cluster.Scheduler.Lock(&v.judging)
	defer v.judging.Unlock()
	if v.judged {
		return v
	}
	v.judged = true
	v.state.Why = "cannot be judged; the agent's log has more" // this stays after a panic
	r, err := o.view.Begin(report.Key{}, v.inputs)
	if err != nil {
		return v
	}
	rules := o.env.Renderer.Health
	facts := health.Gather(id, cached{o, r, &v.standIn})
	if v.standIn != nil {
		v.state.Why = "is not loaded yet"
		return v
	}
	v.state, v.specVersion = rules.Judge(facts), kube.SpecVersionOf(facts.Original)
	if !facts.Completed && rules.Completed(facts.Resource, facts.Kind, facts.Original) {
		// It may have run in another cluster, and be pruned while this agent is away.
		o.noteOutcome(r, id, true)
	}
	return v
}
