package marks

// Merged is the metadata.selfLink of a write whose lists the gateway has merged. It is
// the one field that admission sees and that no server stores.
const Merged = Prefix + "merged"
