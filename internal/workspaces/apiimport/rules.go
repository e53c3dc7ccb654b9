package apiimport

import (
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/wsync-dev/wsync/internal/stored/marks"
	"github.com/wsync-dev/wsync/internal/workspaces/listguard"
)

// check is one of Kubernetes' checks. It adds itself to a kind's schema.
type check func(root *props)

type checkList []check

func (list checkList) addTo(root *props) {
	for _, add := range list {
		add(root)
	}
}

// at edits the schema of the field at path. A server applies such a demand to an update
// only if the field changes.
func at(path string, change func(*props)) check {
	return func(root *props) { edit(root, strings.Split(path, "."), change) }
}

func portFrom(path string, least float64) check {
	return at(path, func(p *props) { p.Minimum, p.Maximum = &least, new(float64(maxPort)) })
}

func notNegative(path string) check {
	return at(path, func(p *props) { p.Minimum = new(0.0) })
}

// matching limits a string to a pattern, unless it has a variable.
func matching(path, pattern string) check {
	return at(path, func(p *props) { p.Pattern = "^(" + pattern + ")$|" + variable })
}

// limited bounds a size. A server refuses a CEL rule that could be costly on the largest object.
func limited(path string, size int64) check {
	return at(path, func(p *props) {
		switch p.Type {
		case "array":
			p.MaxItems = &size
		case "object":
			p.MaxProperties = &size
		default:
			p.MaxLength = &size
		}
	})
}

// The functions below take and return CEL on `self`, the whole object. It must give an
// answer for any object, as one that was stored before the check may lack any field.

// isProbe exempts the object on which an agent tries the server. It is no whole object.
var isProbe = "self.metadata.name.startsWith('" + listguard.ProbeName("") + "')"

// holds demands a rule of a new object, and of an update to one that met it. The server's own
// leniency is not enough: kcp 0.26 has none for a write to the status.
func holds(field, rule, message string) check {
	return func(root *props) {
		// The two rules cannot be one, as a server cannot estimate costs within an optional oldSelf.
		onCreate := "oldSelf.hasValue() || " + isProbe + " || (" + rule + ")"
		addRule(root, field, apiextensionsv1.ValidationRule{Rule: onCreate, OptionalOldSelf: new(true), Message: message})
		addRule(root, field, apiextensionsv1.ValidationRule{Rule: "(" + rule + ") || !(" + ofOld(rule) + ")", Message: message})
	}
}

// onUpdate demands a rule that compares self with oldSelf, unless the cluster refuses the
// old spec. The tenant may then have to take back a change that no rule caught.
func onUpdate(field, rule, message string) check {
	return func(root *props) {
		either := isProbe + " || (" + rule + ")"
		edit(root, []string{"status", "conditions"}, func(p *props) {
			p.MaxItems = new(int64(manyConditions))
			either += " || " + ofOld(present("status.conditions")+" && self.status.conditions.exists(c, c.?type.orValue('') == '"+marks.Prefix+"Synced')")
		})
		addRule(root, field, apiextensionsv1.ValidationRule{Rule: either, Message: message})
	}
}

// immutable demands that a value does not change. Whole objects are not compared, since a typed
// client that writes one back spells it in another way: with no nulls, and with empty structs.
func immutable(field, value string) check {
	// The lists are for the server's estimate, which is otherwise unbounded.
	return onUpdate(field, "["+value+"] == ["+ofOld(value)+"]", immutableMessage)
}

const (
	immutableMessage = "field is immutable"
	manyConditions   = 10000
)

// addRule skips a rule on a field that this version of the kind lacks.
func addRule(root *props, field string, rule apiextensionsv1.ValidationRule) {
	known := field == ""
	edit(root, strings.Split(field, "."), func(*props) { known = true })
	if field != "" {
		rule.FieldPath = "." + field
	}
	if known {
		root.XValidations = append(root.XValidations, rule)
	}
}

func ofOld(expression string) string { return strings.ReplaceAll(expression, "self.", "oldSelf.") }

// present holds if the object has a field. A null counts as absent.
func present(path string) string {
	var tests []string
	parent := "self"
	for name := range strings.SplitSeq(path, ".") {
		parent += "." + name
		tests = append(tests, "has("+parent+")")
	}
	return "(" + strings.Join(tests, " && ") + ")"
}

// given holds if the object lacks a field, or meets the rule.
func given(path, rule string) string { return "(!" + present(path) + " || " + rule + ")" }

// valueOr is a field's value, or fallback.
func valueOr(path, fallback string) string {
	return "self.?" + strings.ReplaceAll(path, ".", ".?") + ".orValue(" + fallback + ")"
}

// each is the list of a value for each `item` of a list.
func each(path, value string) string {
	return fmt.Sprintf("(%s ? self.%s.map(item, %s) : [])", present(path), path, value)
}

func notEmpty(path string) string { return "size(" + valueOr(path, "[]") + ") > 0" }
