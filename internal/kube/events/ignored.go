package events

// The reasons of Events about writes that a workspace accepts, and that have no effect in the cluster.
const (
	// ReadOnly is for a change to what shows the cluster's classes, volumes or nodes.
	ReadOnly = "ReadOnly"
	// Unlisted is for an object whose resource the binding does not list.
	Unlisted = "ResourceNotListed"
)
