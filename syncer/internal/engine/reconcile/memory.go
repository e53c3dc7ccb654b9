package reconcile

import "sync"

// Memory keeps a value for some keys from one pass to the next. It holds nothing for
// the zero value, and is itself ready as one.
type Memory[K, V comparable] struct {
	mu    sync.Mutex
	byKey map[K]V
}

// Get returns a key's value, which is zero if it has none.
func (m *Memory[K, V]) Get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byKey[key]
}

// Set stores a key's value, and returns the one that it had.
func (m *Memory[K, V]) Set(key K, value V) (last V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var zero V
	switch last = m.byKey[key]; {
	case value != zero && m.byKey == nil:
		m.byKey = map[K]V{key: value}
	case value != zero:
		m.byKey[key] = value
	default:
		if delete(m.byKey, key); len(m.byKey) == 0 {
			m.byKey = nil // a map keeps the room of its largest burst
		}
	}
	return last
}

// Clear forgets all values, and returns them.
func (m *Memory[K, V]) Clear() map[K]V {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := m.byKey
	m.byKey = nil
	return all
}
