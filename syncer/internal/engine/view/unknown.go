package view

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// UnknownError is the answer to a read that the view cannot give yet. The pass's key
// runs again when that may have changed, so a reconciler can simply return it.
type UnknownError struct {
	// Resource is empty if what is unknown is not one resource's.
	Resource schema.GroupResource
	// Cause is why the resource is failing. It is nil if the answer is merely still to come.
	Cause error
	// Load is set if an object is cached as a stand-in. It reads the whole, if the budget has room.
	Load func(context.Context) error
}

func (e *UnknownError) Error() string {
	if e.Cause != nil {
		return e.Cause.Error()
	}
	if e.Load != nil {
		return "not loaded yet"
	}
	return "not listed yet"
}

// AsUnknown returns the UnknownError in err, or nil.
func AsUnknown(err error) *UnknownError {
	unknown, _ := errors.AsType[*UnknownError](err)
	return unknown
}

// IsStandIn reports whether err says only that an object is cached as a stand-in. Its metadata is known.
func IsStandIn(err error) bool { return AsUnknown(err) != nil && AsUnknown(err).Load != nil }

// FailureIn returns the Cause of an UnknownError, or nil.
func FailureIn(err error) error {
	if unknown := AsUnknown(err); unknown != nil {
		return unknown.Cause
	}
	return nil
}
