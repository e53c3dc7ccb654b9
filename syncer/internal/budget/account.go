package budget

import "slices"

// Account is one cache's part of a budget. A nil one counts nothing, and has room for all.
type Account struct {
	budget *Budget
	name   string
	used   Usage
	closed bool
}

// Open makes an account for the cache of a resource.
func (b *Budget) Open(resource string) *Account {
	account := &Account{budget: b, name: resource}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts = append(b.accounts, account)
	return account
}

// Of reports whether it is a part of that budget.
func (a *Account) Of(b *Budget) bool { return a != nil && a.budget == b }

// Fits returns nil if the cache may grow by so much.
func (a *Account) Fits(more Usage, purpose Purpose) error {
	if a == nil {
		return nil
	}
	return a.budget.fits(a, more, purpose)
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
	if !a.closed {
		a.used, a.budget.used = a.used.Plus(change), a.budget.used.Plus(change)
		a.budget.pool.used.Add(change.Bytes)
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
