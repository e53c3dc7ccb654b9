package marks

// Annotations on the objects that show what a cluster offers. Those also have Mirror, and in
// Hashes the digest of what was written.
const (
	// DefaultClass is "true" on the class that an object gets in the cluster if it names none.
	DefaultClass = Prefix + "default-class"
	// StoredHash is the digest of what the workspace made of that write, if it differs.
	StoredHash = Prefix + "stored-hash"
)
