package naming_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/wsync-dev/wsync/internal/stored/naming"
)

// label favours a small alphabet, dashes and reserved words, to provoke clashes.
var label = rapid.StringMatching(`(kube|wsync|a|b)([ab-]{0,3}|[ab-]{50,55})?(system|a|b)|kube|a`).Filter(func(s string) bool { return len(s) <= 63 })

func TestPropertyNamespacesAreValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seen := map[string][3]string{}
		for range 30 {
			input := [3]string{label.Draw(t, "binding"), rapid.OneOf(rapid.Just(""), label).Draw(t, "logical cluster"), label.Draw(t, "namespace")}
			mapper := naming.Mapper{Binding: input[0], LogicalCluster: input[1]}
			name := mapper.Namespace(input[2])
			if len(validation.IsDNS1123Label(name)) > 0 || naming.IsSystem(name) || name != mapper.Namespace(input[2]) {
				t.Fatalf("%q maps to %q", input, name)
			}
			if other, taken := seen[name]; taken && other != input {
				t.Fatalf("%q and %q both map to %q", input, other, name)
			}
			seen[name] = input
		}
	})
}

func TestPropertyTokenSecretsAreValidAndReserved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		account := strings.Join(rapid.SliceOfN(label, 1, 3).Draw(t, "account"), ".")
		audience, seconds := rapid.String().Draw(t, "audience"), rapid.Int64Range(600, 1<<32).Draw(t, "seconds")
		name := naming.TokenSecret(account, audience, seconds)
		if len(validation.IsDNS1123Subdomain(name)) > 0 || !strings.HasPrefix(name, naming.TokenSecretPrefix) {
			t.Fatalf("the name is %q", name)
		}
		if name == naming.TokenSecret(account, audience+"x", seconds) || name == naming.TokenSecret(account, audience, seconds+1) || name == naming.TokenSecret(account+"x", audience, seconds) {
			t.Fatalf("another token has the name %q too", name)
		}
	})
}
