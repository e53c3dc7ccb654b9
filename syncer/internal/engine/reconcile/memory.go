package reconcile

import (
	"sync"

	"github.com/wsync-dev/wsync/syncer/internal/report"
)

// Memory keeps a value for some keys from one pass to the next. It holds nothing for
// the zero value, and is itself ready as one.
type Memory[V comparable] struct {
	mu    sync.Mutex
	byKey map[report.Key]V
}

// Get returns a key's value, which is zero if it has none.
func (m *Memory[V]) Get(key report.Key) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byKey[key]
}

// Set stores a key's value.
func (m *Memory[V]) Set(key report.Key, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var zero V
	switch {
	case value == zero:
		delete(m.byKey, key)
	case m.byKey == nil:
		m.byKey = map[report.Key]V{key: value}
	default:
		m.byKey[key] = value
	}
}
