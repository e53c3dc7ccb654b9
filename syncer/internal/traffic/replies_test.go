package traffic

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestABindingsRepliesAreBoundedTogether(t *testing.T) {
	var all replies
	read := func(binding, path string, size int) (io.Closer, error) {
		response := &http.Response{Body: io.NopCloser(bytes.NewReader(make([]byte, size)))}
		all.limit(httptest.NewRequest(http.MethodGet, path, nil), response, binding)
		_, err := io.Copy(io.Discard, response.Body)
		return response.Body, err
	}
	first, err := read("a", "/", replyBytes)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range []struct {
		name, binding, path string
		size                int
		want                error
	}{
		{"another large one", "a", "/", smallReply + 1, ErrRepliesTooLarge},
		{"a small one", "a", "/", smallReply, nil},
		{"a watch", "a", "/?watch=true", smallReply + 1, nil},
		{"another binding's", "b", "/", smallReply + 1, nil},
	} {
		if _, err := read(row.binding, row.path, row.size); !errors.Is(err, row.want) {
			t.Errorf("%s: got %v, want %v", row.name, err, row.want)
		}
	}
	first.Close()
	if _, err := read("a", "/", replyBytes); err != nil {
		t.Errorf("after the first was closed: %v", err)
	}
}
