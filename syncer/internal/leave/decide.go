package leave

// This file decides whether a workspace has left. It has no I/O.

// answer is what a server has said of the APIBinding by which a workspace joined. A failure
// to answer is none: it ends the pass, and so decides nothing.
type answer int

const (
	unasked answer = iota
	alive
	// deleted means absent or terminating, or from a workspace also that it is terminating itself.
	deleted
	// refused is a workspace's 401 or 403. A deleted one gives that, but so does a shard that was wiped.
	refused
)

// facts is all that the verdict depends on.
type facts struct {
	// workspace is its answer to its own ServiceAccount, and endpoint the virtual workspace's to a live read.
	workspace, endpoint answer
	// witnessed is set if the wildcard watch has shown the APIBinding terminating, or an earlier verdict rested on seeing the deletion.
	witnessed bool
	// established is set if an earlier verdict was that the workspace has left.
	established bool
	// recent is set if that verdict is younger than restorePatience.
	recent bool
	// missing is set if an earlier verdict was that the workspace is missing.
	missing bool

	// The rest is known once the endpoint has answered.

	// rebound is set if the workspace has another APIBinding there, and so has not been wiped.
	rebound bool
	// restored is set if another of the endpoint's bindings is held for a restore. A shard that is
	// restored has most of its workspaces, and lacks those that were made since.
	restored bool
	// older counts the endpoint's other workspaces that joined before this one was
	// last heard of, and have not left. olderPresent of them are still there.
	older, olderPresent int
}

type verdict string

const (
	// askEndpoint: read the endpoint's APIBindings, and decide again.
	askEndpoint verdict = "ask the endpoint"
	stays       verdict = "stays"
	hasLeft     verdict = "has left"
	// isMissing: the workspace is gone, but perhaps through nobody's wish.
	isMissing verdict = "is missing"
	// tooSoon: the workspace seems to have left, but other bindings may yet notice a restore.
	tooSoon verdict = "too soon to tell"
)

func weigh(f facts) verdict {
	switch {
	case f.workspace == deleted:
		return hasLeft
	case f.workspace != refused:
		return stays
	case f.endpoint == unasked && f.witnessed && !f.established:
		return hasLeft
	case f.endpoint == unasked:
		return askEndpoint
	case f.endpoint != deleted:
		return stays
	case f.witnessed:
		return hasLeft
	case f.restored:
		return isMissing
	case f.rebound:
		return hasLeft
	case f.established && f.recent:
		return tooSoon
	// The others say nothing for one that is missing, as a release ends the holds that showed a restore.
	case f.established, !f.missing && 2*f.olderPresent > f.older:
		return hasLeft
	}
	return isMissing
}
