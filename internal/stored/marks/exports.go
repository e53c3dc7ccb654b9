package marks

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Export labels what the agent or `wsync publish` has made for an ExportBinding, such as
// the bindings of its workspaces, with its name.
const Export = Prefix + "export"

// Annotations on the binding of a workspace that has left its APIExport.
const (
	// LeftAt is when the agent found the APIBinding or the workspace deleted, in RFC 3339.
	// A binding that has it is out of service.
	LeftAt = Prefix + "left-at"
	// Removal is RemovalStarted or RemovalDone once the grace period has ended.
	Removal = Prefix + "removal"
	// DeletionSeen is "true" beside LeftAt if the agent saw the deletion, which no restore of the shard then explains.
	DeletionSeen = Prefix + "deletion-seen"
	// FormerlyLeftAt takes LeftAt's place when the workspace comes back, for as
	// long as copies that hold no data wait for their originals.
	FormerlyLeftAt = Prefix + "formerly-left-at"
	// MissingSince is when the workspace was found gone in a way that a wiped shard would
	// explain, in RFC 3339. The binding is out of service, and nothing is deleted.
	MissingSince = Prefix + "missing-since"
)

// The values of Removal.
const (
	// RemovalStarted keeps the workspace from coming back while its workloads are being deleted.
	RemovalStarted = "started"
	// RemovalDone means that only what is held is left.
	RemovalDone = "done"
)

// The reasons that a binding's conditions give while it has LeftAt, or MissingSince. WorkspaceLeft is a value of Held too.
const (
	WorkspaceLeft    = "WorkspaceLeft"
	WorkspaceMissing = "WorkspaceMissing"
)

// LostWorkspace reports whether a binding's workspace has left, or is missing.
func LostWorkspace(binding *unstructured.Unstructured) bool {
	return Annotation(binding, LeftAt) != "" || Annotation(binding, MissingSince) != ""
}

// InService reports whether a binding may be served.
func InService(binding *unstructured.Unstructured) bool {
	return binding.GetDeletionTimestamp() == nil && Annotation(binding, Unbinding) == "" && !LostWorkspace(binding)
}

// Holder is on a cluster's ServiceAccount in the provider's workspace. It names the cluster and the
// ExportBinding for which `wsync publish` made it.
const Holder = Prefix + "holder"

// Installed is the annotation on an enrolled binding with a digest of the template and the
// rights that its workspace has been given.
const Installed = Prefix + "installed"

// Annotations on a SyncTarget whose spec an ExportBinding overrides. Each has the tenant's own value, to be restored.
const (
	TenantCordoned = Prefix + "tenant-cordoned"
	TenantDrain    = Prefix + "tenant-drain"
)
