package check

import "testing"

const (
	boundMark = "{metadata: {annotations: {wsync.dev/mirror: 'team:default/shop/wsync-token-b'}}}"
	tokenPod  = "{metadata: {name: user}, spec: {restartPolicy: Never, volumes: [{secret: {secretName: wsync-token-a}}]}}"
)

func TestOnlyAMarkedSecretIsExempt(t *testing.T) {
	table(t, NeverBlocksATenant, []row{
		{"marked", "", func(s story) { s.up(50, agent, "create secrets wsync-token-b", "b", boundMark) }},
		{"not logged", "", func(s story) { s.up(50, agent, "create secrets wsync-token-b", "b", "{}").Request = nil }},
		{"unmarked", "more than a status", func(s story) { s.up(50, agent, "create secrets wsync-token-b", "b", "{}") }},
		{"edited", "more than a status", func(s story) { s.up(50, agent, "patch secrets wsync-token-b", "b", "{data: {}}") }},
	})
}

func TestTokensOutlastTheirUsers(t *testing.T) {
	// use is called before the token is removed at second 50, or between that and its revocation.
	with := func(use func(story)) func(story) {
		return func(s story) {
			s.up(45, agent, "create secrets wsync-token-b", "b", boundMark)
			s.down(45, agent, "create secrets wsync-token-a", "a", "{}")
			use(s)
			s.down(50, agent, "delete secrets wsync-token-a", "a", naming("a"))
			s.up(52, agent, "delete secrets wsync-token-b", "b", naming("b"))
		}
	}
	table(t, UnknownIsNotDeleted, []row{
		{"unused", "", with(func(story) {})},
		{"a Job", "a token was removed", with(func(s story) { s.down(46, agent, "create jobs user", "u", tokenPod) })},
		{"a pod", "a token was removed", with(func(s story) { s.down(46, system, "create pods user", "u", tokenPod) })},
		{"a pod that may have ended", "", with(func(s story) {
			s.down(46, system, "create pods user", "u", tokenPod)
			s.down(47, system, "patch pods/status user", "u", "{}")
		})},
		{"a late pod", "a token was revoked", with(func(s story) { s.down(51, system, "create pods user", "u", tokenPod) })},
		{"the tenant's Secret", "wsync-token-mine", func(s story) {
			s.up(45, person, "create secrets wsync-token-mine", "m", "{}")
			s.up(52, agent, "delete secrets wsync-token-mine", "m", naming("m"))
		}},
	})
}

func TestATokenIsRevokedOnlyOnceItsSecretIsGone(t *testing.T) {
	// The agent's removal of the token gets the code. Its revocation follows, and then the later write, if there is one.
	removal := func(code int, options, later string) func(story) {
		return func(s story) {
			s.up(45, agent, "create secrets wsync-token-b", "b", boundMark)
			s.down(45, agent, "create secrets wsync-token-a", "a", "{}")
			s.down(50, agent, "delete secrets wsync-token-a", "a", options).Code = code
			s.up(52, agent, "delete secrets wsync-token-b", "b", naming("b"))
			if later != "" {
				s.down(54, agent, later+" secrets wsync-token-a", "a", naming("a"))
			}
		}
	}
	table(t, UnknownIsNotDeleted, []row{
		{"refused", "a token was revoked", removal(403, naming("a"), "")},
		{"never read", "a token was revoked", removal(504, "{}", "")},
		{"the response was lost", "", removal(504, naming("a"), "")},
		{"the response was lost, and the Secret is made again", "", removal(504, naming("a"), "create")},
		{"the request was lost, and repeated", "a token was revoked", removal(504, naming("a"), "delete")},
		{"the request was lost, and the Secret is renewed", "a token was revoked", removal(504, naming("a"), "patch")},
	})
}
