package history

// The marks that wsync stores. They are spelt out here and not imported, since they are a storage
// format: the suite should notice if one changes.
const (
	Mark              = "wsync.dev/"
	BindingLabel      = Mark + "binding"
	HeldLabel         = Mark + "held"
	OriginalUID       = Mark + "original-uid"
	Release           = Mark + "release"
	Mirror            = Mark + "mirror"
	SourceUID         = Mark + "source-uid"
	Hashes            = Mark + "hashes"
	PropagateDeletion = Mark + "propagate-deletion"
	Home              = Mark + "target"
	Filled            = Mark + "filled"
	AutoscaledFrom    = Mark + "autoscaled-from"
)

// Shown are the annotations that the agent may put on the suite's originals.
var Shown = []string{Home, Mark + "also-on", Mark + "run-on", Mark + "volume", Mark + "storage-class", Mark + "node", Filled, "deployment.kubernetes.io/revision"}

// What the traffic writes so that it can be recognised anywhere.
const (
	// Forged is the value of marks that a tenant made up.
	Forged = "forged"
	// SecretPrefix starts the data of a tenant's Secrets. Its length is a multiple of three, so it has
	// one spelling in base64.
	SecretPrefix = "confidential"
	// Revision is a label whose value is new with each write of an original.
	Revision = "revision"
	// ClaimTemplate is the name of every StatefulSet's PVC template.
	ClaimTemplate = "data"
)
