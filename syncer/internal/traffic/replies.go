package traffic

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/wsync-dev/wsync/internal/kube"
)

const (
	// replyBytes bounds the large replies that one binding is reading from one server at once.
	replyBytes = 24 << 20
	// smallReply is what any reply may have, so that a heartbeat never fails for another's size.
	smallReply = 64 << 10
)

// ErrRepliesTooLarge ends the reading of a reply.
var ErrRepliesTooLarge = errors.New("the replies that the agent is reading for this binding are over its limit of 24 MiB")

// replies counts the bytes of those that are held whole until they are decoded. The zero value is ready.
type replies struct {
	mu        sync.Mutex
	byBinding map[string]int64
}

// add returns the binding's new total.
func (r *replies) add(binding string, bytes int64) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byBinding == nil {
		r.byBinding = map[string]int64{}
	}
	total := r.byBinding[binding] + bytes
	if r.byBinding[binding] = total; total == 0 {
		delete(r.byBinding, binding)
	}
	return total
}

func (r *replies) limit(request *http.Request, response *http.Response, binding string) {
	if !kube.IsStreamed(request) {
		response.Body = &limitedBody{ReadCloser: response.Body, replies: r, binding: binding}
	}
}

type limitedBody struct {
	io.ReadCloser
	replies       *replies
	binding       string
	read, counted int64
}

func (b *limitedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if b.read += int64(n); b.read <= smallReply {
		return n, err
	}
	total := b.replies.add(b.binding, b.read-b.counted)
	if b.counted = b.read; total > replyBytes {
		b.release() // at once, so that the others can finish
		return n, ErrRepliesTooLarge
	}
	return n, err
}

func (b *limitedBody) Close() error {
	b.release()
	return b.ReadCloser.Close()
}

func (b *limitedBody) release() {
	if b.counted > 0 {
		b.replies.add(b.binding, -b.counted)
		b.counted = 0
	}
}
