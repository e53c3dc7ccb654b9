// Package version tells which build of wsync is running.
package version

import (
	"runtime/debug"

	"github.com/wsync-dev/wsync/internal/stored/marks"
)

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

// AgentUserAgent names the agent in servers' audit logs.
func AgentUserAgent() string { return marks.Agent + "/" + String() }

// CommandUserAgent names the other commands there.
func CommandUserAgent() string { return "wsync/" + String() }
