package jsonstream

import "io"

// DecodeWithout is Decode, and leaves out what ValueWithout does.
func DecodeWithout(document []byte, path ...string) (any, error) {
	d := Decoder{unread: document, err: io.EOF}
	value, err := d.ValueWithout(path...)
	if err == nil && d.More() == nil {
		return nil, d.unexpected()
	}
	return value, err
}

// ValueWithout is Value, but leaves out an array at a path of keys. It reads past that
// many times faster than it would decode it, and checks only that its brackets close.
func (d *Decoder) ValueWithout(path ...string) (any, error) {
	d.spent = 0
	return d.valueWithout(path)
}

func (d *Decoder) valueWithout(path []string) (any, error) {
	if len(path) == 0 || d.next() != '{' {
		return d.value()
	}
	object := map[string]any{}
	return object, d.Object(func(key string) (err error) {
		switch {
		case key != path[0]:
			object[key], err = d.value()
		case len(path) == 1 && d.next() == '[':
			err = d.skipArray()
		default:
			object[key], err = d.valueWithout(path[1:])
		}
		return err
	})
}

func (d *Decoder) skipArray() error {
	var depth int
	var inString, escaped bool
	for len(d.unread) > 0 || d.fill() {
		for index, c := range d.unread {
			switch {
			case escaped:
				escaped = false
			case c == '"':
				inString = !inString
			case inString:
				escaped = c == '\\'
			case c == '[':
				depth++
			case c == ']':
				if depth--; depth == 0 {
					d.unread = d.unread[index+1:]
					return nil
				}
			}
		}
		d.unread = d.unread[len(d.unread):]
	}
	return d.cutShort()
}
