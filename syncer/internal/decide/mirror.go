package decide

// MirrorFacts is all that the decision on one cluster-born object depends on.
type MirrorFacts struct {
	// Wanted is set if the binding shows such objects of this namespace.
	Wanted bool
	Source Source
	Mirror Mirror
	// MirrorDeleted is set if a watch delivered the deletion of this source's mirror.
	MirrorDeleted bool
	// Live is set if the source was read from the cluster just now. Only then is
	// Swept known.
	Live bool
	// Swept is set if the deleted mirror went along with an owner, its namespace,
	// its CRD or the workspace.
	Swept bool
}

// Source is what is known of the object in the cluster.
type Source struct {
	Exists, Deleting bool
	// Hastened is set if it is being deleted, and its mirror has been with a shorter grace period.
	Hastened bool
}

// Mirror is what is known of the object in the workspace.
type Mirror struct {
	Exists, Deleting bool
	// Current is set if it shows the source that now has its name.
	Current bool
	// Stranded is set if it is being deleted, and nothing holds it. A server deletes a
	// Pod in two steps, and stops after the first if the request is cut short.
	Stranded bool
	// AwaitsCluster is set if it is being deleted, and has only a grace period or its pods to wait for.
	AwaitsCluster bool
}

// The steps for mirrors, besides Ignore and ReadLive.
const (
	// ShowSource: make or update the mirror, if the source is the tenant's.
	ShowSource   Step = "ShowSource"
	DeleteMirror Step = "DeleteMirror"
	DeleteSource Step = "DeleteSource"
	// FinishDeletion: repeat a deletion of the mirror, whoever began it.
	FinishDeletion Step = "FinishDeletion"
)

// NextMirror returns the next step for a source and its mirror. A mirror that is
// merely absent proves nothing, and is made again.
func NextMirror(f MirrorFacts) Step {
	confirmed := func(step Step) Step {
		if !f.Live {
			return ReadLive
		}
		return step
	}
	switch {
	case f.Mirror.Stranded:
		return FinishDeletion
	case f.Mirror.Deleting && !f.Mirror.AwaitsCluster:
		return Ignore
	case f.Mirror.Exists && (!f.Wanted || !f.Mirror.Current):
		return confirmed(DeleteMirror)
	case !f.Wanted || !f.Source.Exists:
		return Ignore
	case f.Source.Hastened && !f.Swept:
		return confirmed(DeleteSource)
	case f.Source.Deleting:
		return ShowSource
	case f.Mirror.Deleting && f.Swept:
		return DeleteMirror
	case f.Mirror.Deleting, !f.Mirror.Exists && f.MirrorDeleted && !f.Swept:
		return confirmed(DeleteSource)
	}
	return ShowSource
}
