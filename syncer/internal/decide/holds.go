package decide

// Reason says why a deletion is held. It is stored in a label on the copy.
type Reason string

// The reasons.
const (
	MassDeletion     Reason = "MassDeletion"
	Unwitnessed      Reason = "Unwitnessed"
	LastStateRefused Reason = "LastStateRefused"
	WorkspaceSweep   Reason = "WorkspaceSweep"
	AwaitingRestore  Reason = "AwaitingRestore"
	OtherWorkspace   Reason = "OtherWorkspace"
	Deselected       Reason = "Deselected"
	Moved            Reason = "Moved"
	// NotEmpty is for namespaces.
	NotEmpty Reason = "NotEmpty"
)

var explanations = map[Reason]string{
	MassDeletion:     "its original is one of many that went while the agent was not watching",
	Unwitnessed:      "it holds data, and its original went while the agent was not watching",
	LastStateRefused: "it holds data, and could not be given the last state of its deleted original",
	WorkspaceSweep:   "it holds data, and its original went along with its API or its workspace",
	AwaitingRestore:  "it is to be adopted, but its original has not been restored yet",
	OtherWorkspace:   "it belongs to an earlier workspace; to adopt it, set spec.logicalCluster in the binding to the wsync.dev/logical-cluster annotation of its namespace",
	Deselected:       "the target no longer selects its namespace",
	Moved:            "it holds data, and its namespace has moved to another target",
	NotEmpty:         "its original is gone, but it is not empty",
}

// ofPlacement reports whether the reason is about an original that is still there.
func (r Reason) ofPlacement() bool { return r == Deselected || r == Moved }

// Explain returns the reason as a clause.
func (r Reason) Explain() string {
	if text, ok := explanations[r]; ok {
		return text
	}
	return "it is labelled as held"
}

// Limits says how many unwitnessed deletions are too many.
type Limits struct{ Count, Percent int }

// Judge returns the verdict on missing originals among a binding's copies.
// Finished runs belong in neither number.
func (l Limits) Judge(missing, copies int) Missing {
	if missing > l.Count && missing*100 > copies*l.Percent {
		return TooMany
	}
	return Few
}
