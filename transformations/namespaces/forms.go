package namespaces

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/wsync-dev/wsync/internal/kube/fields"
	"github.com/wsync-dev/wsync/transformations"
	"github.com/wsync-dev/wsync/transformations/internal/earlier"
	"github.com/wsync-dev/wsync/transformations/internal/selectors"
)

// translation is the work on one object. Each form leaves a value of the wrong type for the cluster to refuse.
type translation struct {
	*namespaces
	obj         *transformations.Object
	at          place
	keptEarlier bool
	err         error
}

// mapped matches the ending of any binding's namespaces.
var mapped = regexp.MustCompile(`-[a-z2-7]{16}$`)

// name translates one name, which is a part of value.
func (t *translation) name(name string, value any) string {
	inCluster := t.obj.Namespaces.InCluster(name)
	switch {
	case !isName(name), inCluster == name: // such as * or a template
		return name
	case t.obj.Namespaces.Has(name):
	case slices.Contains(t.shared, name), !mapped.MatchString(name) && t.keepEarlier(value):
		return name
	default:
		t.obj.Warn("%s names the namespace %q, which the workspace does not sync; for the cluster's of that name, "+
			"the binding must list it in clusterNamespaces of the plugin %s", t.at.path, name, Name)
	}
	return inCluster
}

// keepEarlier reports whether a copy from an earlier release has the value as it is written.
func (t *translation) keepEarlier(value any) bool {
	kept := t.at.keepsEarlier && slices.ContainsFunc(t.at.path.values(earlier.Copy(t.obj)), func(has any) bool { return reflect.DeepEqual(has, value) })
	t.keptEarlier = t.keptEarlier || kept
	return kept
}

// listed edits each of the entries that commas separate in a text.
func listed(value any, change func(entry string) string) any {
	text, isText := value.(string)
	if !isText {
		return value
	}
	entries := strings.Split(text, ",")
	for i, entry := range entries {
		trimmed := strings.TrimSpace(entry)
		entries[i] = strings.Replace(entry, trimmed, change(trimmed), 1)
	}
	return strings.Join(entries, ",")
}

func (t *translation) names(value any) any {
	return listed(value, func(name string) string { return t.name(name, value) })
}

// references translates namespace/name. A name alone is in the object's namespace.
func (t *translation) references(value any) any {
	return listed(value, func(reference string) string {
		if namespace, name, qualified := strings.Cut(reference, "/"); qualified {
			return t.name(namespace, value) + "/" + name
		}
		return reference
	})
}

// user translates the user of a ServiceAccount, and the group of those in a namespace.
func (t *translation) user(value any) any {
	text, _ := value.(string)
	parts := strings.Split(text, ":")
	if len(parts) < 3 || parts[0] != "system" || parts[1] != "serviceaccount" && parts[1] != "serviceaccounts" {
		return value
	}
	parts[2] = t.name(parts[2], value)
	return strings.Join(parts, ":")
}

func (t *translation) selector(value any) any {
	selector, err := selectors.Parse(value)
	if err != nil {
		t.err = cmp.Or(t.err, err)
		return value
	}
	return selectors.Encode(selectors.Own(selector, t.binding, t.obj.Namespaces))
}

// nameSelector translates the {any, matchNames} of Prometheus' operator. With neither it means the object's namespace.
func (t *translation) nameSelector(value any) any {
	selector, _ := value.(fields.Map)
	if !fields.Bool(selector, "any") {
		path{"matchNames"}.edit(selector, t.names)
		return value
	}
	names := []any{}
	for _, name := range t.obj.Namespaces.All() {
		names = append(names, t.obj.Namespaces.InCluster(name))
	}
	delete(selector, "any")
	selector["matchNames"] = names
	return selector
}

// routeNamespaces translates the {from, selector} of Gateway API.
func (t *translation) routeNamespaces(value any) any {
	allowed, _ := value.(fields.Map)
	if allowed["from"] == "All" {
		allowed["from"], allowed["selector"] = "Selector", fields.Map{}
	}
	path{"selector"}.edit(allowed, t.selector)
	return value
}
