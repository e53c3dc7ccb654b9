package events

// Limited is the reason of an Event that tells where a copy, or a mapped namespace, does not do all that its original asks for.
const Limited = "Limited"
