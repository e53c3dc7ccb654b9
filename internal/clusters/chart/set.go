package chart

import (
	"fmt"
	"strconv"
	"strings"
)

// Set takes what Helm's --set does, but for indexes into lists: a.b=1,c={x,y}. A
// backslash makes the next character plain.
func (v Values) Set(assignments string) error { return v.assign(assignments, typed) }

// SetString is Set with every value a string.
func (v Values) SetString(assignments string) error {
	return v.assign(assignments, func(text string) any { return text })
}

// Put sets one value.
func (v Values) Put(value any, path ...string) {
	for i := len(path) - 1; i > 0; i-- {
		value = map[string]any{path[i]: value}
	}
	overlay(v, map[string]any{path[0]: value}, false)
}

// Add appends to one of the lists at the top, unless that is no list.
func (v Values) Add(key string, more []string) {
	if list, ok := v[key].([]any); len(more) > 0 && (ok || v[key] == nil) {
		v[key] = append(list, items(more)...)
	}
}

func (v Values) assign(rest string, convert func(string) any) error {
	for rest != "" {
		var path []string
		var word string
		for stop := '.'; stop != '='; {
			word, stop, rest = until(rest, ".=[,")
			switch path = append(path, word); {
			case stop == '[':
				return fmt.Errorf("%s: give the whole list, as {a,b} or in a values file", strings.Join(path, "."))
			case word == "" || stop != '.' && stop != '=':
				return fmt.Errorf("%q is not followed by =VALUE", strings.Join(path, "."))
			}
		}
		var isList bool
		if rest, isList = strings.CutPrefix(rest, "{"); !isList {
			word, _, rest = until(rest, ",")
			v.Put(convert(word), path...)
			continue
		}
		var list []any
		for stop := ','; stop != '}'; {
			if word, stop, rest = until(rest, ",}"); stop == 0 {
				return fmt.Errorf("%s: the list lacks its }", strings.Join(path, "."))
			}
			list = append(list, convert(word))
		}
		v.Put(list, path...)
		rest = strings.TrimPrefix(rest, ",")
	}
	return nil
}

// until cuts text at the first of stops. stop is 0 if there is none.
func until(text, stops string) (word string, stop rune, rest string) {
	var read strings.Builder
	escaped := false
	for i, r := range text {
		switch {
		case !escaped && r == '\\':
			escaped = true
		case !escaped && strings.ContainsRune(stops, r):
			return read.String(), r, text[i+1:]
		default:
			escaped = false
			read.WriteRune(r)
		}
	}
	return read.String(), 0, ""
}

func typed(text string) any {
	switch strings.ToLower(text) {
	case "true":
		return true
	case "false":
		return false
	case "null":
		return nil
	}
	// As in Helm, a leading zero keeps it text.
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && (text == "0" || text[0] != '0') {
		return number
	}
	return text
}
