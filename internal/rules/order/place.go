// Package order reads the annotations that put originals in order, and works out
// what each waits for. It does no I/O, and leaves health to its callers.
package order

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/stored/naming"
	"github.com/wsync-dev/wsync/workspaces/v1alpha1"
)

// Other tools' annotations.
const (
	kptDependsOn = "config.kubernetes.io/depends-on"
	argoCDWave   = "argocd.argoproj.io/sync-wave"
)

// Reads reports whether an annotation has a say in an object's place.
func Reads(annotation string) bool {
	return slices.Contains([]string{marks.DependsOn, marks.Wave, marks.WaveGroup, kptDependsOn, argoCDWave}, annotation)
}

// maxReferences bounds the reads that the release of one original costs.
const maxReferences = 64

// ID names an original, as a reference does.
type ID struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

func (id ID) String() string {
	return id.Kind.String() + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// Digest stands for a run in a binding's record. With the UID of its namespace,
// a namespace that is made again starts afresh.
func (id ID) Digest(namespace types.UID) string {
	return naming.Hash(id.Kind.String(), string(namespace), id.Name)
}

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name),
		cmp.Compare(id.Kind.Kind, other.Kind.Kind), cmp.Compare(id.Kind.Group, other.Kind.Group))
}

// Group is a set of waves. It has a name, or else is a namespace's own.
type Group struct{ Name, Namespace string }

// Wave is one step of a group.
type Wave struct {
	Group  Group
	Number int32
}

func (w Wave) String() string {
	if w.Group.Name != "" {
		return fmt.Sprintf("wave %d of group %s", w.Number, w.Group.Name)
	}
	return fmt.Sprint("wave ", w.Number)
}

// Place is what an object's annotations say of its place in the order.
type Place struct {
	DependsOn []ID
	// Wave is nil if it is in none.
	Wave *Wave
	// Fault is what is wrong with the annotations. What could be read still counts.
	Fault string
}

// Empty reports whether the object waits for nothing.
func (p Place) Empty() bool { return len(p.DependsOn) == 0 && p.Wave == nil && p.Fault == "" }

func (p Place) equal(other Place) bool {
	sameWave := p.Wave == other.Wave || p.Wave != nil && other.Wave != nil && *p.Wave == *other.Wave
	return sameWave && slices.Equal(p.DependsOn, other.DependsOn) && p.Fault == other.Fault
}

// Read returns the place of an original or a copy, which may be nil. namespace is
// the workspace's name for the one that it is in.
func Read(obj *unstructured.Unstructured, namespace string, policy v1alpha1.OrderPolicy) Place {
	var p Place
	if obj == nil {
		return p
	}
	annotations := fields.Object(obj.Object, "metadata", "annotations")
	value := func(key string) string {
		text, _ := annotations[key].(string)
		return strings.TrimSpace(text)
	}
	for _, key := range []string{marks.DependsOn, kptDependsOn} {
		if list := value(key); list != "" {
			p.fail(key, p.addReferences(list))
		}
	}
	waveKey := marks.Wave
	if policy.ArgoCDSyncWaves && value(waveKey) == "" {
		waveKey = argoCDWave
	}
	number, group := value(waveKey), value(marks.WaveGroup)
	if number == "" && group == "" {
		return p
	}
	switch parsed, err := strconv.ParseInt(cmp.Or(number, "0"), 10, 32); {
	case err != nil:
		p.fail(waveKey, fmt.Errorf("%.64q is not a whole number of at most 32 bits", number))
	case group == "":
		p.Wave = &Wave{Group{Namespace: namespace}, int32(parsed)}
	case len(validation.IsDNS1123Label(group)) > 0:
		p.fail(marks.WaveGroup, fmt.Errorf("%.64q is not a name of at most 63 lower-case letters, digits and dashes", group))
	default:
		p.Wave = &Wave{Group{Name: group}, int32(parsed)}
	}
	return p
}

func (p *Place) fail(key string, err error) {
	if err != nil && p.Fault == "" {
		p.Fault = key + ": " + err.Error()
	}
}

func (p *Place) addReferences(list string) (first error) {
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		switch id, err := parseReference(text); {
		case err != nil:
			first = cmp.Or(first, fmt.Errorf("%.300q %w", text, err))
		case slices.Contains(p.DependsOn, id):
		case len(p.DependsOn) == maxReferences:
			return cmp.Or(first, fmt.Errorf("more than %d references; use waves for so many", maxReferences))
		default:
			p.DependsOn = append(p.DependsOn, id)
		}
	}
	return first
}

var kindPattern = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]{0,62}$`)

// parseReference's error reads on from the reference.
func parseReference(text string) (id ID, err error) {
	parts := strings.Split(text, "/")
	if len(parts) == 5 && parts[1] == "namespaces" {
		if id.Namespace = parts[2]; len(validation.IsDNS1123Label(id.Namespace)) > 0 {
			return id, errors.New("has no valid namespace")
		}
		parts = slices.Delete(parts, 1, 3)
	}
	if len(parts) != 3 {
		return id, errors.New("is neither GROUP/namespaces/NAMESPACE/KIND/NAME nor GROUP/KIND/NAME; the core group is empty, as in /namespaces/shop/Secret/login")
	}
	id.Kind, id.Name = schema.GroupKind{Group: parts[0], Kind: parts[1]}, parts[2]
	switch {
	case id.Kind.Group != "" && len(validation.IsDNS1123Subdomain(id.Kind.Group)) > 0:
		err = errors.New("has no valid API group")
	case !kindPattern.MatchString(id.Kind.Kind):
		err = errors.New("has no valid kind")
	case id.Name == "" || len(id.Name) > validation.DNS1123SubdomainMaxLength || strings.ContainsFunc(id.Name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		err = errors.New("has no valid name; commas set references apart")
	}
	return id, err
}
