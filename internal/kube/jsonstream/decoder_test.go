package jsonstream

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
	kjson "sigs.k8s.io/json"
)

const sample = `{"kind":"Pod", "metadata":{"name":"é\u00e9\ud83d\ude00\ud83d\n\"\\","generation":12,"k:{\"a\":1}":{}},
	"list":[0,-0,-3,1.5,1e3,1.0,9223372036854775808,true,false,null,[],[[]],""],"kind":"again"}`

// agree compares with apimachinery's decoder, for a document and for a stream.
func agree(t interface{ Fatalf(string, ...any) }, document []byte, reader func(io.Reader) io.Reader) {
	var want any
	wantErr := kjson.UnmarshalCaseSensitivePreserveInts(document, &want)
	got, err := Decode(document)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%q: got %#v and %v, want %#v and %v", document, got, err, want, wantErr)
	}
	if wantErr != nil {
		return
	}
	stream := NewDecoder(reader(bytes.NewReader(bytes.Repeat(append(document[:len(document):len(document)], '\n'), 3))))
	for range 3 {
		if got, err := stream.Value(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q in a stream: got %#v and %v", document, got, err)
		}
	}
	if err := stream.More(); !errors.Is(err, io.EOF) {
		t.Fatalf("%q: the stream ends with %v", document, err)
	}
}

var readers = []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader, func(r io.Reader) io.Reader { return r }}

func FuzzAgreesWithApimachinery(f *testing.F) {
	for _, seed := range []string{
		sample, `01`, `+1`, `1_0`, `-`, `1e999`, `nul`, `[1,]`, `[,1]`, `{"a":1,}`, `{"a"}`, `{1:2}`, `[1 2]`, `{} x`, "{}\x00", "\"\x01\"", "\"\xff\"", `"\x"`, `[1"a"]`, `[n]`,
		`["` + strings.Repeat("x", 5*usualBuffer) + `",1,"` + strings.Repeat(`\n`, usualBuffer) + `"]`,
		strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		f.Add([]byte(seed))
	}
	for length := range len(sample) {
		f.Add([]byte(sample[:length]))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		for _, reader := range readers {
			agree(t, document, reader)
		}
	})
}

func TestDamagedDocumentsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			document := []byte(sample)
			document[rapid.IntRange(0, len(sample)-1).Draw(t, "place")] = rapid.SampledFrom([]byte(sample+"\x00\xff")).Draw(t, "byte")
			agree(t, document, rapid.SampledFrom(readers).Draw(t, "reader"))
		}
	})
}

func TestTheSourcesErrorIsKept(t *testing.T) {
	broken := errors.New("broken")
	for length := range len(sample) {
		if _, err := NewDecoder(io.MultiReader(strings.NewReader(sample[:length]), iotest.ErrReader(broken))).Value(); !errors.Is(err, broken) {
			t.Fatalf("after %q: %v", sample[:length], err)
		}
	}
}

func BenchmarkConfigMap(b *testing.B) {
	document, _ := json.Marshal(map[string]any{"kind": "ConfigMap", "data": map[string]any{"key": strings.Repeat("x", 1024)}, "metadata": json.RawMessage(
		`{"name":"item-1","namespace":"default","uid":"6f1c1c0e-8a53-4b6c-9d1e-2f0a7c3b5d44","resourceVersion":"1234","creationTimestamp":"2026-01-01T00:00:00Z",
		"managedFields":[{"manager":"wsync","operation":"Apply","apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{"f:key":{}}}}]}`)})
	b.Run("jsonstream", func(b *testing.B) {
		for b.Loop() {
			_, _ = Decode(document)
		}
	})
	b.Run("apimachinery", func(b *testing.B) {
		for b.Loop() {
			_ = kjson.UnmarshalCaseSensitivePreserveInts(document, new(any))
		}
	})
}

func TestOneValueIsBoundedAndAStreamIsNot(t *testing.T) {
	const stored = 1536 << 10
	for name, row := range map[string]struct {
		text string
		want error
	}{
		"the densest that is stored": {"[" + strings.Repeat("0,", stored/2) + "0]", nil},
		"more parts":                 {"[" + strings.Repeat("0,", MaxValue/itemBytes) + "0]", ErrTooLarge},
		"a longer string":            {`"` + strings.Repeat("x", 2*MaxValue) + `"`, ErrTooLarge},
		"many values":                {strings.Repeat(`"`+strings.Repeat("x", stored)+`"`, MaxValue/stored+1), nil},
	} {
		decoder := NewDecoder(strings.NewReader(row.text))
		var err error
		for err == nil && decoder.More() == nil {
			_, err = decoder.Value()
		}
		if !errors.Is(err, row.want) {
			t.Errorf("%s: got %v, want %v", name, err, row.want)
		}
	}
}
