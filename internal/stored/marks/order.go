package marks

// Annotations by which a tenant puts originals in order. They travel, since the
// order of deletion must be known when the originals are gone.
const (
	// DependsOn lists the originals that must be healthy first.
	DependsOn = Prefix + "depends-on"
	// Wave is a whole number. Lower waves must be healthy first.
	Wave = Prefix + "wave"
	// WaveGroup names the group that a wave is in, if that is not its namespace.
	WaveGroup = Prefix + "wave-group"
)
