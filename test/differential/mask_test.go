package differential

import (
	"regexp"
	"strings"
	"testing"
)

type mask struct {
	pattern *regexp.Regexp
	with    string
}

func masking(pattern, with string) mask { return mask{regexp.MustCompile(pattern), with} }

// masks hide what differs between two runs on a cluster. Each range of addresses has a word of its
// own, so that an address from the wrong range shows.
var masks = []mask{
	masking(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, "UID"),
	masking(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]{5})`, "TIME"),
	masking(`\w{3} \w{3} +\d+ [\d:]{8} \d{4}`, "TIME"),            // Helm's
	masking(`\w{3}, \d\d \w{3} \d{4} [\d:]{8} [+-]\d{4}`, "TIME"), // kubectl describe's
	masking(`\b10\.96\.\d+\.\d+`, "CLUSTER-IP"),
	masking(`\b10\.200\.\d+\.\d+`, "WORKSPACE-IP"),
	masking(`\b198\.1[89]\.\d+\.\d+`, "POD-IP"),
	masking(`\b3[0-2]\d{3}\b`, "NODE-PORT"),
	masking(`\b`+binding+`-\w+-[a-z0-9-]+-[a-z2-7]{16}\b`, "MAPPED-NAMESPACE"),
	masking(`\b[4-9bcdf]{6,10}\b`, "HASH"),
	masking(`-[bcdfghjklmnpqrstvwxz24-9]{5}\b`, "-ID"),
	masking(`\s+`, " "), // columns are as wide as what was masked
}

var (
	age = masking(`\b(\d+s|\dm(\d+s)?)\b`, "AGE")
	// progress is printed once for each state that kubectl happens to see.
	progress = regexp.MustCompile(`^(Waiting for|waiting for statefulset rolling update) `)
)

func (m mask) apply(line string) string { return m.pattern.ReplaceAllString(line, m.with) }

func masked(line string) string {
	for _, m := range masks {
		line = m.apply(line)
	}
	return strings.TrimSpace(line)
}

// maskedOutput returns the lines of what a command printed.
func maskedOutput(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = age.apply(masked(line)); line != "" && !progress.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestMasks(t *testing.T) {
	for text, want := range map[string]string{
		"pod/web-5d78c9869d-x7k2p   1/1   Running   0   2m3s": "pod/web-HASH-ID 1/1 Running 0 AGE",
		"web  10.96.3.7  192.0.2.1  80:31044/TCP  5s":         "web CLUSTER-IP 192.0.2.1 80:NODE-PORT/TCP AGE",
		"web 10.200.0.9 198.18.0.4:8080":                      "web WORKSPACE-IP POD-IP:8080",
		"LAST DEPLOYED: Tue Dec  1 14:01:12 2026":             "LAST DEPLOYED: TIME",
		"db-0 2/3 5Gi cpu: 100m k8s.io revision 2":            "db-0 2/3 5Gi cpu: 100m k8s.io revision 2",
		"Waiting for 1 pods to be ready...\ndone":             "done",
	} {
		if got := strings.Join(maskedOutput(text), "\n"); got != want {
			t.Errorf("%q is masked as %q, want %q", text, got, want)
		}
	}
}
