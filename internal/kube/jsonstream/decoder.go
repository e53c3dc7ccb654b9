// Package jsonstream decodes JSON to the values of unstructured objects, in one pass
// and as it arrives. The results are those of apimachinery's decoder, which goes
// over each byte two or three times, with a function call for each. It encodes
// such values too.
package jsonstream

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	kjson "sigs.k8s.io/json"
)

const (
	// The buffer starts small, since most watches are idle, and grows while reads fill it.
	firstBuffer = 256
	usualBuffer = 32 << 10
	maxDepth    = 10000
)

// MaxValue bounds the memory for one value, counted as its text and itemBytes for each of its
// parts. That is more than any object takes which fits the 1.5 MiB that a server stores.
const (
	MaxValue  = 32 << 20
	itemBytes = 32
)

// ErrTooLarge is for a value past MaxValue.
var ErrTooLarge = errors.New("an object is larger than any that an API server stores")

// Decoder reads a row of values.
type Decoder struct {
	source io.Reader
	buffer []byte
	// unread is the part of the buffer that has yet to be decoded.
	unread []byte
	err    error // the source's
	depth  int
	// read counts the source's bytes, and spent what counts for MaxValue since the outermost Value began.
	read, spent int64
}

// BytesRead returns the number of bytes that the source has given.
func (d *Decoder) BytesRead() int64 { return d.read }

// NewDecoder makes a decoder for a stream.
func NewDecoder(source io.Reader) *Decoder { return &Decoder{source: source} }

// Decode decodes a document that is one value.
func Decode(document []byte) (any, error) { return DecodeWithout(document) }

// fill adds to what is unread, and reports whether there was more.
func (d *Decoder) fill() bool {
	if d.spent > MaxValue {
		d.err = ErrTooLarge
	}
	for d.err == nil {
		have := len(d.unread)
		switch size := len(d.buffer); {
		case have < cap(d.unread) && have > 0:
		case have == 0 && size > usualBuffer:
			d.buffer = make([]byte, usualBuffer) // after one long string
			d.unread = d.buffer[:0]
		case cap(d.unread) == have && (size < usualBuffer || have > size/2):
			d.buffer = make([]byte, max(2*size, firstBuffer))
			fallthrough
		default:
			d.unread = d.buffer[:copy(d.buffer, d.unread)]
		}
		var n int
		n, d.err = d.source.Read(d.unread[have:cap(d.unread)])
		d.read, d.spent = d.read+int64(n), d.spent+int64(n)
		if d.unread = d.unread[:have+n]; n > 0 {
			return true
		}
	}
	return false
}

// More waits for the start of the next value. It returns io.EOF if there is none.
func (d *Decoder) More() error {
	for len(d.unread) > 0 || d.fill() {
		if c := d.unread[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return nil
		}
		d.unread = d.unread[1:]
	}
	return d.err
}

// next returns the first byte of the next token, or 0.
func (d *Decoder) next() byte {
	if d.More() != nil {
		return 0
	}
	return d.unread[0]
}

// take reads the next token if it is the given one.
func (d *Decoder) take(token byte) bool {
	if d.next() != token {
		return false
	}
	d.unread = d.unread[1:]
	return true
}

// unexpected explains why the next token will not do.
func (d *Decoder) unexpected() error {
	if len(d.unread) > 0 {
		return fmt.Errorf("unexpected %q in JSON", d.unread[0])
	}
	return d.cutShort()
}

func (d *Decoder) cutShort() error {
	if errors.Is(d.err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return d.err
}

// Value reads a value.
func (d *Decoder) Value() (any, error) { return d.ValueWithout() }

func (d *Decoder) value() (any, error) {
	if d.spent += itemBytes; d.spent > MaxValue {
		return nil, ErrTooLarge
	}
	switch d.next() {
	case '"':
		return d.text()
	case '{':
		object := map[string]any{}
		return object, d.Object(func(key string) (err error) {
			object[key], err = d.value()
			return err
		})
	case '[':
		list := []any{}
		err := d.Array(func() error {
			item, err := d.value()
			list = append(list, item)
			return err
		})
		return list, err
	}
	return d.literal()
}

// Object reads an object. entry must read the value of each key.
func (d *Decoder) Object(entry func(key string) error) error {
	return d.sequence('{', '}', func() error {
		if d.next() != '"' {
			return d.unexpected()
		}
		key, err := d.text()
		if err != nil {
			return err
		}
		if !d.take(':') {
			return d.unexpected()
		}
		return entry(key)
	})
}

// Array reads an array, or null. item must read each of its values.
func (d *Decoder) Array(item func() error) error {
	if d.next() == 'n' {
		_, err := d.literal()
		return err
	}
	return d.sequence('[', ']', item)
}

func (d *Decoder) sequence(open, end byte, element func() error) error {
	if !d.take(open) {
		return d.unexpected()
	}
	if d.depth++; d.depth > maxDepth {
		return errors.New("the JSON is nested too deeply")
	}
	for first := true; !d.take(end); first = false {
		if !first && !d.take(',') {
			return d.unexpected()
		}
		if err := element(); err != nil {
			return err
		}
	}
	d.depth--
	return nil
}

// plain has the bytes that stand for themselves in a string, whatever is around them.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// text reads a string, which must be next.
func (d *Decoder) text() (string, error) {
	simple := true
	for end := 1; ; {
		unread := d.unread
		for end < len(unread) && plain[unread[end]] {
			end++
		}
		switch {
		case end >= len(unread):
			if !d.fill() {
				return "", d.cutShort()
			}
		case unread[end] == '"':
			if d.unread = unread[end+1:]; simple {
				return string(unread[1:end]), nil
			}
			return unquote(unread[:end+1])
		case unread[end] == '\\':
			simple, end = false, end+2
		default:
			simple, end = false, end+1
		}
	}
}

func unquote(quoted []byte) (text string, err error) {
	err = kjson.UnmarshalCaseSensitivePreserveInts(quoted, &text)
	return text, err
}

var delimiters = []byte(",]} \n\t\r")

// literal reads a number, true, false or null.
func (d *Decoder) literal() (value any, err error) {
	end := 0
	for (end < len(d.unread) || d.fill()) && !slices.Contains(delimiters, d.unread[end]) {
		end++
	}
	if end == 0 {
		return nil, d.unexpected()
	}
	if end == len(d.unread) && d.depth > 0 {
		return nil, d.cutShort()
	}
	token := d.unread[:end]
	d.unread = d.unread[end:]
	switch string(token) {
	case "true", "false":
		return token[0] == 't', nil
	case "null":
		return nil, nil
	}
	if first := token[0]; first >= '1' && first <= '9' || end == 1 {
		if n, err := strconv.ParseInt(string(token), 10, 64); err == nil {
			return n, nil
		}
	}
	var number any
	err = kjson.UnmarshalCaseSensitivePreserveInts(token, &number)
	return number, err
}
