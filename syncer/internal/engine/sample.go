package engine

import (
	"github.com/wsync-dev/wsync/internal/rules/kinds"
	"github.com/wsync-dev/wsync/syncer/internal/metrics"
)

// sample reads the engine's state for a scrape of the metrics.
func (e *Engine) sample() metrics.Sample {
	sample := metrics.Sample{Depths: map[string]int{kinds.Namespaces.String(): e.namespaceQueue.Depth(), kinds.Secrets.String(): e.tokenQueue.Depth()}}
	for _, k := range e.kinds() {
		sample.Depths[k.resource.String()] += k.queue.Depth() + k.mirrorQueue.Depth()
	}
	for secret := range e.secrets.MetadataOf(e.binding.Name) {
		if token, ok := readIssued(secret); ok && (sample.OldestPodToken.IsZero() || token.issuedAt().Before(sample.OldestPodToken)) {
			sample.OldestPodToken = token.issuedAt()
		}
	}
	return sample
}
