package jsonstream

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
)

func TestOnlyTheArrayAtThePathIsLeftOut(t *testing.T) {
	for document, rest := range map[string]string{
		`{"a":{"b":[{"k:{\"]\":1}":[[],"\\"]}],"c":1},"d":2}`:     `{"a":{"c":1},"d":2}`,
		`{"a": {"b" : ["` + strings.Repeat("]", 99999) + `"] } }`: `{"a":{}}`,
		`{"b":[1],"x":{"a":{"b":[2]}},"a":{"x":{"b":[3]}}}`:       `{"b":[1],"x":{"a":{"b":[2]}},"a":{"x":{"b":[3]}}}`,
		`{"a":{"b":"no array"}}`:                                  `{"a":{"b":"no array"}}`,
		`{"a":[{"b":[1]}]}`:                                       `{"a":[{"b":[1]}]}`,
		`[1]`:                                                     `[1]`,
	} {
		want, _ := Decode([]byte(rest))
		if got, err := DecodeWithout([]byte(document), "a", "b"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.80s: got %v and %v, want %s", document, got, err, rest)
		}
		for _, reader := range readers {
			stream := NewDecoder(reader(strings.NewReader(document + document)))
			for range 2 {
				if got, err := stream.ValueWithout("a", "b"); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("%.80s in a stream: got %v and %v, want %s", document, got, err, rest)
				}
			}
		}
	}
}

func TestAnArrayThatIsLeftOutMustEnd(t *testing.T) {
	for document, want := range map[string]error{
		`{"a":[[]`:  io.ErrUnexpectedEOF,
		`{"a":["]}`: io.ErrUnexpectedEOF,
		`{"a":[` + strings.Repeat(" ", 2*MaxValue): ErrTooLarge,
	} {
		if _, err := NewDecoder(strings.NewReader(document)).ValueWithout("a"); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", document, err, want)
		}
	}
}
