package budget

import "slices"

// Account is one cache's part of a budget. A nil one counts nothing, and has room for all.
type Account struct {
	budget *Budget
	name   string
	side   Side
	used   Usage
	closed bool
}

// Side is where a cache's objects are.
type Side int

// The sides.
const (
	Workspace Side = iota
	Cluster
)

// Open makes an account for the cache of a resource.
func (b *Budget) Open(resource string, side Side) *Account {
	account := &Account{budget: b, name: resource, side: side}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts = append(b.accounts, account)
	return account
}

// Of reports whether it is a part of that budget.
func (a *Account) Of(b *Budget) bool { return a != nil && a.budget == b }

// Fits returns nil if the cache may grow by so much.
func (a *Account) Fits(more Usage, purpose Purpose) error { return a.FitsInstead(more, purpose, 0) }

// FitsInstead is Fits for a list, at whose end so many bytes are freed. Without that
// credit, a cache that has stopped for want of room could never be listed again.
func (a *Account) FitsInstead(more Usage, purpose Purpose, freed int64) error {
	if a == nil {
		return nil
	}
	return a.budget.fits(a, more, purpose, freed)
}

// Add counts a change, whether it fits or not.
func (a *Account) Add(change Usage) {
	if a == nil {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.add(change)
}

func (a *Account) add(change Usage) {
	if a.closed {
		return
	}
	a.used, a.budget.used = a.used.Plus(change), a.budget.used.Plus(change)
	a.budget.pool.used.Add(change.Bytes)
	if a.side == Workspace {
		a.budget.inWorkspace += change.Bytes
	}
}

// Close gives all back. Later changes are not counted.
func (a *Account) Close() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.add(Usage{}.Minus(a.used))
	a.closed, b.accounts = true, slices.DeleteFunc(b.accounts, func(other *Account) bool { return other == a })
}
