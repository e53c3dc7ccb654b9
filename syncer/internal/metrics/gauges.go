package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wsync-dev/wsync/syncer/internal/budget"
)

// Sample is what is read from a binding when it is scraped. So an idle binding
// does no work to keep it current.
type Sample struct {
	// Depths has the number of objects that wait for a worker, by resource.
	Depths map[string]int
	// OldestPodToken is when the oldest token for pods was issued, or zero.
	OldestPodToken time.Time
	// Cached is what counts against Budget.
	Cached, Budget budget.Usage
}

var (
	queueDepth    = prometheus.NewDesc("wsync_queue_depth", "Objects that wait for a worker.", []string{"binding", "resource"}, nil)
	agentTokenAge = prometheus.NewDesc("wsync_agent_token_age_seconds", "Time since the agent's own workspace token was issued.", []string{"binding"}, nil)
	podTokenAge   = prometheus.NewDesc("wsync_pod_token_age_seconds", "Time since the oldest token for pods was issued.", []string{"binding"}, nil)
	budgetUsed    = prometheus.NewDesc("wsync_budget_used", "What counts against the binding's budget.", []string{"binding", "unit"}, nil)
	budgetLimit   = prometheus.NewDesc("wsync_budget_limit", "The binding's budget.", []string{"binding", "unit"}, nil)
)

// sampled collects the metrics that are worked out at each scrape.
type sampled struct {
	samplers    sync.Map // func() Sample by binding
	agentTokens sync.Map // the time.Time of its issue by binding
}

func (*sampled) Describe(out chan<- *prometheus.Desc) {
	out <- queueDepth
	out <- agentTokenAge
	out <- podTokenAge
	out <- budgetUsed
	out <- budgetLimit
}

func (s *sampled) Collect(out chan<- prometheus.Metric) {
	age := func(desc *prometheus.Desc, binding any, issued time.Time) {
		if !issued.IsZero() {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, time.Since(issued).Seconds(), binding.(string))
		}
	}
	usage := func(desc *prometheus.Desc, binding any, u budget.Usage) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(u.Bytes), binding.(string), "bytes")
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(u.Objects), binding.(string), "objects")
	}
	for binding, issued := range s.agentTokens.Range {
		age(agentTokenAge, binding, issued.(time.Time))
	}
	for binding, sampler := range s.samplers.Range {
		sample := sampler.(func() Sample)()
		age(podTokenAge, binding, sample.OldestPodToken)
		usage(budgetUsed, binding, sample.Cached)
		usage(budgetLimit, binding, sample.Budget)
		for resource, depth := range sample.Depths {
			out <- prometheus.MustNewConstMetric(queueDepth, prometheus.GaugeValue, float64(depth), binding.(string), resource)
		}
	}
}

// Follow has sample called at each scrape, until stop is.
func (b Binding) Follow(sample func() Sample) (stop func()) {
	b.r.sampled.samplers.Store(b.name, sample)
	return func() { b.r.sampled.samplers.Delete(b.name) }
}
