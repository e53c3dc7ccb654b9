package guards

// OffersFence names the admission policy that keeps a target's agent to its own objects
// among those that show what clusters offer.
func OffersFence(target string) string { return "wsync-offers-" + target }
