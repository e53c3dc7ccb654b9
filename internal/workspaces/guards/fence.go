package guards

import "strings"

// WriteFence names the admission policy that limits what agents write to a workspace.
const WriteFence = "wsync-writes"

// fenceRefusal starts each of the write fence's messages, in every release.
const fenceRefusal = "a wsync agent may "

// FenceMessage returns the write fence's message for a rule.
func FenceMessage(rule string) string { return fenceRefusal + rule }

// RefusedByFence reports whether err is a refusal by the write fence.
func RefusedByFence(err error) bool { return err != nil && strings.Contains(err.Error(), fenceRefusal) }
