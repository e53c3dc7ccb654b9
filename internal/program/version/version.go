// Package version tells which build of wsync is running.
package version

import "runtime/debug"

// version is set at link time by the Makefile.
var version string

// String returns the build's version, or "devel" if it has none.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// AgentName is also the field manager of the agent's patches, as servers take that from the User-Agent.
const AgentName = "wsync-agent"

// AgentUserAgent names the agent in servers' audit logs.
func AgentUserAgent() string { return AgentName + "/" + String() }

// CommandUserAgent names the other commands there.
func CommandUserAgent() string { return "wsync/" + String() }
