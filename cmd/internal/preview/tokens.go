package preview

import (
	"encoding/base64"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wsync-dev/wsync/internal/kube/fields"
)

// Hidden takes the place of a credential. It is not base64, so a Secret that has
// it cannot be applied by mistake.
const Hidden = "(hidden)"

var (
	jwt                  = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`)
	kubeconfigCredential = regexp.MustCompile(`(?s)\busers"?:.*\b(token|client-key-data)"?:`)
)

// HideTokensIn replaces the signed tokens in a text, and all of a kubeconfig that
// has credentials.
func HideTokensIn(text string) string {
	if kubeconfigCredential.MatchString(text) {
		return Hidden
	}
	return jwt.ReplaceAllString(text, Hidden)
}

// EditStrings replaces each string within value, in place.
func EditStrings(value any, edit func(string) string) any {
	switch value := value.(type) {
	case string:
		return edit(value)
	case fields.Map:
		for key, child := range value {
			value[key] = EditStrings(child, edit)
		}
	case []any:
		for i, child := range value {
			value[i] = EditStrings(child, edit)
		}
	}
	return value
}

// hideTokens reports whether it hid any. secretType is the original's, as the copy
// of a token Secret is an opaque one.
func hideTokens(obj *unstructured.Unstructured, isSecret bool, secretType string) (hid bool) {
	if isSecret {
		all := secretType == string(corev1.SecretTypeServiceAccountToken) || secretType == string(corev1.SecretTypeBootstrapToken)
		EditStrings(obj.Object["data"], func(encoded string) string {
			if decoded, _ := base64.StdEncoding.DecodeString(encoded); all || HideTokensIn(string(decoded)) != string(decoded) {
				hid = true
				return Hidden
			}
			return encoded
		})
	}
	EditStrings(obj.Object, func(text string) string {
		shown := HideTokensIn(text)
		hid = hid || shown != text
		return shown
	})
	return hid
}
