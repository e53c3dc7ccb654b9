package reconcile

// Action is what a write did. It is a label of the metric wsync_writes_total.
type Action string

// The writes to the cluster.
const (
	Create          Action = "create"
	Update          Action = "update"
	Repair          Action = "repair"
	Provide         Action = "provide"
	Hold            Action = "hold"
	ClearHold       Action = "clear-hold"
	RemoveFinalizer Action = "remove-finalizer"
	DeleteCopy      Action = "delete-copy"
	EditSource      Action = "edit-source"
	SetGate         Action = "readiness-gate"
	DeleteSource    Action = "delete-source"
	DeleteToken     Action = "delete-token"
)

// The writes to the workspace.
const (
	Import           Action = "import"
	AssignNamespace  Action = "claim"
	TakeRun          Action = "take-run"
	FailRun          Action = "fail-run"
	WriteStatus      Action = "status"
	WriteSelector    Action = "selector"
	FillIn           Action = "fill-in"
	Scale            Action = "scale"
	Bind             Action = "bind"
	ShowDecisions    Action = "show-decisions"
	WriteCopyStatus  Action = "copy-status"
	DeleteCopyStatus Action = "delete-copy-status"
	DeleteOriginal   Action = "delete-original"
	WriteMirror      Action = "mirror"
	MirrorStatus     Action = "mirror-status"
	DeleteMirror     Action = "delete-mirror"
	MarkStale        Action = "mark-stale"
	RelayEvent       Action = "relay-event"
	BindToken        Action = "bind-token"
	RevokeToken      Action = "revoke-token"
)
