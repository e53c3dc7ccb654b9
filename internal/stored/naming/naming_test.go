package naming

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

// These names are stored in clusters. A change here strands the objects that have them.
func TestStoredNames(t *testing.T) {
	team := Mapper{Binding: "team-a"}
	for _, tt := range []struct{ got, want string }{
		{team.Namespace("shop"), "team-a-shop-5sh7iyblfljt7erq"},
		{team.Namespace(strings.Repeat("n", 63)), "team-a-" + strings.Repeat("n", 39) + "-ygw3iktzcmaofiic"},
		{team.Namespace(""), ""},
		{Mapper{Binding: "team-a", LogicalCluster: "abc"}.Namespace("shop"), "team-a-shop-nuvggqc2xsflwfcz"},
		{Mapper{Binding: "kube"}.Namespace("system"), "ws-kube-system-vnzmdq7clglp6p5b"},
		{Mapper{Binding: "team-a", Same: true}.Namespace("shop"), "shop"},
		{TokenSecret("default", "", 3600), "wsync-token-default-ifa34emr6pg3sffd"},
		{TokenSecret("builder", "vault", 600), "wsync-token-builder-cz4vinifa63i6d5k"},
		{Agent("east"), "wsync-agent-east"},
		{Record("team-a"), "team-a.record"},
		{RenewedToken("team-a"), "team-a.token"},
		{Holder("id", "team-a"), "id/team-a"},
		{RootCA, "wsync-root-ca.crt"},
		{SystemNamespace, "wsync-system"},
	} {
		if tt.got != tt.want {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
}

func TestNamesAreValidAndDistinctWhereverTheyAreCut(t *testing.T) {
	seen := map[string]bool{}
	check := func(name string, validate func(string) []string) {
		if problems := validate(name); len(problems) > 0 || seen[name] {
			t.Errorf("%q: repeated %v, invalid %v", name, seen[name], problems)
		}
		seen[name] = true
	}
	for length := 1; length <= 61; length++ {
		long := strings.Repeat("a", length)
		check(Mapper{Binding: long}.Namespace("b-c"), validation.IsDNS1123Label)
		check(Mapper{Binding: long + "-b"}.Namespace("c"), validation.IsDNS1123Label)
		check(TokenSecret(long+".b", "", 600), validation.IsDNS1123Subdomain)
	}
}

func TestLabelValuesAreValidAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("a.", 40), map[string]bool{}
	for _, name := range []string{"a-b", "a:b", "a@b", ":", "-a", "ü", long + "x", long + "y"} {
		value := LabelValue(name)
		if len(validation.IsValidLabelValue(value)) > 0 || seen[value] {
			t.Errorf("%q gives %q", name, value)
		}
		seen[value] = true
	}
}
